//! The whole machine.

use std::fs;

use pmutrace_tests::*;

use super::{assert_faults, counting, named, own};

pub fn tests() -> Vec<Test> {
    vec![
        e2e!(idle_time_is_no_cgroups, Guest),
        e2e!(a_cpu_that_comes_online_is_picked_up, Guest),
        e2e!(total_and_idle_are_the_counter, Guest, Counters),
        e2e!(an_event_without_a_counter_is_not_zero, Guest, Counters),
    ]
}

fn total_with_idle(report: &Report, event: &str) -> Result<u64> {
    Ok(report.total(event) + report.event(event).idle.context("no idle")?)
}

/// Emulated CPUs start and stop counting far apart. `total_and_idle_are_the_counter` is the exact test.
fn idle_time_is_no_cgroups() -> Result<()> {
    let report = json("-e cpu-clock --by-cgroup -d 2").report()?;
    let capacity = report.duration_ns * std::thread::available_parallelism()?.get() as u64;
    assert_within(
        "total and idle",
        total_with_idle(&report, "cpu-clock")?,
        capacity,
        10.0,
    );
    assert_share(
        "the root cgroup",
        own(&report, "/", "cpu-clock"),
        capacity,
        0.0,
        25.0,
    );
    Ok(())
}

/// With three CPUs or more, it is one in the middle.
fn a_cpu_that_comes_online_is_picked_up() -> Result<()> {
    const SWITCH: &str = "/sys/devices/system/cpu/cpu1/online";
    fs::write(SWITCH, "0")?;
    let measuring = json("-e page-faults,cpu-clock --by-cpu --by-comm -I 100ms").measuring();
    fs::write(SWITCH, "1")?;
    let measuring = measuring?;
    wait_until("a row for the CPU", || {
        workload("--cpu 1 spin 5").succeed()?;
        Ok(measuring.stdout()?.contains(r#""cpu":1"#))
    })?;
    workload("--cpu 1 faults 3000 --threads 2").succeed()?;
    let intervals = measuring.interrupt()?.reports()?;
    let faults = intervals
        .iter()
        .map(|interval| named(interval, "toucher-1", "page-faults"));
    assert_faults("on the new CPU", faults.sum(), 3000);
    Ok(())
}

/// Idle time passes at once in this guest, so the run is long and the edges of perf's are small.
fn total_and_idle_are_the_counter() -> Result<()> {
    let (perf, measuring) = (PerfStat::new()?, json("-e cycles --by-cgroup").measuring()?);
    let mut work = command("sh", "-c");
    work.arg("workload split instructions 100000000; sleep 100");
    perf.command("-a -e cycles").around(&work).succeed()?;
    let report = measuring.interrupt()?.report()?;
    assert_within(
        "total and idle",
        total_with_idle(&report, "cycles")?,
        perf.total("cycles")?,
        0.5,
    );
    assert!((100_000_000..perf.total("cycles")? / 10).contains(&report.total("cycles")));
    Ok(())
}

fn an_event_without_a_counter_is_not_zero() -> Result<()> {
    let (perf, pinned) = (PerfStat::new()?, ["instructions:D"; 6].join(","));
    let _holder = counting(&perf, &format!("-a -e cycles:D,{pinned}"))?;
    let words = "-e instructions,faults -M ratio=faults/instructions --by-process";
    let report = json(words).around(&workload("faults 1000")).report()?;
    assert_eq!(
        (report.event("instructions").total, report.metrics["ratio"]),
        (None, None)
    );
    assert_eq!(report.row(|_| true).values["instructions"], None);
    assert_faults("the other event", report.total("faults"), 1000);
    let table = pmutrace(words)
        .around(&workload("faults 1000"))
        .succeed()?
        .stdout;
    assert_contains(&table, "not counted");
    Ok(())
}
