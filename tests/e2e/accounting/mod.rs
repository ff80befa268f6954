//! Counted values for every cgroup, process and thread.

mod cgroups;
mod churn;
mod groupings;
mod hosts;
mod intervals;
mod machine;

use pmutrace_tests::*;

const GETPPID: &str = "syscalls:sys_enter_getppid";

pub fn tests() -> Vec<Test> {
    let topics = [
        cgroups::tests(),
        groupings::tests(),
        churn::tests(),
        intervals::tests(),
        hosts::tests(),
        machine::tests(),
    ];
    topics.into_iter().flatten().collect()
}

/// perf, counting until its standard input is closed.
fn counting(perf: &PerfStat, words: &str) -> Result<Process> {
    let mut gate = command("sh", "-c");
    gate.arg("echo ready >&2; cat");
    perf.command(words).around(&gate).gated()
}

/// A cgroup's own value.
fn own(report: &Report, cgroup: &str, event: &str) -> u64 {
    report.sum(event, |row| row.cgroup.as_deref() == Some(cgroup))
}

fn named(report: &Report, comm: &str, event: &str) -> u64 {
    report.sum(event, |row| row.comm.as_deref() == Some(comm))
}

/// A task causes a few faults of its own, beside those that it was asked for.
#[track_caller]
fn assert_faults(what: &str, actual: u64, asked: u64) {
    const OWN: u64 = 400;
    assert!(
        (asked..asked + OWN).contains(&actual),
        "{what}: {actual} faults, for {asked} asked"
    );
}
