//! Time asleep for each stack, for two threads that play ping-pong on one CPU.

use pmutrace_tests::*;

use crate::{
    attached::{bpftrace, bpftrace_sum},
    hook::{ALONE, EMPTY, Hook},
    race::Bench,
};

const ROUNDS: u64 = 50_000;
const UNIT: &str = "added to a switch, ns";

pub fn run(bench: &Bench) -> Result<()> {
    let work = || workload(&format!("--cpu 1 --gate pingpong {ROUNDS}"));
    let hook = Hook {
        unit: UNIT,
        passes: 2,
        tracepoints: "sched_switch",
        work: &work,
    };
    // One thread always waits, but tools differ on whether waiting for the CPU counts.
    let check = |work: &Output, waited_ns: u64| {
        ensure!(
            waited_ns > work.fact("wall")? / 20,
            "it saw only {waited_ns} ns off the CPU"
        );
        Ok(())
    };
    let ours = || {
        hook.under(
            |pid| json(&format!("-e off-cpu --by-stack --pid {pid}")),
            |work, tool| {
                let report = tool.report()?;
                check(
                    work,
                    report.under("ping", "off-cpu") + report.under("pong", "off-cpu"),
                )
            },
        )
    };
    let program = |pid| {
        bpftrace(&format!(
            "tracepoint:sched:sched_switch /pid == {pid}/ {{
                 @since[tid] = nsecs; @kernel[tid] = kstack; @user[tid] = ustack
             }}
             tracepoint:sched:sched_switch /@since[args->next_pid]/ {{
                 $next = args->next_pid;
                 @ns[@kernel[$next], @user[$next]] = sum(nsecs - @since[$next]);
                 delete(@since[$next])
             }}"
        ))
    };
    let offcputime = || {
        hook.under(
            |pid| command("offcputime", &format!("--pid {pid}")),
            |work, tool| {
                let microseconds = tool
                    .stdout
                    .lines()
                    .filter_map(|line| line.trim().parse::<u64>().ok());
                check(work, 1000 * microseconds.sum::<u64>())
            },
        )
    };
    let results = bench.race(
        11,
        &[
            (ALONE, &|| hook.alone()),
            (EMPTY, &|| hook.empty()),
            ("pmutrace", &ours),
            ("offcputime", &offcputime),
            ("bpftrace", &|| {
                hook.under(program, |work, tool| check(work, bpftrace_sum(tool, "@ns")))
            }),
        ],
    )?;
    let results = results.added_to(ALONE).print();
    results.above(UNIT, "pmutrace", EMPTY, None);
    results.ratio(UNIT, "pmutrace", &["offcputime", "bpftrace"], 0.5);
    Ok(())
}
