//! `off-cpu` and `runqueue-wait`.

use std::fs;

use pmutrace_tests::*;

use super::in_one_of_four_tries;

const TIMES: [&str; 3] = ["cpu-clock", "runqueue-wait", "off-cpu"];

pub fn tests() -> Vec<Test> {
    vec![
        e2e!(each_threads_times_add_up_to_its_wall_time, Root).on_every_kernel(),
        e2e!(they_add_up_in_each_interval, Root),
        e2e!(sleep_is_charged_to_the_stack_that_slept, Root),
        e2e!(each_of_thousands_of_threads_has_its_stack, Root),
        e2e!(runqueue_wait_agrees_with_the_scheduler, Root),
        e2e!(waits_come_in_every_format, Root),
    ]
}

fn wall(report: &Report, keep: impl Fn(&Row) -> bool) -> u64 {
    TIMES.iter().map(|event| report.sum(event, &keep)).sum()
}

fn each_threads_times_add_up_to_its_wall_time() -> Result<()> {
    in_one_of_four_tries(add_up_each_thread)
}

fn add_up_each_thread() -> Result<()> {
    let target = workload("--cpu 1 waits").gated()?;
    let report = json(&format!(
        "-e {} --by-task -d 1 --pid {}",
        TIMES.join(","),
        target.pid()
    ))
    .report()?;
    assert_eq!(report.rows.len(), 5);
    for row in &report.rows {
        let name = row.comm.as_deref().unwrap_or_default();
        assert_within(
            name,
            wall(&report, |other| other.tid == row.tid),
            report.duration_ns,
            2.0,
        );
        let [_, waiting, asleep] = TIMES.map(|event| row.value(event));
        match name {
            // Two of them share a CPU.
            "spinner" => assert!(
                asleep == 0 && waiting > report.duration_ns * 2 / 5,
                "{row:?}"
            ),
            "napper" => assert!(asleep > 0, "{row:?}"),
            _ => assert_within(name, asleep, report.duration_ns, 2.0),
        }
    }
    report.assert_nothing_lost();
    Ok(())
}

fn they_add_up_in_each_interval() -> Result<()> {
    in_one_of_four_tries(add_up_each_interval)
}

fn add_up_each_interval() -> Result<()> {
    let cgroup = Cgroup::new("waits")?;
    let _target = cgroup.workload("--cpu 1 waits").gated()?;
    let words = format!(
        "-e {} --by-cgroup --by-comm -I 400ms -d 800ms --cgroup {}",
        TIMES.join(","),
        cgroup.path
    );
    let intervals = json(&words).run()?.reports()?;
    assert!(intervals.len() >= 2);
    for interval in &intervals[..2] {
        for (name, threads) in [("sleeper", 1), ("napper", 1), ("spinner", 2)] {
            let is_its = |row: &Row| {
                row.comm.as_deref() == Some(name) && row.cgroup.as_ref() == Some(&cgroup.path)
            };
            assert_within(
                name,
                wall(interval, is_its),
                threads * interval.duration_ns,
                2.0,
            );
        }
    }
    Ok(())
}

fn sleep_is_charged_to_the_stack_that_slept() -> Result<()> {
    in_one_of_four_tries(look_at_sleeping_stacks)
}

fn look_at_sleeping_stacks() -> Result<()> {
    let target = workload("--cpu 1 waits").gated()?;
    let report = json(&format!(
        "-e off-cpu --by-task --by-stack -d 500ms --pid {}",
        target.pid()
    ))
    .report()?;
    let of = |name: &str| report.sum("off-cpu", |row| row.comm.as_deref() == Some(name));
    assert_share(
        "naps",
        report.under("nap", "off-cpu"),
        of("napper"),
        100.0,
        10.0,
    );
    // It fell asleep before the start.
    assert_within("the sleeper", of("sleeper"), report.duration_ns, 2.0);
    let sleeper = report.row(|row| row.comm.as_deref() == Some("sleeper"));
    assert!(
        sleeper
            .stack
            .iter()
            .any(|frame| frame.contains("nanosleep")),
        "{sleeper:?}"
    );
    assert!(sleeper.has_frame("sleep_through"), "{sleeper:?}");
    Ok(())
}

/// At this rate alone, no more than a few hundred of them would get one.
fn each_of_thousands_of_threads_has_its_stack() -> Result<()> {
    let report = json("-e off-cpu --by-stack --freq 19")
        .around(&workload("threads 2000"))
        .report()?;
    let naps = report.under("crowd_member", "off-cpu");
    assert!(naps > 2000 * 500_000_000, "of 2,000 s, {naps} ns");
    Ok(())
}

fn runqueue_wait_agrees_with_the_scheduler() -> Result<()> {
    let _neighbour = workload("--cpu 1 spin").start()?;
    let mut target = workload("--cpu 1 --gate spin 200").gated()?;
    let file = |name: &str| fs::read_to_string(format!("/proc/{}/{name}", target.pid()));
    let delay = |schedstat: String| {
        schedstat
            .split(' ')
            .nth(1)
            .and_then(|delay| delay.parse::<u64>().ok())
    };
    wait_until("the gate", || Ok(file("stat")?.contains(") S ")))?;
    let Some(before) = file("schedstat").ok().and_then(delay) else {
        skip("needs CONFIG_SCHED_INFO");
    };
    let pid = target.pid();
    let measuring = json(&format!("-e runqueue-wait --pid {pid}")).measuring()?;
    target.release()?;
    let report = measuring.finish()?.report()?;
    // Until it is waited for, the process keeps its statistics.
    let after = delay(fs::read_to_string(format!("/proc/{pid}/schedstat"))?).context("no delay")?;
    assert!(after - before > 100_000_000);
    assert_within(
        "the wait",
        report.total("runqueue-wait"),
        after - before,
        2.0,
    );
    Ok(())
}

fn waits_come_in_every_format() -> Result<()> {
    let scratch = tempdir()?;
    let mut measure = pmutrace("-e off-cpu,runqueue-wait --by-stack");
    let files = ["a.txt", "a.csv", "a.folded", "a.html", "a.json", "a.pb.gz"]
        .map(|name| scratch.path().join(name));
    for file in &files {
        measure.arg("-o").arg(file);
    }
    measure
        .around(&workload("requests 4 --slow-every 2"))
        .succeed()?;
    for file in &files[..5] {
        assert_contains(&fs::read_to_string(file)?, "lock_inventory");
    }
    let direct = Report::parse(&fs::read_to_string(&files[4])?)?;
    let replayed = json("report --by-function").arg(&files[5]).report()?;
    assert_eq!(replayed.total("off-cpu"), direct.total("off-cpu"));
    assert_eq!(replayed.event("off-cpu").unit, "ns");
    Ok(())
}
