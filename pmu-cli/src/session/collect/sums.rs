//! The two ledgers, added up by the programs' ids.

use foldhash::HashMap;
use pmu_common::{Owner, Reading, Slot, Tally};

use crate::profile::{Grouping, Histogram, reconcile};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Who {
    pub owner: Owner,
    /// Each of these two is an index plus one, or 0.
    pub cpu: u16,
    pub span: u16,
    pub preemptor: u64,
}

impl Who {
    pub fn new(slot: &Slot, preemptor: u64, grouping: Grouping) -> Self {
        Self {
            owner: slot.owner,
            cpu: if grouping.cpu { slot.cpu } else { 0 },
            span: slot.span,
            preemptor,
        }
    }

    /// The counted key that a stack's key falls under.
    pub fn counted(mut self, grouping: Grouping) -> Self {
        let owner = &mut self.owner;
        let keeps_process = grouping.process || owner.process == pmu_common::IDLE;
        for (id, is_kept) in [
            (&mut owner.cgroup, grouping.cgroup),
            (&mut owner.process, keeps_process),
            (&mut owner.thread, grouping.thread),
        ] {
            if !is_kept {
                *id = 0;
            }
        }
        self
    }
}

#[derive(Default)]
pub struct Calls {
    pub begun: u64,
    pub fast: u64,
    pub wall: Histogram,
    /// By event.
    pub values: HashMap<u16, Histogram>,
}

/// Keys are who, which event and, where there is one, which stack.
#[derive(Default)]
pub struct Sums {
    pub counted: HashMap<(Who, u16), Reading>,
    pub sampled: HashMap<(Who, u16, u32), Tally>,
    pub exact: HashMap<(Who, u16, u32), Tally>,
    pub calls: HashMap<Who, Calls>,
    /// Each event's times on a counter inside spans.
    pub span_times: HashMap<u16, Reading>,
}

impl Sums {
    pub fn count(&mut self, who: Who, event: u16, reading: &Reading) {
        if *reading != Reading::default() {
            reconcile::add(self.counted.entry((who, event)).or_default(), reading);
        }
    }

    pub fn keys(&self) -> impl Iterator<Item = &Who> {
        let with_stacks = self
            .sampled
            .keys()
            .chain(self.exact.keys())
            .map(|(who, ..)| who);
        self.counted
            .keys()
            .map(|(who, _)| who)
            .chain(with_stacks)
            .chain(self.calls.keys())
    }
}

/// For each key, calls begun less calls ended.
#[derive(Default)]
pub struct OpenCalls(HashMap<Who, i64>);

impl OpenCalls {
    pub fn update(&mut self, sums: &Sums) {
        for (who, calls) in &sums.calls {
            // A call may end on another CPU.
            *self.0.entry(Who { cpu: 0, ..*who }).or_default() +=
                calls.begun as i64 - (calls.fast + calls.wall.count) as i64;
        }
        self.0.retain(|_, open| *open != 0);
    }

    pub fn list(&self) -> Vec<(Who, u64)> {
        let open = self.0.iter();
        open.filter_map(|(&who, &open)| Some((who, u64::try_from(open).ok()?)))
            .collect()
    }
}
