//! A profile: what was measured, with everything named and every value final.

use std::{collections::BTreeMap, sync::Arc};

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::Histogram;
use crate::event::Metric;

/// Gives each distinct value an index, with `insert_full`.
pub type Table<T> = IndexSet<T, foldhash::fast::RandomState>;
pub type FrameId = u32;
pub type StackId = u32;
pub type OwnerId = u32;

/// The frame of a stack that stands for what no sample covers.
pub const NOT_SAMPLED: &str = "[not sampled]";
/// The first frame of a stack that could not be followed to its end.
pub const TRUNCATED: &str = "[truncated]";

#[derive(Clone, Debug, Default)]
pub struct Profile {
    /// Nanoseconds since the Unix epoch.
    pub start_ns: i64,
    pub duration_ns: u64,
    pub host: String,
    /// In words, such as `pid 4711` or `the whole machine`.
    pub target: String,
    /// pmutrace's own.
    pub command_line: Vec<String>,
    pub events: Vec<EventInfo>,
    pub metrics: Vec<Metric>,
    /// The keys whose values were counted. A finer view is estimated from the samples.
    pub counted: Grouping,
    /// Even the totals come from samples: a filter chose among them, or another tool took them.
    pub estimated: bool,
    /// The cgroups that were measured with all below them: `/` for a whole machine, none for a
    /// command or a pid. The cgroup tree starts at them.
    pub cgroup_roots: Vec<String>,
    /// Only what happened inside spans was counted, though there may have been none.
    pub spanned: bool,
    /// The intervals that were kept apart, which owners refer to. A session leaves it empty.
    pub slices: Vec<Slice>,
    pub frames: Table<Frame>,
    /// Outermost frame first.
    pub stacks: Table<Box<[FrameId]>>,
    pub owners: Table<Owner>,
    /// An event's total is the sum of its values here.
    pub entries: Vec<Entry>,
    pub spans: Vec<Span>,
    /// A count for each cause of loss, zeros included.
    pub lost: BTreeMap<String, u64>,
    /// What a reader must know to trust the numbers, a sentence each.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct EventInfo {
    pub name: String,
    pub unit: String,
    /// Turns a value into `unit`. It is 1 for all but a few sysfs events.
    pub scale: f64,
    /// The share of the time on a counter; values are already scaled by it. At 0 they are unknown.
    pub running: f64,
    /// What the idle task caused, for a counter on a whole machine.
    pub idle: Option<u64>,
    /// It was not counted for part of the time, as when throttling stopped the counter.
    pub lower_bound: bool,
    /// A count for a package or device. Its one entry has an empty owner, and no row is its cause.
    pub uncore: bool,
    /// What the probes of a span add to each call.
    pub probe_cost: Option<f64>,
}

/// Which keys tell rows apart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grouping {
    pub cgroup: bool,
    pub process: bool,
    /// Implies `process`. Names are those of threads, so grouping by name needs it too.
    pub thread: bool,
    pub cpu: bool,
    pub preemptor: bool,
    pub stack: bool,
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub owner: OwnerId,
    /// `None` when stacks were not taken, or no sample covers this part.
    pub stack: Option<StackId>,
    /// One for each of the profile's events.
    pub values: SmallVec<[Value; 1]>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Value {
    pub amount: u64,
    /// The stacks that `amount` was apportioned by.
    pub samples: u64,
}

/// Who caused something, and where. A key that was neither counted nor sampled is `None`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Owner {
    pub cgroup: Option<Arc<Cgroup>>,
    pub process: Option<Arc<Process>>,
    pub thread: Option<Thread>,
    pub cpu: Option<u32>,
    pub preemptor: Option<Preemptor>,
    pub span: Option<Arc<str>>,
    /// An index into the profile's `slices`.
    pub slice: Option<u32>,
}

/// One interval of a profile, with what a view of it alone needs beside its entries.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Slice {
    pub start_ns: i64,
    pub duration_ns: u64,
    pub events: Vec<EventInfo>,
    pub lost: BTreeMap<String, u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Cgroup {
    /// As in `/proc/PID/cgroup`. It is the cgroup's identity.
    pub path: String,
    pub unit: Option<String>,
    pub container: Option<String>,
    pub pod: Option<String>,
    pub namespace: Option<String>,
}

/// What held the CPU during a `runqueue-wait`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Preemptor {
    /// A cgroup's path, or `[quota]` or `[idle]`.
    pub path: Arc<str>,
    /// What people call that cgroup.
    pub name: Option<Arc<str>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Process {
    /// In pmutrace's pid namespace; 0 for a process outside it.
    pub pid: u32,
    /// Nanoseconds since boot. With `pid` it is the process's identity: a later name replaces an earlier.
    pub started_ns: u64,
    pub comm: String,
    pub cmdline: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Thread {
    pub tid: u32,
    pub comm: Arc<str>,
}

/// A function on a stack. An inlined function is a frame of its own.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Frame {
    /// As shown: demangled, `name_[k]` in the kernel, `file+0xoffset` without a symbol.
    pub name: Arc<str>,
    pub module: Option<Arc<Module>>,
    /// The address in the module's ELF file, kept only without a symbol, so that it can be named later.
    pub unnamed_offset: Option<u64>,
    pub file: Option<Arc<str>>,
    /// 0 when unknown.
    pub line: u32,
    /// Inlined into the frame before it.
    pub inlined: bool,
    pub kernel: bool,
}

/// An executable, a library or the kernel.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Module {
    pub path: String,
    /// In hex; empty when there is none.
    pub build_id: String,
}

/// The calls of one span by one owner. Their totals and stacks are entries with the same `span`.
#[derive(Clone, Debug)]
pub struct Span {
    pub owner: OwnerId,
    /// Calls that began and never ended. They are in no histogram and no total.
    pub unfinished: u64,
    /// Nanoseconds for each call. Its count is the number of calls.
    pub wall: Histogram,
    /// One for each of the profile's events.
    pub per_call: Vec<Histogram>,
}
