//! What the programs remember between runs. None of it leaves the kernel.

use pmu_common::{
    MAX_COUNTERS, MAX_SPAN_EVENTS, Owner, Reading, ReadingsRecord, SPAN_SLOTS, cpu_state,
};

use crate::kernel::{
    atomic, helpers,
    maps::{CPUS, Entries},
    shared,
};

pub const TURNS: usize = 32;
pub const INCLUDED: usize = 64;

#[repr(C)]
pub struct Cpu {
    pub state: u64,
    pub number: u64,
    pub epoch: u64,
    pub generation: u64,
    /// The task that the last switch was to.
    pub running: u64,
    /// Whether `last` was read at that switch, or since.
    pub is_fresh: u64,
    /// The readings taken during one jiffy just in case.
    pub spare_jiffy: u64,
    pub spare_readings: u64,
    /// Whether the running slice is charged, and to whom.
    pub is_owned: u64,
    pub owner: Owner,
    /// That of the task that began the slice.
    pub cgroup_set: u64,
    /// The last measured task that left, and its owner then.
    pub left: u64,
    pub left_owner: Owner,
    /// Set while a charge that a flush can interrupt is under way.
    pub is_charging: u64,
    /// The counters at the start of the slice.
    pub last: [Reading; MAX_COUNTERS],
    pub charge: Charge,
    /// The counters at the last stack that their leader took.
    pub at_sample: [u64; MAX_COUNTERS],
    pub at_overflow: [u64; MAX_COUNTERS],
    /// How far each counter is towards the next large stack that it takes, in parts of 2³².
    pub towards_large: [u32; MAX_COUNTERS],
    /// The size of the last stack that was taken.
    pub stack_bytes: u64,
    /// The bytes of stacks sent since this one of pmutrace's drains.
    pub backlog: u64,
    pub drain: u64,
    /// The ids of some threads or cgroups that are measured.
    pub included: [u64; INCLUDED],
    /// A ring of the cgroups that held the CPU last.
    pub turn: u64,
    pub turns: [Turn; TURNS],
}

#[repr(C)]
pub struct Charge {
    pub record: ReadingsRecord,
    pub readings: [Reading; MAX_COUNTERS],
}

#[repr(C)]
pub struct Turn {
    pub cgroup: u64,
    pub since_ns: u64,
}

impl Cpu {
    #[inline(always)]
    pub fn at(number: u32) -> Option<&'static mut Self> {
        CPUS.entry(&number)
    }

    /// This CPU, while the session runs.
    #[inline(always)]
    pub fn watching() -> Option<&'static mut Self> {
        Self::at(helpers::cpu()).filter(|cpu| cpu.state != cpu_state::STOPPED)
    }

    /// This CPU, while its events count.
    #[inline(always)]
    pub fn counting() -> Option<&'static mut Self> {
        Self::at(helpers::cpu()).filter(|cpu| cpu.state == cpu_state::COUNTING)
    }
}

#[inline(always)]
pub fn lose(cause: usize) {
    if let Some(count) = shared().lost.get_mut(cause) {
        atomic::add(count, 1);
    }
}

/// How often one event on one CPU gets a stack.
#[repr(C)]
pub struct Pace {
    /// The hits left in this block, the one of them that is taken, and the block's size.
    pub left: u64,
    pub pick: u64,
    pub size: u64,
    /// Roughly the hits of the last second, in 256ths, as of a jiffy.
    pub recent: u64,
    pub jiffy: u64,
    /// Keeps CPUs off each other's cache lines.
    padding: [u64; 3],
}

pub const SITES: usize = 8;

/// What a thread is waiting for, and since when.
#[repr(C)]
pub struct Waits {
    /// Nanoseconds, with the phase in the low two bits, so that one instruction changes both.
    pub since: u64,
    pub cpu: u64,
    pub stack: u64,
    /// Whether that stack was taken for this wait, and has yet to be counted as a sample.
    pub is_fresh: u64,
    /// Whether the wait began before it was measured, and user space still lacks its stack.
    pub is_unsent: u64,
    /// The address of its run queue's throttled time, and that time when the wait began.
    pub quota_counter: u64,
    pub quota_ns: u64,
    /// The last stack taken at each of the places where it recently left the CPU.
    pub next_site: u64,
    pub sites: [Site; SITES],
    pub allowance: Allowance,
}

/// The stacks that a thread has had outside the budgets.
#[repr(C)]
pub struct Allowance {
    pub generation: u64,
    pub used: u64,
}

#[repr(C)]
pub struct Site {
    pub place: u64,
    pub stack: u64,
}

/// A thread's counters, and its open spans.
#[repr(C)]
pub struct Calls {
    /// Counts each switch out and each switch in, so it is odd while the thread is out.
    pub switches: u64,
    /// Added to the CPU's counters, these give counters that stand still while the thread is out.
    pub offsets: [Reading; MAX_SPAN_EVENTS],
    pub edge: Call,
    pub open: [Call; SPAN_SLOTS],
}

#[repr(C)]
pub struct Call {
    /// The span's index plus one, or 0 when no call is open.
    pub span: u64,
    /// Falls as the stack grows.
    pub height: u64,
    pub return_address: u64,
    pub thread: u64,
    pub has_held_samples: u64,
    /// The call has jumped back to its own entry.
    pub is_restarting: u64,
    pub at_ns: u64,
    pub readings: [Reading; MAX_SPAN_EVENTS],
}

#[repr(C)]
pub struct GoCallKey {
    pub process: u64,
    pub goroutine: u64,
    pub slot: u64,
}
