//! What the end-to-end tests and the benchmarks share. `docs/testing.md` shows how to use it.

mod cgroup;
mod check;
mod machine;
mod need;
mod perf;
mod process;
mod programs;
mod report;
pub mod runner;
mod server;
mod sysfs;

pub use anyhow::{Context, Result, bail, ensure};
pub use cgroup::Cgroup;
pub use check::{assert_contains, assert_share, assert_within, wait_until};
pub use machine::{Sysctl, after};
pub use need::{Need, Need::*, has_counters, in_guest, long_loop, on_path};
pub use perf::PerfStat;
pub use process::{Output, Process, Run};
pub use programs::{command, json, pmutrace, pmutrace_path, repository, workload, workload_path};
pub use report::{Event, Report, Row};
pub use runner::{Test, skip};
pub use rustix::process::Signal;
pub use server::{Metrics, Response, Server, http_get, http_send};
pub use sysfs::Sysfs;
pub use tempfile::tempdir;
