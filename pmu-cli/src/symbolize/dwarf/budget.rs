//! Bounds the CPU time that DWARF takes, however large or hostile it is.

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

impl Budget {
    pub fn new(at_once: Duration, share: u32) -> Self {
        Self {
            at_once,
            share,
            since: Instant::now(),
            spent: Duration::ZERO,
        }
    }

    fn left(&self) -> Duration {
        (self.at_once + self.since.elapsed() / self.share).saturating_sub(self.spent)
    }

    /// Whether enough is left to be worth a start.
    pub fn is_ready(&self) -> bool {
        self.left() >= self.at_once / 2
    }

    /// Runs `read` if both are ready, within this one, and charges both.
    pub fn spend<T>(&mut self, of_all: &mut Self, read: impl FnOnce(&Deadline) -> T) -> Option<T> {
        (self.is_ready() && of_all.is_ready()).then_some(())?;
        let start = thread_time();
        let deadline = Deadline {
            end: start + self.left().min(self.at_once),
            steps: Cell::new(0),
            has_passed: Cell::new(false),
        };
        let result = read(&deadline);
        let spent = thread_time().saturating_sub(start);
        self.spent += spent;
        of_all.spent += spent;
        Some(result)
    }
}

impl Deadline {
    pub fn has_passed(&self) -> bool {
        self.has_passed.set(thread_time() > self.end);
        self.has_passed.get()
    }

    /// Whether any reading was told to stop.
    pub fn was_hit(&self) -> bool {
        self.has_passed.get()
    }

    /// For steps that take less time than reading the clock does.
    pub fn has_passed_lately(&self) -> bool {
        self.steps
            .set((self.steps.get() + 1) % STEPS_BETWEEN_CHECKS);
        self.has_passed.get() || self.steps.get() == 0 && self.has_passed()
    }
}

/// The CPU time of the calling thread.
pub fn thread_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime)
        .try_into()
        .unwrap_or_default()
}
