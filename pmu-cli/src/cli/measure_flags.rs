//! The MEASURE flags, shared by every command that starts a session.

use std::{path::PathBuf, time::Duration};

use anyhow::Result;

use super::time::{parse_duration, parse_positive_duration};
use crate::{
    profile::Grouping,
    session::{Request, Unwind},
};

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Measure")]
pub struct MeasureFlags {
    /// An event in perf's syntax; repeat it, or give a comma list [default: cycles, else cpu-clock]
    #[arg(short, long = "event", value_name = "SPEC")]
    pub events: Vec<String>,
    /// A built-in metric, or NAME=EXPRESSION over events
    #[arg(short = 'M', long = "metric", value_name = "NAME")]
    pub metrics: Vec<String>,
    /// A running process, with the threads and children that it starts later
    #[arg(short, long = "pid", value_name = "PID", value_delimiter = ',')]
    pub pids: Vec<u32>,
    /// A cgroup and all below it: as in /proc/PID/cgroup, or a path under the cgroup mount
    #[arg(long = "cgroup", value_name = "PATH")]
    pub cgroups: Vec<PathBuf>,
    /// Only these CPUs, such as 0,2-5
    #[arg(short = 'C', long = "cpu", value_name = "LIST")]
    pub cpus: Option<String>,
    /// How long to measure, such as 10, 500ms or 5m [default: until the target ends, or Ctrl-C]
    #[arg(short, long, value_name = "TIME", value_parser = parse_positive_duration)]
    pub duration: Option<Duration>,
    /// One report for each interval; in a recording, its time resolution
    #[arg(short = 'I', long, value_name = "TIME", value_parser = parse_positive_duration)]
    pub interval: Option<Duration>,
    /// Stacks a second on each CPU [default: 999 for a command or pid, else 99]
    #[arg(short = 'F', long, value_name = "HZ", value_parser = clap::value_parser!(u32).range(1..))]
    pub freq: Option<u32>,
    /// Take a stack every N events; 1 takes that of every fault, tracepoint or probe hit
    #[arg(short = 'c', long, value_name = "N", conflicts_with = "freq", value_parser = clap::value_parser!(u64).range(1..1 << 63))]
    pub period: Option<u64>,
    /// How to follow user stacks
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    pub unwind: Unwind,
    /// Count only inside spans, and for each: uprobe:PATH:SYMBOL, syscall:NAME or START..END
    #[arg(long = "span", value_name = "SPEC")]
    pub spans: Vec<String>,
    /// Keep only the spans that took longer than this
    #[arg(long, value_name = "TIME", requires = "spans", value_parser = parse_duration)]
    pub slower_than: Option<Duration>,
    /// A folder of separate debug files
    #[arg(long = "debug-dir", value_name = "DIR")]
    pub debug_dirs: Vec<PathBuf>,
    /// A folder of perfmon or pmu-events JSON, for newer CPUs
    #[arg(long, value_name = "DIR")]
    pub event_dir: Option<PathBuf>,
}

/// What a command measures when no event or metric is named.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DefaultEvents {
    /// `cycles` where it opens, else `cpu-clock`.
    One,
    /// Those of the usual five that open, with stacks for the first.
    Overview,
}

impl MeasureFlags {
    /// Checks the flags against this host. The request has no command.
    pub fn request(&self, _defaults: DefaultEvents, _grouping: Grouping) -> Result<Request> {
        anyhow::bail!("this build cannot measure")
    }
}
