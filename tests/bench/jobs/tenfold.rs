//! Measuring at a usual size and at ten times it. Neither time nor memory may grow by more.

use pmutrace_tests::*;

use crate::{
    cost::{CPU, Cost, MEMORY},
    hook::check_answer,
    race::{Bench, Figures},
};

const GETPPID: &str = "syscalls:sys_enter_getppid";

pub fn threads(bench: &Bench) -> Result<()> {
    let work = |count| format!("threads {count}");
    let has_a_row_each = |report: &Report, count| check_rows(report, count + 1);
    race(
        bench,
        "-e cpu-clock,page-faults --by-task",
        1000,
        work,
        has_a_row_each,
    )?;
    race(
        bench,
        "-e off-cpu --by-task --by-stack",
        1000,
        work,
        |report, count| {
            let asleep = report.under("crowd_member", "off-cpu");
            check_answer("the naps", asleep, count * 1_000_000_000, 25.0)
        },
    )
}

pub fn forks(bench: &Bench) -> Result<()> {
    let work = |count| format!("forks {count} --faults 20");
    race(
        bench,
        "-e cpu-clock,page-faults --by-process",
        3000,
        work,
        |report, count| check_rows(report, count + 1),
    )?;
    race(
        bench,
        "-e page-faults --by-stack",
        3000,
        work,
        |report, count| {
            // A new process also faults on its code and stack.
            let faults = report.under("short_life", "page-faults");
            check_answer("the faults", faults, count * 25, 25.0)
        },
    )
}

pub fn stacks(bench: &Bench) -> Result<()> {
    let flags = format!("-e {GETPPID} --period 1 --unwind fp --by-function");
    let work = |count| format!("stacks {count} --rate 100000");
    race(bench, &flags, 100_000, work, |report, count| {
        check_answer("the calls", report.total(GETPPID), count, 0.0)?;
        ensure!(
            report.lost["samples"] < count / 20,
            "it lost {:?}",
            report.lost
        );
        Ok(())
    })
}

fn check_rows(report: &Report, count: u64) -> Result<()> {
    check_answer("the rows", report.rows.len() as u64, count, 0.0)
}

fn race(
    bench: &Bench,
    flags: &str,
    usual: u64,
    work: impl Fn(u64) -> String,
    check: impl Fn(&Report, u64) -> Result<()>,
) -> Result<()> {
    println!("pmutrace {flags} -- {}", work(usual));
    let run = |count| -> Result<Figures> {
        let (cost, output) = Cost::attached(flags, workload(&format!("--gate {}", work(count))))?;
        check(&output.report()?, count)?;
        Ok(vec![(CPU, cost.cpu_ms), (MEMORY, cost.memory_mb)])
    };
    let contenders = [
        ("usual", &(|| run(usual)) as _),
        ("tenfold", &(|| run(10 * usual)) as _),
    ];
    let results = bench.race(6, &contenders)?.print();
    for unit in [CPU, MEMORY] {
        results.ratio(unit, "tenfold", &["usual"], 10.0);
    }
    Ok(())
}
