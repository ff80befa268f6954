//! However pmutrace ends, the machine and its processes are as they were.

use std::{fs, os::unix::fs::FileExt};

use pmutrace_tests::*;

use super::GETPPID;

pub fn tests() -> Vec<Test> {
    vec![
        e2e!(sigint_sigterm_and_a_hangup_give_a_full_report, Root),
        e2e!(a_signal_ends_a_command_with_a_report, Root),
        e2e!(sigkill_leaves_nothing, Guest),
        e2e!(a_command_starts_as_it_would_without_pmutrace, Root),
        e2e!(a_flood_of_events_gets_few_stacks, Root),
    ]
}

fn sigint_sigterm_and_a_hangup_give_a_full_report() -> Result<()> {
    for signal in [Signal::INT, Signal::TERM, Signal::HUP] {
        let cgroup = Cgroup::new("signal")?;
        let measure = json(&format!(
            "-e page-faults --by-stack --cgroup {}",
            cgroup.path
        ))
        .measuring()?;
        cgroup.workload("faults 20000").succeed()?;
        measure.signal(signal)?;
        let report = measure.finish()?.report()?;
        assert_within(
            "toucher",
            report.under("toucher", "page-faults"),
            20_000,
            3.0,
        );
    }
    Ok(())
}

fn a_signal_ends_a_command_with_a_report() -> Result<()> {
    let mut script = command("sh", "-c");
    script
        .arg("$0 faults 20000; echo ready >&2; exec sleep 100")
        .arg(workload_path());
    let measure = json("-e page-faults").around(&script).gated()?;
    measure.signal(Signal::TERM)?;
    let output = measure.finish()?;
    let report = Report::parse(&output.expect_status(143)?.stdout)?;
    assert_within("faults", report.total("page-faults"), 20_000, 5.0);
    Ok(())
}

/// What a tool could leave behind: programs, mounts, files, and breakpoints in its target's code.
fn traces(target: u32, folder: &std::path::Path) -> Result<(usize, String, usize, Vec<u8>)> {
    let programs = fs::read_to_string("/proc/kallsyms")?
        .matches("[bpf]")
        .count();
    let maps = fs::read_to_string(format!("/proc/{target}/maps"))?;
    let code = maps
        .lines()
        .find(|line| line.contains("r-xp"))
        .context("no code")?;
    let bounds = code
        .split([' ', '-'])
        .take(2)
        .map(|hex| u64::from_str_radix(hex, 16));
    let bounds = bounds.collect::<Result<Vec<_>, _>>()?;
    let mut text = vec![0; (bounds[1] - bounds[0]) as usize];
    fs::File::open(format!("/proc/{target}/mem"))?.read_exact_at(&mut text, bounds[0])?;
    Ok((
        programs,
        fs::read_to_string("/proc/mounts")?,
        folder.read_dir()?.count(),
        text,
    ))
}

fn sigkill_leaves_nothing() -> Result<()> {
    let (folder, work) = (tempdir()?, workload("--gate faults 100").gated()?);
    let before = traces(work.pid(), folder.path())?;
    let probe = format!(
        "uprobe:{}:workload::faults::toucher",
        workload_path().display()
    );
    let flags = format!(
        "-e cpu-clock,{GETPPID},{probe} --by-stack -o out.pb.gz -p {}",
        work.pid()
    );
    let measure = pmutrace(&flags)
        .current_dir(&folder)
        .env("TMPDIR", folder.path())
        .measuring()?;
    let during = traces(work.pid(), folder.path())?;
    assert!(
        during.0 > before.0 && during.3 != before.3,
        "the test sees no program or no probe"
    );
    measure.signal(Signal::KILL)?;
    measure.finish()?;
    let after = traces(work.pid(), folder.path())?;
    assert_eq!((&after.1, after.2), (&before.1, 0), "mounts and files");
    wait_until("programs and probes to go", || {
        let after = traces(work.pid(), folder.path())?;
        Ok(after.0 <= before.0 && after.3 == before.3)
    })?;
    work.finish()?.success().map(drop)
}

fn a_command_starts_as_it_would_without_pmutrace() -> Result<()> {
    let limits = "ulimit -S -n 200; ulimit -S -l 64";
    for look in [
        command("ls", "/proc/self/fd"),
        command("cat", "/proc/self/limits"),
        command(
            "grep",
            "-E ^(SigBlk|Cap|Cpus_allowed|Umask|NoNewPrivs) /proc/self/status",
        ),
        // Signals 1 to 28: the C library keeps some higher ones for itself.
        command("sed", r"-nE s/^SigIgn.*(.{7})$/\1/p /proc/self/status"),
        command("env", ""),
    ] {
        let alone = after(limits, &look).succeed()?.stdout;
        let mut measure = pmutrace(&format!("-e cpu-clock,{GETPPID} --by-stack"));
        let measured = after(limits, measure.around(&look)).succeed()?.stdout;
        // The output is not shown, since an environment can hold secrets.
        let same = measured
            .strip_prefix(&alone)
            .is_some_and(|rest| !rest.starts_with(char::is_numeric));
        assert!(same, "{look:?} differs under pmutrace");
    }
    Ok(())
}

/// Stacks are the costly part, so their number must follow `--freq` and their size, not the event's rate.
fn a_flood_of_events_gets_few_stacks() -> Result<()> {
    const CALLS: u64 = 2_000_000;
    for (flag, each_second) in [("", 999.0), ("--large", 999.0 / 25.0)] {
        let report = json(&format!("-e {GETPPID} --by-stack"))
            .around(&workload(&format!("--cpu 1 syscalls {CALLS} {flag}")))
            .report()?;
        assert_eq!(report.total(GETPPID), CALLS);
        let seconds = report.duration_ns as f64 / 1e9;
        // The formula of docs/accuracy.md, and a stack after each time that the workload was preempted.
        let burst = 1.0 + (CALLS as f64 / each_second).ln();
        let allowed = each_second * (burst + 2.0 * seconds) + 125.0 * seconds;
        let samples = report.event(GETPPID).samples;
        assert!(
            (100..allowed as u64).contains(&samples),
            "{samples} stacks {flag}"
        );
        assert_share("often", report.under("often", GETPPID), CALLS, 75.0, 10.0);
    }
    Ok(())
}
