//! The tool's own cost from its launch to folded stacks, at 999 Hz, with frame pointers.

use std::process::Command;

use pmutrace_tests::*;

use crate::{
    attached::{bpftrace, bpftrace_sum},
    cost::{CPU, Cost, MEMORY, WALL},
    hook::check_answer,
    perf_record::{Folded, record},
    race::Bench,
};

const PERF: &str = "perf record + report";

pub fn to_stacks(bench: &Bench) -> Result<()> {
    const WORK: &str = "split cpu 3000";
    let ours = || {
        let (cost, output) = with_pmutrace(&workload(WORK))?;
        let seventy = output
            .stdout
            .lines()
            .filter(|line| line.contains("::seventy"));
        let nanoseconds = seventy.filter_map(|line| line.rsplit_once(' ')?.1.parse::<u64>().ok());
        check_answer("seventy", nanoseconds.sum(), 2_100_000_000, 15.0)?;
        Ok(cost.figures())
    };
    let perf = || {
        let (cost, folded) = with_perf(&workload(WORK))?;
        check_answer("seventy", folded.samples("seventy"), 2100, 15.0)?;
        Ok(cost.figures())
    };
    // It cannot name the frames of a process that has ended, so only its count is checked.
    let peer = || {
        let mut tool = bpftrace("profile:hz:999 /pid == cpid/ { @[kstack, ustack] = count() }");
        let (cost, output) = Cost::of(
            tool.arg("-c")
                .arg(format!("{} {WORK}", workload_path().display())),
        )?;
        check_answer("samples", bpftrace_sum(&output, "@"), 3000, 15.0)?;
        Ok(cost.figures())
    };
    let results = bench
        .race(
            6,
            &[("pmutrace", &ours), (PERF, &perf), ("bpftrace", &peer)],
        )?
        .print();
    results.ratio(CPU, "pmutrace", &[PERF, "bpftrace"], 0.5);
    results.ratio(MEMORY, "pmutrace", &[PERF, "bpftrace"], 1.0);
    Ok(())
}

pub fn of_true(bench: &Bench) -> Result<()> {
    let nothing = Command::new("true");
    let ours = || {
        let (cost, output) = Cost::of(pmutrace("-e cpu-clock --by-stack").around(&nothing))?;
        ensure!(output.stdout.contains("cpu-clock"), "no report: {output:?}");
        Ok(cost.figures())
    };
    let perf = || Ok(with_perf(&nothing)?.0.figures());
    let results = bench
        .race(15, &[("pmutrace", &ours), (PERF, &perf)])?
        .print();
    results.ratio(WALL, "pmutrace", &[PERF], 0.5);
    results.ratio(CPU, "pmutrace", &[PERF], 0.5);
    Ok(())
}

fn with_pmutrace(work: &Command) -> Result<(Cost, Output)> {
    Cost::of(pmutrace("-e cpu-clock --format folded").around(work))
}

fn with_perf(work: &Command) -> Result<(Cost, Folded)> {
    let folder = tempdir()?;
    let data = folder.path().join("perf.data");
    let (recording, _) = Cost::of(record(&data, "-g").around(work))?;
    let (reporting, folded) = Folded::report(&data)?;
    Ok((recording.then(reporting), folded))
}
