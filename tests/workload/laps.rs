//! Times a busy loop in laps of a few milliseconds.

use std::time::Instant;

use crate::work;

pub struct Laps {
    turns_per_lap: u64,
    turns: u64,
    ends: Vec<Instant>,
}

impl Laps {
    pub fn start(turns: u64, turns_per_lap: u64) -> Self {
        let mut ends = Vec::with_capacity((turns / turns_per_lap + 1) as usize);
        ends.push(Instant::now());
        Self {
            turns_per_lap,
            turns: 0,
            ends,
        }
    }

    #[inline(always)]
    pub fn turn(&mut self) {
        self.turns += 1;
        if self.turns == self.turns_per_lap {
            self.turns = 0;
            self.ends.push(Instant::now());
        }
    }

    /// Tells the whole time, and that of a turn in the lap at the lower quartile. The slower laps
    /// are mostly those in which another virtual machine shared the core.
    pub fn finish(self) {
        work::fact("wall", self.ends[0].elapsed().as_nanos() as u64);
        let mut laps: Vec<_> = self.ends.windows(2).map(|it| it[1] - it[0]).collect();
        laps.sort();
        if let Some(lap) = laps.get(laps.len() / 4) {
            work::fact("turn", lap.as_nanos() as u64 / self.turns_per_lap);
        }
    }
}
