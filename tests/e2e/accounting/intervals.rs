use std::fs;

use pmutrace_tests::*;

use super::{GETPPID, own};

pub fn tests() -> Vec<Test> {
    vec![
        e2e!(intervals_add_up_to_the_whole, Root),
        e2e!(a_task_that_never_sleeps_is_charged_in_each, Root).on_every_kernel(),
        e2e!(processes_that_exit_between_reports_stay, Root),
        e2e!(csv_has_a_line_for_each_row_and_interval, Root),
    ]
}

fn intervals_add_up_to_the_whole() -> Result<()> {
    let (cgroup, scratch) = (Cgroup::new("intervals")?, tempdir()?);
    let (recording, lines) = (
        scratch.path().join("all.pb.gz"),
        scratch.path().join("each.json"),
    );
    let mut measure = pmutrace(&format!(
        "-e {GETPPID},cpu-clock --by-cgroup --by-task -I 20ms"
    ));
    measure.arg("-o").arg(&recording).arg("-o").arg(&lines);
    measure
        .around(&cgroup.workload("syscalls 2000000"))
        .succeed()?;

    let intervals: Vec<_> = fs::read_to_string(lines)?
        .lines()
        .map(Report::parse)
        .collect::<Result<_>>()?;
    assert!(intervals.len() > 2);
    let calls = intervals
        .iter()
        .map(|interval| own(interval, &cgroup.path, GETPPID));
    assert_eq!(calls.sum::<u64>(), 2_000_000);
    let whole = json("report").arg(&recording).report()?;
    let sum = |value: fn(&Report) -> u64| intervals.iter().map(value).sum::<u64>();
    assert_eq!(
        sum(|interval| interval.total("cpu-clock")),
        whole.total("cpu-clock")
    );
    assert_eq!(sum(|interval| interval.duration_ns), whole.duration_ns);
    Ok(())
}

/// In a guest nothing else wants its CPU, so the task may never be switched out.
fn a_task_that_never_sleeps_is_charged_in_each() -> Result<()> {
    let spinner = workload("--cpu 1 spin").start()?;
    let words = format!(
        "-e cpu-clock,runqueue-wait --by-task -I 300ms -d 1200ms --pid {}",
        spinner.pid()
    );
    wait_until("the workload to spin", || {
        let run_time = fs::read_to_string(format!("/proc/{}/stat", spinner.pid()))?;
        Ok(run_time
            .split(' ')
            .nth(13)
            .is_some_and(|ticks| ticks.len() > 1))
    })?;
    let intervals = json(&words).run()?.reports()?;
    let busy = |it: &Report| it.total("cpu-clock") + it.total("runqueue-wait");
    let full = Vec::from_iter(intervals.iter().filter(|it| it.duration_ns > 200_000_000));
    assert!(full.len() >= 2);
    // When pmutrace is held up between its readings, time moves to the next interval.
    for interval in full {
        assert_within("an interval", busy(interval), interval.duration_ns, 50.0);
    }
    let duration = intervals.iter().map(|it| it.duration_ns).sum();
    assert_within("the run", intervals.iter().map(busy).sum(), duration, 10.0);
    Ok(())
}

fn processes_that_exit_between_reports_stay() -> Result<()> {
    let output = json("-e page-faults --by-process -I 20ms")
        .around(&workload("forks 1000 --faults 100"))
        .run()?;
    let intervals = output.reports()?;
    let rows = || intervals.iter().flat_map(|interval| &interval.rows);
    let pids: std::collections::BTreeSet<_> = rows().map(|row| row.pid).collect();
    assert_eq!(pids.len(), 1001);
    assert!(rows().all(|row| row.comm.as_deref() == Some("workload")));
    assert_within(
        "faults",
        rows().map(|row| row.value("page-faults")).sum(),
        output.fact("page-faults")?,
        0.5,
    );
    Ok(())
}

fn csv_has_a_line_for_each_row_and_interval() -> Result<()> {
    let cgroup = Cgroup::new("csv")?;
    let words = format!("-e {GETPPID} --by-cgroup -I 20ms -f csv");
    let csv = pmutrace(&words)
        .around(&cgroup.workload("syscalls 1000000"))
        .succeed()?
        .stdout;
    let mut lines = csv.lines().map(|line| line.split(',').collect::<Vec<_>>());
    let titles = lines.next().context("no header")?;
    let column = |title| {
        titles
            .iter()
            .position(|its| *its == title)
            .with_context(|| format!("no {title} in {titles:?}"))
    };
    let (start, path, calls) = (column("start")?, column("cgroup")?, column(GETPPID)?);
    let ours: Vec<_> = lines.filter(|line| line[path] == cgroup.path).collect();
    assert!(
        ours.len() > 1 && ours.is_sorted_by(|a, b| a[start] < b[start]),
        "{csv}"
    );
    let calls = ours.iter().map(|line| line[calls].parse::<u64>());
    assert_eq!(calls.sum::<Result<u64, _>>()?, 1_000_000);
    Ok(())
}
