//! What a session is asked to measure, once every name is resolved.

use std::path::PathBuf;

use super::{
    Metric,
    generic::{TYPE_CACHE, TYPE_HARDWARE, TYPE_RAW},
};

#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// In the order typed, one for each match of a glob. A group's members are adjacent.
    /// Names are distinct.
    pub events: Vec<Event>,
    /// Those asked for, then the usual ones that the events allow.
    pub metrics: Vec<Metric>,
    /// Matches outside the cores for a bare name, such as an Arm interconnect's `cycles`. They are
    /// measured only for a whole machine's totals, and only if they open.
    pub incidental: Vec<Event>,
    /// What a reader must know about these events, a sentence each.
    pub notes: Vec<String>,
}

impl Plan {
    pub fn names(&self) -> Vec<&str> {
        self.events
            .iter()
            .map(|event| event.name.as_str())
            .collect()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    /// As the user spelled it.
    pub name: String,
    /// `""` for a count, `"ns"` for time, or the unit from sysfs.
    pub unit: String,
    /// Turns a count into `unit`.
    pub scale: f64,
    pub source: Source,
    /// Events with one number go on the counters together; the first is the leader.
    pub group: Option<Group>,
    /// From a `period=` or `freq=` term.
    pub rate: Option<Rate>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Group {
    pub id: usize,
    /// Made for a metric or marked `:W`, so it may be split when it does not fit the counters.
    pub weak: bool,
    /// Typed as `{a,b}`: members are read at the leader's overflow and take no samples of their own.
    pub leader_samples: bool,
}

/// How often a stack is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rate {
    Frequency(u32),
    Period(u64),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    /// Opened with `perf_event_open`, once for each PMU that has it. The readings are summed.
    Counter(Vec<Encoding>),
    /// A static kernel tracepoint, other than `syscalls:*`.
    Tracepoint {
        category: String,
        name: String,
    },
    /// `syscalls:sys_enter_NAME` or `syscalls:sys_exit_NAME`.
    Syscall {
        number: u32,
        exit: bool,
    },
    Probe(Probe),
    OffCpu,
    RunqueueWait,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Probe {
    Uprobe {
        path: PathBuf,
        symbol: String,
    },
    Usdt {
        path: PathBuf,
        provider: String,
        name: String,
    },
    Kprobe {
        symbol: String,
    },
}

impl Event {
    /// Empty for an event that is not a counter.
    pub fn encodings(&self) -> &[Encoding] {
        match &self.source {
            Source::Counter(encodings) => encodings,
            _ => &[],
        }
    }
}

impl Probe {
    pub fn description(&self) -> String {
        match self {
            Self::Uprobe { path, symbol } => format!("Calls of {symbol} in {}", path.display()),
            Self::Usdt {
                path,
                provider,
                name,
            } => format!("Hits of the marker {provider}:{name} in {}", path.display()),
            Self::Kprobe { symbol } => format!("Calls of the kernel's {symbol}"),
        }
    }
}

/// An event on one PMU: the fields of `perf_event_attr` that say what to count.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Encoding {
    pub pmu: String,
    /// The PMU's own CPUs (`cpus` or `cpumask` in sysfs), where it is not on all.
    pub cpus: Option<Vec<u32>>,
    /// Counts for a package or device, not for a task, so it has totals only.
    pub uncore: bool,
    /// It cannot overflow, so it must not be given a sampling period.
    pub count_only: bool,
    pub kind: u32,
    pub config: u64,
    /// Also a breakpoint's address.
    pub config1: u64,
    /// Also a breakpoint's length.
    pub config2: u64,
    pub config3: u64,
    pub breakpoint_type: u32,
    pub exclude_user: bool,
    pub exclude_kernel: bool,
    pub exclude_hv: bool,
    pub exclude_idle: bool,
    pub exclude_host: bool,
    pub exclude_guest: bool,
    pub pinned: bool,
    pub exclusive: bool,
    pub precise_ip: u8,
    /// `:P`: `precise_ip` is the highest that opens.
    pub precise_max: bool,
}

impl Encoding {
    /// Whether its type is one that only a core's counters take.
    pub fn has_core_type(&self) -> bool {
        [TYPE_HARDWARE, TYPE_CACHE, TYPE_RAW].contains(&self.kind)
    }

    /// A CPU to try it on, as `perf_event_open` takes one: -1 where any will do.
    pub fn first_cpu(&self) -> i32 {
        let first = self.cpus.iter().flatten().next();
        first.map_or(-1, |&cpu| cpu as i32)
    }

    /// Whether it is opened on this CPU.
    pub fn is_on(&self, cpu: u32) -> bool {
        self.cpus
            .as_ref()
            .map_or(!self.uncore || cpu == 0, |cpus| cpus.contains(&cpu))
    }
}
