//! How long a tick is. Each has a fixed cost, so ticks get longer when that is high.

use std::{mem, time::Duration};

use crate::profile::{Profile, Table};

const SHORTEST: Duration = Duration::from_secs(1);
const LONGEST: Duration = Duration::from_secs(10);
const FOR_EACH_CGROUP: Duration = Duration::from_millis(10);
/// New names take a pass over a whole symbol table, however few they are.
const TIMES_NAMING: u32 = 500;

pub struct Pace {
    /// Of the next tick.
    pub length: Duration,
    limits: (Duration, Duration),
    /// In the last tick, and so far in this one.
    naming_times: (Duration, Duration),
}

impl Pace {
    /// `holds` are those of the triggers, whose rules have to be seen to hold more than once.
    pub fn new(fixed: Option<Duration>, holds: impl Iterator<Item = Duration>) -> Self {
        let longest = holds.map(|hold| hold / 2).fold(LONGEST, Duration::min);
        let limits = fixed.map_or((SHORTEST, longest.max(SHORTEST)), |it| (it, it));
        Self {
            length: limits.0,
            limits,
            naming_times: Default::default(),
        }
    }

    pub fn add_naming_time(&mut self, time: Duration) {
        self.naming_times.1 += time;
    }

    pub fn end_tick(&mut self, tick: &Profile) {
        let paths = (tick.owners.iter()).filter_map(|owner| Some(&owner.cgroup.as_ref()?.path));
        let for_cgroups = FOR_EACH_CGROUP * Table::from_iter(paths).len() as u32;
        // One costly tick is only a program that has started.
        let latest = mem::take(&mut self.naming_times.1);
        let for_names = mem::replace(&mut self.naming_times.0, latest).min(latest) * TIMES_NAMING;
        self.length = for_cgroups
            .max(for_names)
            .clamp(self.limits.0, self.limits.1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_stay_costly_lengthen_ticks_as_far_as_triggers_allow() {
        let mut pace = Pace::new(None, [Duration::from_secs(16)].into_iter());
        let lengths = [400, 0, 10, 10, 90, 90, 0].map(|milliseconds| {
            pace.add_naming_time(Duration::from_millis(milliseconds));
            pace.end_tick(&Profile::default());
            pace.length.as_secs()
        });
        assert_eq!(lengths, [1, 1, 1, 5, 5, 8, 1]);
    }
}
