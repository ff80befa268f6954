//! Memory that both sides read and write, and the arguments of programs that user space runs.

use bytemuck::{Pod, Zeroable};

use crate::{MAX_EVENTS, MAX_TARGETS};

/// Causes of loss: indices of [`Shared::lost`].
pub mod loss {
    /// A stack found no room in the perf buffer.
    pub const SAMPLES: usize = 0;
    /// An amount found no room in its map or the buffer. It is in the totals, without an owner.
    pub const OWNERS: usize = 1;
    pub const COUNTER_READS: usize = 2;
    /// The kernel had no memory for a task's state, or its cgroup is nested too deep to judge.
    pub const TASKS: usize = 3;
    /// A span's call, or one of its values, found no room.
    pub const CALLS: usize = 4;
    /// A call was ended at a tail call, without its callee's time.
    pub const TAIL_CALLS: usize = 5;
    /// The kernel did not report a switch, and what followed could not be charged to the right task.
    pub const SWITCHES: usize = 6;
    pub const CAUSES: usize = 7;
}

pub const SYMBOL_BYTES: usize = 512;
/// The longest cgroup path that is followed when it is removed and made again.
pub const CGROUP_PATH_BYTES: usize = 384;

/// Mapped into pmutrace.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Shared {
    pub target_cgroups: [u64; MAX_TARGETS],
    pub target_pids: [u64; MAX_TARGETS],
    pub pid_namespace_level: u64,
    pub pid_namespace: u64,
    /// The root of pmutrace's cgroup namespace.
    pub root_cgroup: u64,
    pub symbol: [u64; SYMBOL_BYTES / 8],
    /// The programs' records that found a buffer full. The kernel counts them as lost, with its own.
    pub refused: u64,
    /// Goes up each time that pmutrace has read the buffers.
    pub drains: u64,
    pub lost: [u64; loss::CAUSES],
    /// For each event, a reading's three words: what [`loss::OWNERS`] left without an owner.
    pub unowned: [[u64; 3]; MAX_EVENTS],
}

/// The states of a CPU.
pub mod cpu_state {
    pub const STOPPED: u64 = 0;
    /// Left out by `--cpu`, but tasks that matter are still woken and started there.
    pub const WATCHING: u64 = 1;
    pub const COUNTING: u64 = 2;
}

/// The arguments of a flush, which ends a CPU's epoch.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Flush {
    pub state: u64,
    pub epoch: u64,
    /// Changing it makes the programs send every name and stack again.
    pub generation: u64,
}

/// What a flush returns, unless it interrupted a charge and has to be run again.
pub const FLUSHED: u32 = 1;

/// The value of a task in the map of members.
pub mod member {
    pub const NO: u64 = 0;
    pub const YES: u64 = 1;
    /// The command, before its `exec`.
    pub const FROM_EXEC: u64 = 2;
    pub const EXITED: u64 = 3;
    /// pmutrace, while it starts the command.
    pub const LAUNCHER: u64 = 4;
}

/// Scratch spaces on each CPU.
pub const SCRATCH_LEVELS: u32 = 3;
