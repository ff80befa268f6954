//! One file for each job. A job measures only processes and cgroups that it made.

mod cgroup_switch;
mod launch;
mod list;
mod many_cgroups;
mod no_frame_pointers;
mod off_cpu;
mod redis;
mod report;
mod sample_pause;
mod serve;
mod syscall_span;
mod tenfold;
mod thread_switch;
mod tracepoint;

use pmutrace_tests::Result;

use crate::race::Bench;

type Job = (&'static str, fn(&Bench) -> Result<()>);

pub const ALL: &[Job] = &[
    ("switch-between-cgroups", cgroup_switch::between),
    ("switch-inside-a-cgroup", cgroup_switch::inside),
    ("switch-between-threads", thread_switch::run),
    ("tracepoint", tracepoint::run),
    ("stack-size", tracepoint::by_stack_size),
    ("launch-to-stacks", launch::to_stacks),
    ("launch-of-true", launch::of_true),
    ("python-3s", no_frame_pointers::python_briefly),
    ("python-30s", no_frame_pointers::python_at_length),
    ("large-binary", no_frame_pointers::large_binary),
    ("redis", redis::run),
    ("sample-pause", sample_pause::run),
    ("off-cpu", off_cpu::run),
    ("syscall-span", syscall_span::run),
    ("many-cgroups", many_cgroups::run),
    ("many-threads", tenfold::threads),
    ("many-forks", tenfold::forks),
    ("many-stacks", tenfold::stacks),
    ("list", list::here),
    ("list-skylake-sp", list::skylake_sp),
    ("serve", serve::run),
    ("soak", serve::soak),
    ("report-100k", report::hundred_thousand),
    ("report-1m", report::million),
    ("many-views", report::tenfold),
    ("recording-size", report::size),
];

/// These take long, and run only when they are named.
pub const ON_REQUEST: &[&str] = &["soak"];
