//! A latency histogram for a system call that is made without a pause.

use pmutrace_tests::*;

use crate::{
    attached::bpftrace,
    hook::{ALONE, EMPTY, Hook, check_answer},
    race::Bench,
};

const CALLS: u64 = 400_000;
const UNIT: &str = "added to a call, ns";

pub fn run(bench: &Bench) -> Result<()> {
    let work = || workload(&format!("--cpu 1 --gate syscalls {CALLS}"));
    let hook = Hook {
        unit: UNIT,
        passes: 1,
        tracepoints: "sys_enter sys_exit",
        work: &work,
    };
    let ours = || {
        hook.under(
            |pid| json(&format!("-e cpu-clock --span syscall:getppid --pid {pid}")),
            |_, tool| {
                let calls = tool.report()?.rows.iter().filter_map(|row| row.calls).sum();
                check_answer("calls", calls, CALLS, 0.0)
            },
        )
    };
    let program = |pid| {
        bpftrace(&format!(
            "tracepoint:syscalls:sys_enter_getppid /pid == {pid}/ {{ @start[tid] = nsecs }}
             tracepoint:syscalls:sys_exit_getppid /@start[tid]/ {{
                 @ns = hist(nsecs - @start[tid]); delete(@start[tid])
             }}"
        ))
    };
    let peer = || {
        hook.under(program, |_, tool| {
            check_answer("calls", in_histogram(tool), CALLS, 0.5)
        })
    };
    let results = bench.race(
        11,
        &[
            (ALONE, &|| hook.alone()),
            (EMPTY, &|| hook.empty()),
            ("pmutrace", &ours),
            ("bpftrace", &peer),
        ],
    )?;
    let results = results.added_to(ALONE).print();
    results.above(UNIT, "pmutrace", EMPTY, None);
    results.ratio(UNIT, "pmutrace", &["bpftrace"], 0.5);
    Ok(())
}

/// The sum over lines such as `[256, 512)   199000 |@@@@|`.
fn in_histogram(output: &Output) -> u64 {
    let count = |line: &str| {
        line.split_once('|')?
            .0
            .split_whitespace()
            .last()?
            .parse::<u64>()
            .ok()
    };
    output.stdout.lines().filter_map(count).sum()
}
