//! The keys and values of the two tables in which the programs add things up.

use bytemuck::{Pod, Zeroable};

/// The process of the idle task, and the preemptor when the CPU was idle.
pub const IDLE: u64 = u64::MAX;
/// The preemptor when a cgroup's own CPU quota held it back.
pub const QUOTA: u64 = u64::MAX - 1;
/// The event of a span's wall time.
pub const WALL: u16 = u16::MAX;
/// A span's values are rounded down to this many significant bits to find their bucket.
pub const BUCKET_BITS: u32 = 8;

/// Ids that are never used again while the machine is up. A key that is not wanted is 0.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Pod, Zeroable)]
pub struct Owner {
    pub cgroup: u64,
    pub process: u64,
    pub thread: u64,
}

/// What a tally's `weight` and `hits` mean.
pub mod kind {
    /// An amount for a counted key.
    pub const COUNTED: u8 = 0;
    /// A stack's share of its counted key.
    pub const SAMPLED: u8 = 1;
    /// An amount that is both counted and the stack's own: a wait.
    pub const EXACT: u8 = 2;
    /// The sum and number of a span's values that fell in the bucket that `stack` names.
    pub const BUCKET: u8 = 3;
    /// Calls that began.
    pub const BEGUN: u8 = 4;
    /// Calls that ended too soon to be kept.
    pub const FAST: u8 = 5;
    /// A counter's running and enabled times inside spans.
    pub const RUNNING: u8 = 6;
}

/// A place in a table.
#[repr(C)]
pub struct Cell<K, V> {
    pub key: K,
    /// The programs that have tried to take it; 0 while it is free.
    pub claims: u64,
    /// The key's hash, once the key is written.
    pub mark: u64,
    pub value: V,
}

/// The key of counter readings, and the first part of a tally's.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Pod, Zeroable)]
pub struct Slot {
    pub owner: Owner,
    /// The CPU plus one, or 0.
    pub cpu: u16,
    pub event: u16,
    /// The span's index plus one, or 0.
    pub span: u16,
    pub kind: u8,
    /// User space takes the entries of past epochs, which no program adds to any more.
    pub epoch: u8,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Pod, Zeroable)]
pub struct TallyKey {
    pub slot: Slot,
    pub stack: u64,
    pub preemptor: u64,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct Tally {
    pub weight: u64,
    pub hits: u64,
}

/// `struct bpf_perf_event_value`. Both times are 0 for a counter that is always on.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
pub struct Reading {
    pub count: u64,
    pub enabled: u64,
    pub running: u64,
}
