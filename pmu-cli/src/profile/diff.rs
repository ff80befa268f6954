//! Two profiles side by side, matched by name, with each change weighed against sampling noise.

use anyhow::Result;

use super::*;
use crate::bad_input;

pub struct Diff {
    /// Both have the same events, in the same order.
    pub before: Profile,
    pub after: Profile,
    /// All of both: the events before, then the events after, already scaled by `factor`.
    pub both: Profile,
    pub view: View,
    /// What the values after were multiplied by.
    pub factor: f64,
    /// The events that only one of the two had.
    pub left_out: Vec<String>,
    totals: Values,
}

/// One event's change in one row, in the event's unit.
#[derive(Clone, Copy, Debug)]
pub struct Change {
    pub before: f64,
    pub after: f64,
    pub significant: bool,
}

impl Change {
    pub fn delta(self) -> f64 {
        self.after - self.before
    }

    /// Infinite for what is new.
    pub fn percent(self) -> f64 {
        if self.delta() == 0.0 {
            0.0
        } else {
            100.0 * self.delta() / self.before
        }
    }
}

/// Keeps the events that both have, and returns the names of the others.
pub fn keep_common_events(before: &mut Profile, after: &mut Profile) -> Result<Vec<String>> {
    let same = |(column, event): (usize, &EventInfo)| {
        let is_same = |it: &EventInfo| it.name == event.name && it.unit == event.unit;
        Some((column, after.events.iter().position(is_same)?))
    };
    let (ours, theirs): (Vec<_>, Vec<_>) =
        before.events.iter().enumerate().filter_map(same).unzip();
    if ours.is_empty() {
        return Err(bad_input!(
            "the two have no event in common: the first has {}, and the second {}",
            before.event_names().join(", "),
            after.event_names().join(", ")
        ));
    }
    let mut left_out = Table::default();
    for (run, kept) in [(before, ours), (after, theirs)] {
        let others = (0..run.events.len()).filter(|column| !kept.contains(column));
        left_out.extend(others.map(|column| run.events[column].name.clone()));
        run.keep_events(&kept);
    }
    Ok(Vec::from_iter(left_out))
}

impl Diff {
    /// Standard deviations. Noise alone passes this in 3 rows of 1,000.
    pub const SIGMAS: f64 = 3.0;
    /// A change under this share is never significant: even counted values differ so between runs.
    pub const LEAST_CHANGE: f64 = 0.02;

    pub fn new(mut before: Profile, mut after: Profile, view: &View, factor: f64) -> Self {
        let mut both = side(&mut before, view, "before", 1.0);
        both.merge(&side(&mut after, view, "after", factor));
        let metrics = before.metrics.iter().chain(&after.metrics);
        let metrics: indexmap::IndexMap<_, _> = metrics.map(|it| (&it.name, it)).collect();
        let metrics: Vec<_> = metrics.into_values().cloned().collect();
        (before.metrics, after.metrics) = (metrics.clone(), metrics);
        let view = View {
            comm: view.comm || view.process || view.task,
            process: false,
            task: false,
            ..view.clone()
        };
        let totals = both.totals();
        Self {
            before,
            after,
            both,
            view,
            factor,
            left_out: Vec::new(),
            totals,
        }
    }

    pub fn events(&self) -> &[EventInfo] {
        &self.before.events
    }

    /// The rows of `view` over `both`: the significant changes first, the greatest of them first.
    pub fn rows<'a>(&'a self, view: &'a View) -> Rows<'a> {
        let mut rows = Rows::new(&self.both, view);
        let sampled = view.grouping().is_sampled(self.both.counted);
        rows.rows.sort_by_cached_key(|row| {
            let values = if view.sort_inclusive {
                &row.inclusive
            } else {
                &row.values
            };
            let change = self.change(values, view.sort, sampled);
            std::cmp::Reverse(change.map(|it| (it.significant, it.delta().abs().to_bits())))
        });
        rows
    }

    pub fn total_change(&self, event: usize) -> Option<Change> {
        self.change(&self.totals, event, false)
    }

    /// `None` if either run did not count the event. `sampled` values are shares of their totals.
    pub fn change(&self, values: &[Value], event: usize, sampled: bool) -> Option<Change> {
        let side = |column: usize, run: &Profile| {
            let info = &self.both.events[column];
            let variance = variance(values[column], self.totals[column], sampled, run.estimated);
            Some((
                info.in_unit(values[column].amount)?,
                variance * info.scale.powi(2),
            ))
        };
        let (before, noise_before) = side(event, &self.before)?;
        let (after, noise_after) = side(self.events().len() + event, &self.after)?;
        let noise = Self::SIGMAS * (noise_before + noise_after).sqrt();
        let significant = (after - before).abs() > noise.max(Self::LEAST_CHANGE * before);
        Some(Change {
            before,
            after,
            significant,
        })
    }
}

/// Samples split a counted total binomially. A total that is itself sampled varies as Poisson's law
/// says, and so, at least, does any count of events.
fn variance(value: Value, total: Value, sampled: bool, total_is_sampled: bool) -> f64 {
    let amount = value.amount as f64;
    if !(sampled || total_is_sampled) || amount == 0.0 {
        return amount;
    }
    let rest = if total_is_sampled {
        1.0
    } else {
        1.0 - amount / total.amount as f64
    };
    (amount * amount / value.samples.max(1) as f64 * rest).max(amount)
}

/// Takes the entries out of `run`, under events of their own and owners that are only names.
fn side(run: &mut Profile, view: &View, label: &str, factor: f64) -> Profile {
    let totals = Entry {
        owner: 0,
        stack: None,
        values: run.totals(),
    };
    let mut side = Profile {
        events: run.events.clone(),
        counted: run.counted,
        cgroup_roots: run.cgroup_roots.clone(),
        spanned: run.has_spans(),
        frames: std::mem::take(&mut run.frames),
        stacks: std::mem::take(&mut run.stacks),
        owners: run.owners.clone(),
        entries: std::mem::replace(&mut run.entries, vec![totals]),
        ..Profile::default()
    };
    for event in &mut side.events {
        event.name += &format!(" ({label})");
        event.scale *= factor;
    }
    // Pids differ between runs.
    side.map_owners(|owner| {
        let of_thread = owner.thread.as_ref().filter(|_| view.task || view.comm);
        let of_process = owner.process.as_ref().map(|it| it.comm.as_str().into());
        let comm = of_thread.map(|it| it.comm.clone()).or(of_process);
        let thread = comm.map(|comm| Thread { tid: 0, comm });
        Some(Owner {
            process: None,
            thread,
            slice: None,
            ..owner
        })
    });
    side.counted.thread |= side.counted.process && !view.task && !view.comm;
    side
}
