//! Processes, threads, names and CPUs, alone and together.

use std::os::unix::fs::symlink;

use pmutrace_tests::*;

use super::{GETPPID, assert_faults, counting, named};

pub fn tests() -> Vec<Test> {
    vec![
        e2e!(processes_agree_with_perf, Root, Program("perf")),
        e2e!(every_combination_of_keys_is_counted, Root),
        e2e!(threads_have_rows_and_names, Root),
    ]
}

fn processes_agree_with_perf() -> Result<()> {
    let mut measure = json("-e page-faults --by-process");
    let mut targets = Vec::new();
    for faults in [20_000, 50_000] {
        let target = workload(&format!("--gate faults {faults} --threads 2")).gated()?;
        let perf = PerfStat::new()?;
        let oracle = counting(&perf, &format!("-e page-faults -p {}", target.pid()))?;
        measure.args(["--pid", &target.pid().to_string()]);
        targets.push((faults, target, perf, oracle));
    }
    let measuring = measure.measuring()?;
    let mut expected = Vec::new();
    for (faults, target, perf, oracle) in targets {
        let pid = target.pid();
        target.finish()?;
        oracle.finish()?;
        expected.push((pid, faults, perf.total("page-faults")?));
    }
    let report = measuring.finish()?.report()?;
    for (pid, faults, by_perf) in expected {
        let row = report.row(|row| row.pid == Some(pid));
        assert_within("faults", row.value("page-faults"), by_perf, 0.5);
        assert_contains(
            row.cmdline.as_deref().unwrap_or_default(),
            &format!("workload --gate faults {faults} --threads 2"),
        );
    }
    Ok(())
}

fn every_combination_of_keys_is_counted() -> Result<()> {
    let shop = Cgroup::new("keys")?;
    let scratch = tempdir()?;
    let members = [("cart", 0, 4000), ("search", 1, 1000)];
    let mut script = String::new();
    for (name, cpu, calls) in members {
        let (program, cgroup) = (scratch.path().join(name), shop.dir.join(name));
        symlink(workload_path(), &program)?;
        std::fs::create_dir(&cgroup)?;
        script += &format!("{program:?} --cgroup {cgroup:?} --cpu {cpu} syscalls {calls} & ");
    }
    let mut shell = command("sh", "-c");
    // The shell asks for its own parent once.
    shell.arg(script + "wait");
    for keys in [
        "cgroup",
        "cpu",
        "comm",
        "process cpu",
        "cgroup task",
        "cgroup process cpu stack",
    ] {
        let flags: String = keys.split(' ').map(|key| format!(" --by-{key}")).collect();
        let report = json(&format!("-e {GETPPID}{flags}"))
            .around(&shell)
            .report()?;
        for (name, cpu, calls) in members {
            let path = format!("{}/{name}", shop.path);
            let is_its = |row: &Row| {
                row.cgroup.as_ref().is_none_or(|cgroup| *cgroup == path)
                    && row.comm.as_ref().is_none_or(|comm| comm == name)
                    && row.cpu.is_none_or(|its| its == cpu)
            };
            let shells = u64::from(keys == "cpu");
            let counted = report.sum(GETPPID, is_its);
            assert!(
                (calls..=calls + shells).contains(&counted),
                "{name} by {keys}: {counted}"
            );
        }
    }
    Ok(())
}

fn threads_have_rows_and_names() -> Result<()> {
    let threads = workload("faults 10000 --threads 3");
    let by_task = json("-e page-faults --by-task").around(&threads).report()?;
    let by_comm = json("-e page-faults --by-comm").around(&threads).report()?;
    for name in ["workload", "toucher-1", "toucher-2"] {
        assert_faults(name, named(&by_comm, name, "page-faults"), 10_000);
        let row = by_task.row(|row| row.comm.as_deref() == Some(name));
        assert_faults(name, row.value("page-faults"), 10_000);
        assert_eq!(row.pid == row.tid, name == "workload");
    }
    assert_eq!(by_task.rows.len(), 3);
    let by_process = json("-e page-faults --by-process")
        .around(&threads)
        .report()?;
    assert_faults(
        "the process",
        by_process.row(|_| true).value("page-faults"),
        30_000,
    );
    Ok(())
}
