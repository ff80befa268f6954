//! What the programs send through the perf buffers. Every record is a multiple of 8 bytes long.

use bytemuck::{Pod, Zeroable};

use crate::{Slot, Tally, TallyKey};

pub mod record_kind {
    /// [`super::ReadingsRecord`], then a reading for each counter.
    pub const READINGS: u16 = 1;
    pub const TALLY: u16 = 2;
    pub const VERDICT: u16 = 3;
    /// [`super::TaskRecord`], then the command line.
    pub const TASK: u16 = 4;
    /// [`super::CgroupRecord`], then the name.
    pub const CGROUP: u16 = 5;
    /// A header, then frame records.
    pub const CHAIN: u16 = 6;
    /// A header, then the next piece of the user stack.
    pub const MEMORY: u16 = 7;
    /// [`super::StackRecord`], then kernel frames. It completes the pieces sent before it.
    pub const STACK: u16 = 8;
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct Header {
    pub kind: u16,
    /// The bytes that follow the record's fixed part.
    pub tail: u16,
    /// Programs interrupt each other, so pieces say which of the CPU's scratch spaces they are from,
    pub level: u16,
    /// and which stack, since one can be given up half sent.
    pub serial: u16,
}

/// Readings that found no room in their map.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct ReadingsRecord {
    pub header: Header,
    pub slot: Slot,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct TallyRecord {
    pub header: Header,
    pub key: TallyKey,
    pub tally: Tally,
    /// The call whose verdict decides whether this counts, or 0.
    pub call: u64,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct VerdictRecord {
    pub header: Header,
    pub call: u64,
    pub keep: u64,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct TaskRecord {
    pub header: Header,
    pub process: u64,
    pub thread: u64,
    pub parent: u64,
    pub started_ns: u64,
    /// In pmutrace's namespace, or 0.
    pub pid: u32,
    pub tid: u32,
    pub process_comm: [u64; 2],
    pub thread_comm: [u64; 2],
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct CgroupRecord {
    pub header: Header,
    pub id: u64,
    /// 0 for the root.
    pub parent: u64,
}

/// The bits of [`StackRecord::flags`].
pub mod stack_flag {
    pub const HAS_USER: u64 = 1;
    pub const AT_ENTRY: u64 = 2;
    /// The thread is not running, and user space has to read its memory.
    pub const ASLEEP: u64 = 4;
    /// The kernel frames begin with those that called the program.
    pub const TRACED: u64 = 8;
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct StackRecord {
    pub header: Header,
    pub id: u64,
    pub flags: u64,
    pub pid: u32,
    pub tid: u32,
    pub ip: u64,
    pub sp: u64,
    pub fp: u64,
    pub lr: u64,
    /// The first words of `struct pt_regs`. Assembly keeps its frame or return address in any of them.
    pub general: [u64; 16],
    /// Where the copy of the user stack ends.
    pub top: u64,
    /// The pages that it leaves out of a stack that is too large.
    pub gap_start: u64,
    pub gap_end: u64,
    /// The instruction that caused the event, where a precise counter knows better than `ip`.
    pub precise_ip: u64,
}

/// Why the doorbell rang, when it is not the number of a CPU that is being plugged or unplugged.
pub const TASK_MOVED: u32 = u32::MAX;
