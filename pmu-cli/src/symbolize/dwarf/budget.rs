//! Bounds the CPU time that one file's DWARF takes, however large or hostile it is.

use std::{
    cell::Cell,
    time::{Duration, Instant},
};

use rustix::time::{ClockId, clock_gettime};

const STEPS_BETWEEN_CHECKS: u32 = 4096;

pub struct Budget {
    at_once: Duration,
    /// After that, a long run gets this part of its time.
    share: u32,
    since: Instant,
    spent: Duration,
}

/// One reading's part of a budget.
pub struct Deadline {
    end: Duration,
    steps: Cell<u32>,
    has_passed: Cell<bool>,
}

impl Default for Budget {
    fn default() -> Self {
        Self {
            at_once: Duration::from_secs(10),
            share: 50,
            since: Instant::now(),
            spent: Duration::ZERO,
        }
    }
}

impl Budget {
    /// For a run that nobody should notice, and whose scrapes wait for the names.
    pub fn frugal() -> Self {
        Self {
            at_once: Duration::from_millis(400),
            share: 1000,
            ..Self::default()
        }
    }

    /// Runs `read`, unless too little is left to be worth a start. False if it did not finish.
    pub fn spend(&mut self, read: impl FnOnce(&Deadline)) -> bool {
        let left = (self.at_once + self.since.elapsed() / self.share).saturating_sub(self.spent);
        if left < self.at_once / 2 {
            return false;
        }
        let start = thread_time();
        let deadline = Deadline {
            end: start + left.min(self.at_once),
            steps: Cell::new(0),
            has_passed: Cell::new(false),
        };
        read(&deadline);
        self.spent += thread_time().saturating_sub(start);
        !deadline.has_passed.get()
    }
}

impl Deadline {
    pub fn has_passed(&self) -> bool {
        self.has_passed.set(thread_time() > self.end);
        self.has_passed.get()
    }

    /// For steps that take less time than reading the clock does.
    pub fn has_passed_lately(&self) -> bool {
        self.steps
            .set((self.steps.get() + 1) % STEPS_BETWEEN_CHECKS);
        self.has_passed.get() || self.steps.get() == 0 && self.has_passed()
    }
}

fn thread_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime)
        .try_into()
        .unwrap_or_default()
}
