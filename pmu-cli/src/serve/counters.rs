//! Totals since the start, for each cgroup. None ever goes down, and their number is bounded.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use indexmap::IndexMap;

use crate::profile::{Cgroup, EventInfo, Profile};

pub struct Counters {
    pub max_cgroups: usize,
    expire: Duration,
    pub events: Vec<EventTotal>,
    /// By path.
    pub cgroups: IndexMap<String, Series, foldhash::fast::RandomState>,
    pub lost: BTreeMap<String, u64>,
    /// Calls and their nanoseconds, by the name of the span.
    pub spans: BTreeMap<Arc<str>, (u64, u64)>,
    pub measured: Duration,
}

/// `total` is the sum of the cgroups' amounts, `other` and `expired`.
#[derive(Default)]
pub struct EventTotal {
    /// As of the latest cut.
    pub info: EventInfo,
    pub total: u128,
    /// Of cgroups that found no room for a series of their own.
    pub other: u128,
    /// Of series that are no longer shown.
    pub expired: u128,
    pub idle: Option<u128>,
    pub running: Duration,
    pub throttled: Duration,
}

pub struct Series {
    pub cgroup: Arc<Cgroup>,
    /// One for each event. Years of cycles on a large machine overflow 64 bits.
    pub amounts: Box<[u128]>,
    /// A scrape has carried the present amounts.
    scraped: bool,
    gone_since: Option<Instant>,
}

impl Counters {
    pub fn new(events: &[EventInfo], max_cgroups: usize, expire: Duration) -> Self {
        let total = |info: &EventInfo| EventTotal {
            info: info.clone(),
            ..EventTotal::default()
        };
        Self {
            max_cgroups,
            expire,
            events: events.iter().map(total).collect(),
            cgroups: IndexMap::default(),
            lost: BTreeMap::new(),
            spans: BTreeMap::new(),
            measured: Duration::ZERO,
        }
    }

    pub fn add(&mut self, cut: &Profile) {
        let duration = Duration::from_nanos(cut.duration_ns);
        self.measured += duration;
        for (event, info) in self.events.iter_mut().zip(&cut.events) {
            event.info.clone_from(info);
            event.running += duration.mul_f64(info.running.clamp(0.0, 1.0));
            event.throttled += duration * u32::from(info.lower_bound);
            if let Some(idle) = info.idle {
                *event.idle.get_or_insert(0) += u128::from(idle);
            }
        }
        for entry in &cut.entries {
            let cgroup = cut.owners[entry.owner as usize].cgroup.as_ref();
            let index = cgroup.and_then(|cgroup| self.admit(cgroup));
            let mut series = index.map(|index| &mut self.cgroups[index]);
            for (i, (event, value)) in self.events.iter_mut().zip(&entry.values).enumerate() {
                let share = series.as_mut().map(|series| &mut series.amounts[i]);
                *share.unwrap_or(&mut event.other) += u128::from(value.amount);
                event.total += u128::from(value.amount);
            }
        }
        for (cause, count) in &cut.lost {
            *self.lost.entry(cause.clone()).or_default() += count;
        }
        for span in &cut.spans {
            if let Some(name) = &cut.owners[span.owner as usize].span {
                let (calls, wall_ns) = self.spans.entry(name.clone()).or_default();
                *calls += span.wall.count;
                *wall_ns = wall_ns.saturating_add(span.wall.sum);
            }
        }
    }

    /// The index of the cgroup's series, which is about to change, if there is room for it.
    fn admit(&mut self, cgroup: &Arc<Cgroup>) -> Option<usize> {
        if let Some((index, _, series)) = self.cgroups.get_full_mut(&cgroup.path) {
            // A cgroup's last counts can arrive after its container's names are gone.
            if cgroup.names().count() >= series.cgroup.names().count() {
                series.cgroup = cgroup.clone();
            }
            (series.scraped, series.gone_since) = (false, None);
            return Some(index);
        }
        (!self.is_full()).then(|| {
            let series = Series {
                cgroup: cgroup.clone(),
                amounts: vec![0; self.events.len()].into(),
                scraped: false,
                gone_since: None,
            };
            self.cgroups.insert_full(cgroup.path.clone(), series).0
        })
    }

    /// Starts a series at zero, so that `rate()` sees a cgroup's first counts. Half of the room is
    /// kept for cgroups that run.
    pub fn announce(&mut self, path: &str, describe: impl FnOnce() -> Arc<Cgroup>) {
        if self.cgroups.len() < self.max_cgroups / 2 && !self.cgroups.contains_key(path) {
            self.admit(&describe());
        }
    }

    pub fn is_full(&self) -> bool {
        self.cgroups.len() >= self.max_cgroups
    }

    pub fn mark_scraped(&mut self) {
        for series in self.cgroups.values_mut() {
            series.scraped = true;
        }
    }

    /// Drops the series of removed cgroups once they were scraped and the time to expire has passed,
    /// in which a second Prometheus gets its turn. When there is no room left, either is enough.
    pub fn sweep(&mut self, now: Instant, exists: impl Fn(&str) -> bool) {
        let full = self.is_full();
        self.cgroups.retain(|path, series| {
            if exists(path) {
                series.gone_since = None;
                return true;
            }
            let old = now - *series.gone_since.get_or_insert(now) >= self.expire;
            let expired = (old && series.scraped) || (full && (old || series.scraped));
            if expired {
                for (event, amount) in self.events.iter_mut().zip(&series.amounts) {
                    event.expired += amount;
                }
            }
            !expired
        });
    }
}

#[cfg(test)]
mod tests {
    use std::collections::{HashMap, HashSet};

    use super::*;
    use crate::live::fixture::{cut, events};

    const EXPIRE: Duration = Duration::from_secs(120);

    #[test]
    fn a_removed_cgroup_waits_for_a_scrape_and_for_its_time() {
        let start = Instant::now();
        let mut counters = Counters::new(&events(), 10, EXPIRE);
        counters.add(&cut(0, &[("/scraped", "f", [1, 1])]));
        counters.mark_scraped();
        counters.add(&cut(1, &[("/unseen", "f", [5, 0]), ("/live", "f", [2, 2])]));
        let left = |counters: &mut Counters, after| {
            counters.sweep(start + after, |path| path == "/live");
            counters.cgroups.keys().cloned().collect::<Vec<_>>()
        };
        assert_eq!(left(&mut counters, Duration::ZERO).len(), 3);
        assert_eq!(left(&mut counters, EXPIRE / 2).len(), 3);
        assert_eq!(left(&mut counters, EXPIRE * 9), ["/unseen", "/live"]);
        counters.mark_scraped();
        assert_eq!(left(&mut counters, EXPIRE * 9), ["/live"]);
        assert_eq!(counters.events[0].expired, 6);
    }

    #[test]
    fn under_churn_nothing_goes_down_and_everything_adds_up() {
        let mut rng = fastrand::Rng::with_seed(9);
        let start = Instant::now();
        let mut counters = Counters::new(&events(), 8, EXPIRE);
        let (mut live, mut shown, mut total) = (HashSet::new(), HashMap::new(), 0);
        for second in 0..3000 {
            let path = format!("/{}", rng.u8(..30));
            if rng.u8(..3) == 0 {
                let amount = rng.u64(..);
                counters.add(&cut(second, &[(&path, "f", [amount, 0])]));
                total += u128::from(amount);
                live.insert(path);
            } else {
                live.remove(&path);
            }
            counters.sweep(start + Duration::from_secs(second), |p| live.contains(p));
            if rng.u8(..10) == 0 {
                counters.mark_scraped();
            }
            let now: HashMap<String, u128> = (counters.cgroups.iter())
                .map(|(path, series)| (path.clone(), series.amounts[0]))
                .collect();
            assert!(now.len() <= 8);
            assert!(now.iter().all(|(path, n)| shown.get(path) <= Some(n)));
            let event = &counters.events[0];
            assert_eq!(event.total, total);
            assert_eq!(
                now.values().sum::<u128>() + event.other + event.expired,
                total
            );
            shown = now;
        }
        assert!(counters.events[0].other > 0 && counters.events[0].expired > 0);
    }
}
