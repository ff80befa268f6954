//! More events, stacks and tasks than counters, maps and buffers can take.

use std::collections::HashSet;

use pmutrace_tests::*;

use super::GETPPID;

pub fn tests() -> Vec<Test> {
    vec![
        e2e!(a_throttled_clock_keeps_its_total, Guest),
        e2e!(an_idle_cpu_does_not_throttle_the_clock, Guest),
        e2e!(a_throttled_counter_keeps_its_total, Guest, Counters),
        e2e!(sixty_thousand_stacks_are_right_or_counted_as_lost, Root),
        e2e!(full_maps_and_buffers_while_stopped, Root),
        e2e!(a_fork_storm, Root),
        e2e!(two_pmutraces_and_a_perf, Root, Program("perf")),
    ]
}

/// The kernel takes no new limit while its own tuning of it is off, as in these guests.
fn limit_sample_rate(rate: i64) -> Result<[Sysctl; 2]> {
    let tuning = Sysctl::set("kernel.perf_cpu_time_max_percent", 25)?;
    let limit = Sysctl::set("kernel.perf_event_max_sample_rate", rate)?;
    Ok([limit, tuning])
}

fn throttled(flags: &str, work: &str) -> Result<(Report, Output)> {
    let _limit = limit_sample_rate(250)?;
    let work = workload(&format!("--gate {work}")).gated()?;
    let measure = json(&format!("{flags} --pid {}", work.pid())).measuring()?;
    let output = work.finish()?;
    let report = measure.finish()?.report()?;
    let reported = report
        .lost
        .iter()
        .any(|(cause, &count)| cause.contains("throttl") && count > 0);
    assert!(reported, "{:?}", report.lost);
    Ok((report, output))
}

fn a_throttled_clock_keeps_its_total() -> Result<()> {
    let (report, output) = throttled("-e cpu-clock --period 500000 --by-stack", "spin 1500")?;
    // The kernel's own account leaves out the end of the process, which emulation makes long.
    assert_within(
        "cpu-clock",
        report.total("cpu-clock"),
        output.fact("cpu-clock")?,
        10.0,
    );
    Ok(())
}

fn an_idle_cpu_does_not_throttle_the_clock() -> Result<()> {
    // Ten times the default rate, so only a CPU that skips its ticks can reach it.
    let _limit = limit_sample_rate(10_000)?;
    let report = json("-e cpu-clock --by-stack")
        .around(&command("sleep", "2"))
        .report()?;
    assert_eq!(report.lost["throttles"], 0);
    Ok(())
}

fn a_throttled_counter_keeps_its_total() -> Result<()> {
    let (report, _) = throttled(
        "-e instructions:u --period 50000 --by-stack",
        "split instructions 200000000",
    )?;
    assert_within(
        "instructions",
        report.total("instructions:u"),
        200_000_000,
        0.5,
    );
    Ok(())
}

/// Checks a report on `workload stacks COUNT`, and returns how many of its stacks are missing.
fn missing_stacks(report: &Report, count: u64) -> u64 {
    assert_eq!(report.total(GETPPID), count);
    let mut seen = HashSet::new();
    for row in report.rows.iter().filter(|row| row.has_frame("spell")) {
        let bits = row.stack.iter().filter_map(|frame| match frame.as_str() {
            "workload::stacks::zero" => Some(0),
            "workload::stacks::one" => Some(1),
            _ => None,
        });
        let number = bits.fold(0, |number, bit| 2 * number + bit);
        assert!(
            number < count && seen.insert(number) && row.value(GETPPID) == 1,
            "{row:?}"
        );
    }
    let missing = count - seen.len() as u64;
    let not_sampled = report.under("[not sampled]", GETPPID);
    assert_eq!(not_sampled + report.under("[truncated]", GETPPID), missing);
    assert!(
        report.lost["samples"] >= not_sampled,
        "{missing} missing: {:?}",
        report.lost
    );
    missing
}

fn sixty_thousand_stacks_are_right_or_counted_as_lost() -> Result<()> {
    let flags = format!("-e {GETPPID} --period 1 --unwind fp --by-stack");
    let report = json(&flags)
        .around(&workload("stacks 60000 --rate 40000"))
        .report()?;
    // How many arrive depends on how much of a CPU pmutrace gets.
    assert!(missing_stacks(&report, 60_000) < 55_000);
    Ok(())
}

fn full_maps_and_buffers_while_stopped() -> Result<()> {
    let cgroup = Cgroup::new("stopped")?;
    let flags = format!(
        "-e {GETPPID} --period 1 --by-stack --by-process --cgroup {}",
        cgroup.path
    );
    let work = cgroup.workload("--gate stacks 300000").gated()?;
    let measure = json(&flags).measuring()?;
    measure.signal(Signal::STOP)?;
    work.finish()?.success()?;
    std::thread::sleep(std::time::Duration::from_secs(2));
    measure.signal(Signal::CONT)?;
    let report = measure.interrupt()?.report()?;
    assert!(
        missing_stacks(&report, 300_000) > 0,
        "the test no longer fills the buffers"
    );
    Ok(())
}

/// Nothing is drained meanwhile, so the tasks must fit in the maps and buffers, or be counted as lost.
fn a_fork_storm() -> Result<()> {
    const FORKS: u64 = 20_000;
    let work = workload(&format!("--gate forks {FORKS} --faults 5 --at-once 200")).gated()?;
    let measure = json(&format!(
        "-e page-faults,sched:sched_process_fork --by-process -p {}",
        work.pid()
    ))
    .measuring()?;
    measure.signal(Signal::STOP)?;
    let faults = work.finish()?.success()?.fact("page-faults")?;
    measure.signal(Signal::CONT)?;
    let report = measure.finish()?.report()?;
    assert_eq!(report.total("sched:sched_process_fork"), FORKS);
    if report.lost.values().all(|&count| count == 0) {
        assert_within("faults", report.total("page-faults"), faults, 0.5);
        assert_eq!(report.rows.len() as u64, FORKS + 1);
    }
    Ok(())
}

fn two_pmutraces_and_a_perf() -> Result<()> {
    let stat = PerfStat::new()?;
    let mut perf = stat.command(&format!("-e {GETPPID},page-faults"));
    let mut work = command("sh", "-c");
    work.arg("$0 syscalls 4000; $0 faults 20000")
        .arg(workload_path());
    let cgroup = Cgroup::new("crowded")?;
    let flags = format!(
        "-e {GETPPID},page-faults --period 1 --by-stack --cgroup {}",
        cgroup.path
    );
    let both = [json(&flags).measuring()?, json(&flags).measuring()?];
    after(
        &format!("echo 0 > {:?}/cgroup.procs", cgroup.dir),
        perf.around(&work),
    )
    .succeed()?;
    assert!(stat.total(GETPPID)? >= 4000 && stat.total("page-faults")? >= 20_000);
    for measure in both {
        let report = measure.interrupt()?.report()?;
        assert_eq!(report.under("often", GETPPID), 3000);
        assert_within(
            "toucher",
            report.under("toucher", "page-faults"),
            20_000,
            0.1,
        );
    }
    Ok(())
}
