//! What is measured, and for how long.

use std::process::Command;

use pmutrace_tests::*;

const FAULTS: &str = "page-faults";

pub fn tests() -> Vec<Test> {
    vec![
        e2e!(a_command_has_its_descendants, Root).everywhere(),
        e2e!(a_pid_has_its_later_threads_and_children, Root).on_every_kernel(),
        e2e!(a_cgroup_has_all_below_it_and_nothing_else, Root).on_every_kernel(),
        e2e!(only_the_chosen_cpus, Root),
        e2e!(the_whole_machine, Guest).on_every_kernel(),
        e2e!(a_duration_ends_the_run, Root),
        e2e!(the_exit_status_is_the_commands, Root),
    ]
}

/// A shell script, with the workload as `$0`.
fn script(text: &str) -> Command {
    let mut shell = command("sh", "-c");
    shell.arg(text).arg(workload_path());
    shell
}

/// Starting a process takes some hundred faults.
#[track_caller]
fn assert_faults(report: &Report, asked: u64) {
    let total = report.total(FAULTS);
    assert!(
        (asked..asked + 1500).contains(&total),
        "{total} faults, for {asked} asked"
    );
}

fn a_command_has_its_descendants() -> Result<()> {
    let _outsider = workload("faults 100000000").start()?;
    let family = script(r#"$0 faults 3000 --threads 2 & sh -c "$0 faults 4000; true"; wait"#);
    let report = json("-e page-faults --by-process")
        .around(&family)
        .report()?;
    assert_faults(&report, 10_000);
    let workloads = report
        .rows
        .iter()
        .filter(|row| row.comm.as_deref() == Some("workload"));
    let mut thousands: Vec<_> = workloads.map(|row| row.value(FAULTS) / 1000).collect();
    thousands.sort();
    assert_eq!(thousands, [4, 6]);
    Ok(())
}

fn a_pid_has_its_later_threads_and_children() -> Result<()> {
    let threads = workload("--gate faults 3000 --threads 3").gated()?;
    let children = workload("--gate forks 4 --faults 2000").gated()?;
    let (first, second) = (threads.pid(), children.pid());
    let measure = json(&format!("-e page-faults --by-task -p {first} -p {second}")).measuring()?;
    workload("faults 5000").succeed()?;
    threads.finish()?;
    children.finish()?;
    let report = measure.finish()?.report()?;
    assert_faults(&report, 17_000);
    let row = report.row(|row| row.comm.as_deref() == Some("toucher-2"));
    assert!(row.pid == Some(first) && row.tid != Some(first), "{row:?}");
    assert_within("a thread", row.value(FAULTS), 3000, 2.0);
    Ok(())
}

fn a_cgroup_has_all_below_it_and_nothing_else() -> Result<()> {
    let parent = Cgroup::new("target")?;
    let (child, sibling) = (parent.child("child")?, Cgroup::new("target-not")?);
    let by_path = json(&format!(
        "-e page-faults --by-stack --cgroup {}",
        parent.path
    ))
    .measuring()?;
    let by_folder = json("-e page-faults")
        .arg("--cgroup")
        .arg(&parent.dir)
        .measuring()?;
    for cgroup in [&parent, &child, &sibling] {
        cgroup.workload("faults 5000").succeed()?;
    }
    let report = by_path.interrupt()?.report()?;
    assert_faults(&report, 10_000);
    assert_within("toucher", report.under("toucher", FAULTS), 10_000, 5.0);
    assert_faults(&by_folder.interrupt()?.report()?, 10_000);
    Ok(())
}

fn only_the_chosen_cpus() -> Result<()> {
    let both = script("$0 --cpu 0 faults 20000; $0 --cpu 1 faults 5000");
    assert_faults(
        &json("-e page-faults --cpu 1").around(&both).report()?,
        5000,
    );
    Ok(())
}

fn the_whole_machine() -> Result<()> {
    let bare = pmutrace("").measuring()?;
    assert_contains(&bare.stderr()?, "Ctrl-C");
    assert_contains(
        &bare.interrupt()?.success()?.stdout,
        if has_counters() {
            "cycles"
        } else {
            "cpu-clock"
        },
    );

    let measure = json("-e page-faults --by-stack --by-process").measuring()?;
    let work = workload("faults 20000").start()?;
    let pid = work.pid();
    work.finish()?;
    let report = measure.interrupt()?.report()?;
    assert_within(
        "the process",
        report.sum(FAULTS, |row| row.pid == Some(pid)),
        20_000,
        2.0,
    );
    assert_within("toucher", report.under("toucher", FAULTS), 20_000, 5.0);
    Ok(())
}

fn a_duration_ends_the_run() -> Result<()> {
    let mut work = workload("spin").start()?;
    let report = json(&format!("-e cpu-clock -d 300ms -p {}", work.pid())).report()?;
    assert!(
        (300_000_000..3_000_000_000).contains(&report.duration_ns),
        "{report:?}"
    );
    let total = report.total("cpu-clock");
    assert!(
        total > 0 && total <= report.duration_ns + report.duration_ns / 100,
        "{report:?}"
    );
    assert!(work.is_running()?);
    Ok(())
}

fn the_exit_status_is_the_commands() -> Result<()> {
    for (text, status) in [("exit 0", 0), ("exit 42", 42), ("kill -TERM $$", 143)] {
        let output = json("-e cpu-clock").around(&script(text)).run()?;
        assert!(Report::parse(&output.expect_status(status)?.stdout)?.total("cpu-clock") > 0);
    }
    let output = pmutrace("-e cpu-clock -- no-such-program").run()?;
    assert_contains(&output.expect_status(127)?.stderr, "no-such-program");
    Ok(())
}
