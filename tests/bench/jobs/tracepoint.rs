//! Stacks for a tracepoint that is hit without a pause, 20 frames deep.

use pmutrace_tests::*;

use crate::{
    attached::{bpftrace, bpftrace_sum},
    hook::{ALONE, EMPTY, Hook, check_answer},
    race::Bench,
};

const CALLS: u64 = 400_000;
const UNIT: &str = "added to a hit, ns";
const EVENT: &str = "syscalls:sys_enter_getppid";
const EVERY_HIT: &str = "pmutrace --period 1 --unwind fp";

pub fn run(bench: &Bench) -> Result<()> {
    // The workload's own functions and the runtime's start make up the other frames.
    let work = || workload(&format!("--cpu 1 --gate syscalls {CALLS} --depth 10"));
    let hook = Hook {
        unit: UNIT,
        passes: 1,
        tracepoints: "sys_enter",
        work: &work,
    };
    let ours = |flags: &str, percent| {
        hook.under(
            |pid| json(&format!("-e {EVENT} --by-stack --pid {pid} {flags}")),
            |_, tool| {
                let report = tool.report()?;
                check_answer("the total", report.total(EVENT), CALLS, 0.0)?;
                check_answer(
                    "often",
                    report.under("often", EVENT),
                    CALLS / 4 * 3,
                    percent,
                )
            },
        )
    };
    let peer = || {
        hook.under(
            |pid| {
                bpftrace(&format!(
                    "tracepoint:{EVENT} /pid == {pid}/ {{ @[ustack] = count() }}"
                ))
            },
            |_, tool| check_answer("the total", bpftrace_sum(tool, "@"), CALLS, 0.5),
        )
    };
    let results = bench.race(
        11,
        &[
            (ALONE, &|| hook.alone()),
            (EMPTY, &|| hook.empty()),
            ("pmutrace", &|| ours("", 33.0)),
            (EVERY_HIT, &|| ours("--period 1 --unwind fp", 0.0)),
            ("bpftrace", &peer),
        ],
    )?;
    let results = results.added_to(ALONE).print();
    results.above(UNIT, "pmutrace", EMPTY, None);
    results.ratio(UNIT, "pmutrace", &["bpftrace"], 0.1);
    results.ratio(UNIT, EVERY_HIT, &["bpftrace"], 0.25);
    Ok(())
}

/// What one stack costs without frame pointers, which with its rate gives its share of a CPU.
pub fn by_stack_size(bench: &Bench) -> Result<()> {
    const CALLS: u64 = 20_000;
    let run = |shape: &str, flags: &str| {
        let work = || workload(&format!("--cpu 1 --gate syscalls {CALLS} {shape}"));
        let hook = Hook {
            unit: UNIT,
            passes: 1,
            tracepoints: "sys_enter",
            work: &work,
        };
        hook.under(
            |pid| json(&format!("-e {EVENT} --pid {pid} {flags}")),
            |_, tool| check_answer("the total", tool.report()?.total(EVENT), CALLS, 0.0),
        )
    };
    let results = bench.race(
        6,
        &[
            ("no stack (the whole cost)", &|| run("", "")),
            ("a stack of 2 KiB", &|| run("", "--by-stack --period 1")),
            ("a stack of 200 KiB", &|| {
                run("--large", "--by-stack --period 1")
            }),
        ],
    )?;
    results.added_to("no stack (the whole cost)").print();
    Ok(())
}
