//! Follows one rule for each cgroup, tick by tick.

use std::time::Duration;

use anyhow::Result;
use foldhash::HashMap;

use super::Rule;
use crate::{
    event::{BoundMetric, Metric},
    output::units,
    profile::{Profile, Value, Values, add_values, is_within},
};

/// Ticks are not exactly as long as planned, and ten of 0.999 s are meant to make 10 s.
const TOLERANCE: f64 = 0.98;

pub struct Watch {
    pub rule: Rule,
    /// One for each of the rule's conditions.
    values: Vec<BoundMetric>,
    cool_down: Duration,
    /// By path: cgroups that ran in the last tick, meet the rule, or cool down.
    cgroups: HashMap<String, State>,
    pub fired: u64,
}

#[derive(Default)]
struct State {
    held: Duration,
    cooling: Duration,
}

impl Watch {
    pub fn new(rule: Rule, events: &[&str], known: &[Metric], cool_down: Duration) -> Result<Self> {
        Ok(Self {
            values: rule.bind(events, known)?,
            rule,
            cool_down,
            cgroups: HashMap::default(),
            fired: 0,
        })
    }

    /// Returns a sentence for each cgroup that fires.
    pub fn observe(&mut self, tick: &Profile, exists: impl Fn(&str) -> bool) -> Vec<String> {
        let duration = Duration::from_nanos(tick.duration_ns);
        let (active, totals, zeros) = (self.own_values(tick), tick.totals(), tick.zeros());
        let mut cgroups = std::mem::take(&mut self.cgroups);
        for &path in active.keys() {
            if !cgroups.contains_key(path) {
                cgroups.insert(path.to_owned(), State::default());
            }
        }
        let mut firings = Vec::new();
        cgroups.retain(|path, state| {
            // A cgroup that stops running has rates of zero; one that was removed has none.
            let own = active.get(path.as_str());
            let met = self.evaluate(tick, own.unwrap_or(&zeros), &totals);
            let met = met.filter(|_| own.is_some() || exists(path));
            state.cooling = state.cooling.saturating_sub(duration);
            state.held = met
                .as_ref()
                .map_or(Duration::ZERO, |_| state.held + duration);
            if let Some(values) = met
                && state.held >= self.rule.hold.mul_f64(TOLERANCE)
                && state.cooling.is_zero()
            {
                firings.push(self.describe(path, &values));
                state.cooling = self.cool_down;
                state.held = Duration::ZERO;
            }
            own.is_some() || !state.held.is_zero() || !state.cooling.is_zero()
        });
        self.cgroups = cgroups;
        self.fired += firings.len() as u64;
        firings.sort_unstable();
        firings
    }

    fn own_values<'a>(&self, tick: &'a Profile) -> HashMap<&'a str, Values> {
        let root = self.rule.within.as_deref().unwrap_or("/");
        let mut sums = HashMap::default();
        for entry in &tick.entries {
            let cgroup = tick.owners[entry.owner as usize].cgroup.as_ref();
            if let Some(cgroup) = cgroup.filter(|cgroup| is_within(&cgroup.path, root)) {
                let sum = sums.entry(&*cgroup.path).or_insert_with(|| tick.zeros());
                add_values(sum, &entry.values);
            }
        }
        sums
    }

    /// The conditions' values, if all are known and met.
    fn evaluate(&self, tick: &Profile, own: &[Value], totals: &[Value]) -> Option<Vec<f64>> {
        const SECOND_NS: u64 = 1_000_000_000;
        let rate = |index: usize| {
            let event = &tick.events[index];
            let amount = if event.uncore { totals } else { own }[index].amount;
            Some(event.in_unit(amount)? * SECOND_NS as f64 / tick.duration_ns as f64)
        };
        (self.values.iter().zip(&self.rule.conditions))
            .map(|(metric, condition)| {
                (metric.evaluate(rate, SECOND_NS)).filter(|&value| condition.is_met_by(value))
            })
            .collect()
    }

    fn describe(&self, path: &str, values: &[f64]) -> String {
        let values = (self.rule.conditions.iter().zip(values))
            .map(|(condition, value)| format!("{} = {}", condition.value, units::decimal(*value)));
        let values = Vec::from_iter(values).join(", ");
        format!(
            "The trigger '{}' fired for {path}: {values}.",
            self.rule.text
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::live::fixture::cut;

    /// The seconds at which each cgroup fires. `amounts` gives its cycles and instructions, if it ran.
    fn firings(rule: &str, amounts: impl Fn(&str, u64) -> Option<[u64; 2]>) -> [Vec<u64>; 2] {
        let (events, cool_down) = (["cycles", "instructions"], Duration::from_secs(20));
        let mut watch = Watch::new(rule.parse().unwrap(), &events, &[], cool_down).unwrap();
        let (paths, mut seconds) = (["/a", "/gone"], [Vec::new(), Vec::new()]);
        for second in 0..60 {
            let entries = paths.map(|path| Some((path, "f", amounts(path, second)?)));
            let tick = cut(second, &Vec::from_iter(entries.into_iter().flatten()));
            for firing in watch.observe(&tick, |path| path == "/a") {
                seconds[usize::from(firing.contains("for /gone:"))].push(second);
            }
        }
        seconds
    }

    #[test]
    fn a_ratio_must_hold_without_a_break_and_then_cools_down() {
        let amounts = |path: &str, second| match path == "/a" || second % 10 != 0 {
            true if second >= 5 => Some([1000, 400]),
            _ => Some([1000, 2000]),
        };
        let fired = firings("IPC < 0.5 for 10s", amounts);
        assert_eq!(fired, [vec![14, 34, 54], vec![]]);
    }

    #[test]
    fn every_condition_and_the_cgroup_must_match() {
        let amounts = |_: &str, second| Some([second * 100, 0]);
        let fired = firings("instructions/cycles < 1 and cycles > 5k in /gone", amounts);
        assert_eq!(fired, [vec![], vec![51]]);
    }

    #[test]
    fn a_cgroup_that_stalls_fires_but_has_no_ratio_and_a_removed_one_is_silent() {
        let amounts = |_: &str, second| (second < 40).then_some([1000, 1000]);
        assert_eq!(firings("cycles < 1 for 3s", amounts), [vec![42], vec![]]);
        assert!(firings("ipc < 0.5", amounts).concat().is_empty());
    }
}
