//! The time to list every event, on this machine and on a server with a large vendor table.

use std::process::Command;

use pmutrace_tests::*;

use crate::{
    cost::{CPU, Cost, WALL},
    race::Bench,
};

const PERF: &str = "perf list";

pub fn here(bench: &Bench) -> Result<()> {
    race(
        bench,
        &pmutrace("list"),
        &command("perf", "list"),
        "sched:sched_switch",
    )
}

pub fn skylake_sp(bench: &Bench) -> Result<()> {
    let sysfs = Sysfs::skylake_sp()?;
    let mut perf = command("env", &format!("PERF_CPUID={}", sysfs.cpuid));
    perf.arg(format!("SYSFS_PATH={}", sysfs.path().display()))
        .args(["perf", "list"]);
    race(bench, &sysfs.pmutrace("list"), &perf, "unc_m_cas_count.rd")
}

fn race(bench: &Bench, ours: &Command, perf: &Command, expected: &str) -> Result<()> {
    let run = |tool: &Command| {
        let (cost, output) = Cost::of(tool)?;
        ensure!(
            output.stdout.contains(expected),
            "{tool:?} did not list {expected}"
        );
        Ok(cost.figures())
    };
    let results = bench
        .race(15, &[("pmutrace", &|| run(ours)), (PERF, &|| run(perf))])?
        .print();
    results.ratio(WALL, "pmutrace", &[PERF], 0.5);
    results.ratio(CPU, "pmutrace", &[PERF], 0.5);
    Ok(())
}
