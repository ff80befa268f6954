//! Nothing is lost, and no name is wrong, while cgroups and tasks come and go.

use std::{collections::HashSet, fs, os::unix::fs::symlink};

use pmutrace_tests::*;

use super::{assert_faults, named, own};

pub fn tests() -> Vec<Test> {
    vec![
        e2e!(cgroups_that_are_gone_keep_their_names, Root),
        e2e!(a_path_made_again_is_one_row, Root).on_every_kernel(),
        e2e!(a_running_task_is_moved, Root).on_every_kernel(),
        e2e!(thousands_of_short_processes, Root),
        e2e!(a_reused_pid_is_another_process, Root),
        e2e!(the_main_thread_exits_first, Root),
        e2e!(a_thread_executes_another_program, Root).on_every_kernel(),
        e2e!(descriptors_do_not_grow_with_cgroups, Root),
        e2e!(passing_cgroups_fill_no_map_and_take_little_memory, Root),
    ]
}

/// Each of `names` cgroups must have its visits' faults.
fn visit_cgroups(visits: u64, names: u64) -> Result<()> {
    let parent = Cgroup::new("jobs")?;
    let mut visitor = workload(&format!("churn 20 cgroups {visits} {names}"));
    let words = format!("-e page-faults --by-cgroup --cgroup {}", parent.path);
    let report = json(&words).around(visitor.arg(&parent.dir)).report()?;
    let jobs: Vec<_> = report
        .rows
        .iter()
        .filter(|row| {
            row.cgroup
                .as_ref()
                .is_some_and(|path| path.len() > parent.path.len())
        })
        .collect();
    assert_eq!(jobs.len() as u64, names);
    for row in jobs {
        assert_contains(
            row.cgroup.as_deref().unwrap_or_default(),
            &format!("{}/job-", parent.path),
        );
        let (faults, asked) = (row.value("page-faults"), 20 * visits / names);
        assert!((asked..asked + 5).contains(&faults), "{row:?}");
    }
    report.assert_nothing_lost();
    Ok(())
}

fn cgroups_that_are_gone_keep_their_names() -> Result<()> {
    visit_cgroups(3000, 3000)
}

fn a_path_made_again_is_one_row() -> Result<()> {
    visit_cgroups(20, 2)
}

fn a_running_task_is_moved() -> Result<()> {
    let (outside, parent) = (Cgroup::new("outside")?, Cgroup::new("moved")?);
    let (first, second) = (parent.child("first")?, parent.child("second")?);
    let mut moved = workload("churn 1000 moved");
    moved.args([&first.dir, &second.dir, &outside.dir, &first.dir]);
    let words = format!("-e page-faults --by-cgroup --cgroup {}", parent.path);
    let report = json(&words).around(&moved).report()?;
    assert_faults("first", own(&report, &first.path, "page-faults"), 2000);
    assert_faults("second", own(&report, &second.path, "page-faults"), 1000);
    assert_faults("the total", report.total("page-faults"), 3000);
    Ok(())
}

fn thousands_of_short_processes() -> Result<()> {
    let output = json("-e page-faults --by-process")
        .around(&workload("forks 4000"))
        .run()?;
    let report = output.report()?;
    assert_eq!(report.rows.len(), 4001);
    for row in &report.rows {
        let has_names = row.comm.as_deref() == Some("workload")
            && row
                .cmdline
                .as_ref()
                .is_some_and(|line| line.ends_with("workload forks 4000"));
        assert!(has_names && row.value("page-faults") >= 20, "{row:?}");
    }
    assert_within(
        "faults",
        report.total("page-faults"),
        output.fact("page-faults")?,
        0.5,
    );
    report.assert_nothing_lost();
    Ok(())
}

fn a_reused_pid_is_another_process() -> Result<()> {
    let report = json("-e page-faults --by-process")
        .around(&workload("churn 2000 reused-pid"))
        .report()?;
    let [first, second] =
        ["first", "second"].map(|name| report.row(|row| row.comm.as_deref() == Some(name)));
    assert_eq!(first.pid, second.pid);
    assert_faults("first", first.value("page-faults"), 2000);
    assert_faults("second", second.value("page-faults"), 4000);
    Ok(())
}

fn the_main_thread_exits_first() -> Result<()> {
    let mut target = workload("--gate churn 5000 leader-exits").gated()?;
    let measuring = json(&format!(
        "-e page-faults --by-task --by-stack --pid {}",
        target.pid()
    ))
    .measuring()?;
    target.release()?;
    let report = measuring.finish()?.report()?;
    assert_faults("survivor", named(&report, "survivor", "page-faults"), 5000);
    assert_share(
        "named frames",
        report.under("life", "page-faults"),
        5000,
        100.0,
        10.0,
    );
    assert!(report.rows.iter().all(|row| row.pid == Some(target.pid())));
    Ok(())
}

fn a_thread_executes_another_program() -> Result<()> {
    let scratch = tempdir()?;
    let program = scratch.path().join("successor");
    symlink(workload_path(), &program)?;
    let mut target = workload("churn 2000 thread-execs");
    let report = json("-e page-faults --by-process")
        .around(target.arg(&program))
        .report()?;
    let row = report.row(|_| true);
    assert_eq!(row.comm.as_deref(), Some("successor"));
    assert_eq!(
        row.cmdline,
        Some(format!("{} faults 2000", program.display()))
    );
    // Two programs started in it.
    assert!((4000..4800).contains(&row.value("page-faults")), "{row:?}");
    Ok(())
}

fn descriptors_do_not_grow_with_cgroups() -> Result<()> {
    let mut descriptors = Vec::new();
    for count in [10, 10_000] {
        let parent = Cgroup::new(&format!("many-{count}"))?;
        (0..count).try_for_each(|number| fs::create_dir(parent.dir.join(number.to_string())))?;
        let measuring = json(&format!(
            "-e page-faults,cpu-clock --by-cgroup --cgroup {}",
            parent.path
        ))
        .measuring()?;
        workload("tour").arg(&parent.dir).succeed()?;
        // The least of a few looks, since it may be reading a file.
        let open = || {
            fs::read_dir(format!("/proc/{}/fd", measuring.pid()))
                .map_or(usize::MAX, Iterator::count)
        };
        descriptors.push((0..200).map(|_| open()).min());
        let report = measuring.interrupt()?.report()?;
        let visited = report
            .rows
            .iter()
            .filter(|row| (10..40).contains(&row.value("page-faults")));
        assert_eq!(visited.count(), count);
        report.assert_nothing_lost();
    }
    assert_eq!(descriptors[0], descriptors[1]);
    Ok(())
}

/// More cgroups pass than the kernel's maps have room for, but only one round's are in a report.
fn passing_cgroups_fill_no_map_and_take_little_memory() -> Result<()> {
    const ROUND: usize = 1000;
    let parent = Cgroup::new("all-day")?;
    let words = format!(
        "-e page-faults --by-cgroup -I 20ms -f csv --cgroup {}",
        parent.path
    );
    let measuring = pmutrace(&words).measuring()?;
    let mut heap_kib = Vec::new();
    for round in 0..20 {
        let shift = parent.child(&format!("shift-{round}"))?;
        let mut visitor = workload(&format!("churn 1 cgroups {ROUND} {ROUND}"));
        visitor.arg(&shift.dir).succeed()?;
        let last = format!("{}/job-{},", shift.path, ROUND - 1);
        wait_until("the round's last cgroup", || {
            Ok(measuring.stdout()?.contains(&last))
        })?;
        let status = fs::read_to_string(format!("/proc/{}/status", measuring.pid()))?;
        let heap = status.lines().find_map(|it| it.strip_prefix("RssAnon:"));
        heap_kib.push(
            heap.context("no RssAnon")?
                .trim_end_matches("kB")
                .trim()
                .parse::<u64>()?,
        );
    }
    let output = measuring.interrupt()?.success()?;
    let paths = output.stdout.split(',').filter(|it| it.contains("/job-"));
    assert_eq!(paths.collect::<HashSet<_>>().len(), 20 * ROUND);
    // A name is kept for up to a minute, which is longer than this test.
    let for_each = heap_kib[19].saturating_sub(heap_kib[0]) * 1024 / (19 * ROUND as u64);
    assert!(for_each < 1000, "{for_each} bytes a cgroup: {heap_kib:?}");
    Ok(())
}
