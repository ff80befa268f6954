//! Totals are counted: they are those of a `perf stat` of the same run.

use pmutrace_tests::*;

const GETPPID: &str = "syscalls:sys_enter_getppid";

pub fn tests() -> Vec<Test> {
    vec![
        e2e!(
            agree_with_perf_beside_a_busy_neighbour,
            Root,
            Program("perf")
        ),
        e2e!(do_not_depend_on_the_sampling_rate, Root, Program("perf")),
        e2e!(a_command_is_counted_from_its_exec, Root, Program("perf")),
        e2e!(events_of_every_kind_at_once, Root).everywhere(),
        e2e!(a_pmu_event_agrees_with_perf, Root, Program("perf")),
        e2e!(the_default_event_is_named, Root).on_every_kernel(),
    ]
}

/// Measures one run with both tools, while another process faults on the same CPU.
fn assert_agreement(events: &str, flags: &str) -> Result<()> {
    let _neighbour = workload("--cpu 0 faults 100000000").start()?;
    // Long enough that the end of a process, where the two tools stop at different points, is negligible.
    let work = workload("--cpu 0 --gate faults 400000").gated()?;
    let target = format!("-e {events} --pid {}", work.pid());
    let ours = json(&format!("{target} {flags}")).measuring()?;
    let stat = PerfStat::new()?;
    // perf starts its command once it counts, and stops with it.
    let perf = stat
        .command(&target)
        .around(&workload("--gate faults 0"))
        .gated()?;
    work.finish()?.success()?;
    perf.finish()?;
    let report = ours.finish()?.report()?;
    for event in events.split(',') {
        assert_within(event, report.total(event), stat.total(event)?, 0.5);
    }
    report.assert_nothing_lost();
    Ok(())
}

fn agree_with_perf_beside_a_busy_neighbour() -> Result<()> {
    assert_agreement("page-faults,cpu-clock", "")?;
    assert_agreement("page-faults,cpu-clock", "--by-stack")
}

fn do_not_depend_on_the_sampling_rate() -> Result<()> {
    assert_agreement("page-faults,cpu-clock", "--by-stack --freq 1")?;
    assert_agreement("page-faults", "--by-stack --period 77777")
}

fn a_pmu_event_agrees_with_perf() -> Result<()> {
    if !std::fs::exists("/sys/bus/event_source/devices/msr")? {
        skip("needs the msr PMU");
    }
    assert_agreement("msr/tsc/", "")
}

fn a_command_is_counted_from_its_exec() -> Result<()> {
    const EVENTS: &str = "raw_syscalls:sys_enter,sched:sched_process_exec";
    let (work, stat) = (command("true", ""), PerfStat::new()?);
    stat.command(&format!("-e {EVENTS}"))
        .around(&work)
        .succeed()?;
    let report = json(&format!("-e {EVENTS}")).around(&work).report()?;
    for event in EVENTS.split(',') {
        assert_eq!(report.total(event), stat.total(event)?, "{event}");
    }
    Ok(())
}

fn events_of_every_kind_at_once() -> Result<()> {
    let mut work = command("sh", "-c");
    work.arg("$0 faults 20000; $0 syscalls 4000")
        .arg(workload_path());
    let flags =
        format!("-e {{page-faults,minor-faults}},sched:sched_process_exit -e {GETPPID} --by-stack");
    let no_tracefs = "umount /sys/kernel/tracing /sys/kernel/debug/tracing 2>/dev/null || true";
    let report = after(no_tracefs, json(&flags).around(&work)).report()?;
    let names: Vec<_> = report.events.iter().map(|event| &event.name).collect();
    assert_eq!(
        names,
        [
            "page-faults",
            "minor-faults",
            "sched:sched_process_exit",
            GETPPID
        ]
    );
    for event in ["page-faults", "minor-faults"] {
        assert_within(event, report.total(event), 20_500, 2.5);
        assert_within(event, report.under("toucher", event), 20_000, 10.0);
    }
    // The shell asks for its parent too.
    assert!(
        (4000..4003).contains(&report.total(GETPPID)),
        "{:?}",
        report.events
    );
    assert!(
        (2..=3).contains(&report.total("sched:sched_process_exit")),
        "{:?}",
        report.events
    );
    Ok(())
}

fn the_default_event_is_named() -> Result<()> {
    let expected = if has_counters() {
        "cycles"
    } else {
        "cpu-clock"
    };
    let output = pmutrace("").around(&workload("spin 5")).succeed()?;
    assert_contains(&output.stdout, expected);
    assert!(
        json("")
            .around(&workload("spin 5"))
            .report()?
            .total(expected)
            > 0
    );
    Ok(())
}
