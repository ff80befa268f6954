//! Counting two events for each cgroup, under a pipe ping-pong on one CPU.

use pmutrace_tests::*;

use crate::{
    hook::{ALONE, EMPTY, Hook, check_answer},
    race::{Bench, Results},
};

const ROUNDS: u64 = 50_000;
const UNIT: &str = "added to a switch, ns";
const EVENTS: &str = "-e cpu-clock,page-faults";
const PERF: &str = "perf stat --for-each-cgroup";

pub fn between(bench: &Bench) -> Result<()> {
    let results = race(bench, "right")?;
    results.above(UNIT, "pmutrace", EMPTY, None);
    results.ratio(UNIT, "pmutrace", &["bperf", PERF], 0.5);
    Ok(())
}

pub fn inside(bench: &Bench) -> Result<()> {
    race(bench, "left")?.above(UNIT, "pmutrace", EMPTY, Some(50.0));
    Ok(())
}

/// One process is in the cgroup `left`, and the other in `partner`.
fn race(bench: &Bench, partner: &str) -> Result<Results> {
    let parent = Cgroup::new("switch")?;
    let (left, right) = (parent.child("left")?, parent.child("right")?);
    let work = || {
        let mut work = left.workload(&format!("--cpu 1 --gate pingpong {ROUNDS} --partner-in"));
        work.arg(parent.dir.join(partner));
        work
    };
    let hook = Hook {
        unit: UNIT,
        passes: 2,
        tracepoints: "sched_switch",
        work: &work,
    };
    // Tools put the time of a switch itself on different sides, and here that is much of the whole.
    let check =
        |work: &Output, counted| check_answer("cpu-clock", counted, work.fact("cpu-clock")?, 50.0);
    let ours = || {
        hook.under(
            |_| json(&format!("{EVENTS} --by-cgroup --cgroup {}", parent.path)),
            |work, tool| check(work, tool.report()?.total("cpu-clock")),
        )
    };
    let peer = |perf: &str, flag: &str| {
        let stat = PerfStat::new()?;
        let cgroups = format!("{},{}", &left.path[1..], &right.path[1..]);
        hook.under(
            |_| {
                stat.command_of(
                    perf,
                    &format!("-a {EVENTS} {flag} --for-each-cgroup {cgroups}"),
                )
            },
            |work, _| check(work, stat.total("cpu-clock")?),
        )
    };
    let results = bench.race(
        21,
        &[
            (ALONE, &|| hook.alone()),
            (EMPTY, &|| hook.empty()),
            ("pmutrace", &ours),
            ("bperf", &|| peer("bperf", "--bpf-counters")),
            (PERF, &|| peer("perf", "")),
        ],
    )?;
    Ok(results.added_to(ALONE).print())
}
