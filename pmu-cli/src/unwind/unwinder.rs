//! Turns a sample into a list of places.

use super::{Change, Place, UserStack, stops::Stops, walk::Walk};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Unwind {
    /// Unwind tables or frame pointers, chosen for each frame
    #[default]
    Auto,
    /// Frame pointers alone, walked in the kernel: the cheapest
    Fp,
    /// Unwind tables wherever a file has them
    Dwarf,
}

pub struct Unwinder {
    mode: Unwind,
    stops: Stops,
}

impl Unwinder {
    pub fn new(mode: Unwind) -> Self {
        Self {
            mode,
            stops: Stops::default(),
        }
    }

    /// Opens nothing for a process that has had no sample.
    pub fn apply(&mut self, change: Change) {
        self.stops.processes.apply(change);
    }

    /// Reads a running process's mappings now, rather than at its first sample.
    pub fn watch(&mut self, pid: u32) {
        self.stops.processes.watch(pid);
    }

    /// Forgets the processes that have exited. Call it about once a second.
    pub fn retire(&mut self) {
        self.stops.retire();
    }

    /// Replaces `out` with the stack, innermost first. False when it ends before the thread's entry.
    ///
    /// Inside `exec`, between two programs, a whole stack is empty.
    pub fn unwind(&mut self, stack: &UserStack, out: &mut Vec<Place>) -> bool {
        out.clear();
        !self.stops.prepare(stack) || Walk::new(self.mode, &mut self.stops, stack).run(out)
    }
}
