//! How long a sample of `cpu-clock` holds its thread up. At 999 Hz there is one in each millisecond.

use pmutrace_tests::*;

use crate::{
    hook::{ALONE, EMPTY, Hook, check_answer},
    perf_record::{Folded, record},
    race::Bench,
};

const UNIT: &str = "added to a sample, ns";
const PERF: &str = "perf record --call-graph dwarf";

pub fn run(bench: &Bench) -> Result<()> {
    let folder = tempdir()?;
    let data = folder.path().join("perf.data");
    let hook = Hook {
        unit: UNIT,
        passes: 1,
        tracepoints: "",
        work: &|| workload("--cpu 1 --gate pauses"),
    };
    let empty = || {
        let timer = |pid| workload(&format!("empty --overflow {pid}"));
        hook.under(timer, |_, _| Ok(()))
    };
    let ours = || {
        hook.under(
            |pid| json(&format!("-e cpu-clock --by-stack --pid {pid}")),
            |_, tool| {
                let watched = tool.report()?.under("watcher", "cpu-clock");
                check_answer("the time", watched, 1_000_000_000, 10.0)
            },
        )
    };
    let perf = || {
        hook.under(
            |pid| record(&data, &format!("--call-graph dwarf --pid {pid}")),
            |_, _| {
                check_answer(
                    "the samples",
                    Folded::report(&data)?.1.samples("watcher"),
                    999,
                    10.0,
                )
            },
        )
    };
    let results = bench.race(
        8,
        &[
            (ALONE, &|| hook.alone()),
            (EMPTY, &empty),
            ("pmutrace", &ours),
            (PERF, &perf),
        ],
    )?;
    let results = results.added_to(ALONE).print();
    results.above(UNIT, "pmutrace", EMPTY, None);
    results.ratio(UNIT, EMPTY, &[PERF], 0.5);
    results.ratio(UNIT, "pmutrace", &[PERF], 0.5);
    Ok(())
}
