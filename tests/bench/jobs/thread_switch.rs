//! Counting two events for a command whose two threads play ping-pong on one CPU.

use pmutrace_tests::*;

use crate::{
    hook::{ALONE, EMPTY, Hook, check_answer},
    race::Bench,
};

const ROUNDS: u64 = 50_000;
const UNIT: &str = "added to a switch, ns";
const EVENTS: &str = "-e cpu-clock,page-faults";
const BY_TASK: &str = "pmutrace --by-task";

pub fn run(bench: &Bench) -> Result<()> {
    let work = || workload(&format!("--cpu 1 --gate pingpong {ROUNDS}"));
    let hook = Hook {
        unit: UNIT,
        passes: 2,
        tracepoints: "sched_switch",
        work: &work,
    };
    // Tools put the time of a switch itself on different sides, and here that is much of the whole.
    let checked = |output: &Output, counted| {
        check_answer("cpu-clock", counted, output.fact("cpu-clock")?, 50.0)?;
        hook.figures(output)
    };
    let ours = |grouping: &str| {
        let output = json(&format!("{EVENTS} {grouping}"))
            .around(&work())
            .run()?;
        checked(&output, output.report()?.total("cpu-clock"))
    };
    let perf = || {
        let stat = PerfStat::new()?;
        let output = stat.command(EVENTS).around(&work()).succeed()?;
        checked(&output, stat.total("cpu-clock")?)
    };
    let results = bench.race(
        21,
        &[
            (ALONE, &|| hook.alone()),
            (EMPTY, &|| hook.empty()),
            ("pmutrace", &|| ours("")),
            (BY_TASK, &|| ours("--by-task")),
            ("perf stat", &perf),
        ],
    )?;
    let results = results.added_to(ALONE).print();
    results.above(UNIT, "pmutrace", EMPTY, None);
    results.ratio(UNIT, "pmutrace", &["perf stat"], 0.5);
    results.ratio(UNIT, BY_TASK, &["perf stat"], 1.0);
    Ok(())
}
