//! However a call is left, the program is unharmed and the call is counted as what it was.

use std::{env, fs, path::PathBuf};

use pmutrace_tests::*;

use super::{calls, per_call, span_of};

pub fn tests() -> Vec<Test> {
    vec![
        e2e!(recursion_is_one_call, Root),
        e2e!(rust_panics, Root).everywhere(),
        e2e!(a_call_that_never_ends, Root),
        e2e!(longjmp_and_tail_calls, Root),
        e2e!(cpp_exceptions, Root),
        e2e!(goroutines, Root),
        e2e!(a_function_in_doubt_is_refused, Root),
    ]
}

/// A program from `tests/programs/spans`. One that is on `PATH` already, as in a guest, is used as it is.
fn program(file: &str, compiler: &str) -> Result<PathBuf> {
    let name = file.split('.').next().unwrap_or(file);
    if let Some(built) = on_path(name) {
        return Ok(built);
    }
    let (compiler, flags) = compiler.split_once(' ').context("no flags")?;
    if on_path(compiler).is_none() {
        skip(&format!("needs {compiler}"));
    }
    let built = env::temp_dir().join(name);
    let source = repository().join("tests/programs/spans").join(file);
    command(compiler, flags)
        .arg("-o")
        .arg(&built)
        .arg(source)
        .succeed()?;
    Ok(built)
}

/// The program checks its own results, and `report` that it succeeded.
fn spans_in(program: &PathBuf, function: &str) -> Result<Report> {
    let words = format!(
        "--span uprobe:{}:{function} -e page-faults",
        program.display()
    );
    json(&words).around(&command(program, function)).report()
}

/// The calls that ended and did not, and the faults of most.
fn outcome(report: &Report) -> (u64, u64, u64) {
    let row = report.row(|_| true);
    (
        calls(row).0,
        calls(row).1,
        per_call(row, "page-faults", "p50"),
    )
}

fn rust(kind: &str) -> Result<Report> {
    let span = span_of(&format!("workload::calls::{kind}"));
    json(&format!("{span} -e page-faults"))
        .around(&workload(&format!("calls {kind} 40 10")))
        .report()
}

fn recursion_is_one_call() -> Result<()> {
    assert_eq!(outcome(&rust("recursive")?), (40, 0, 10));
    Ok(())
}

fn rust_panics() -> Result<()> {
    let report = rust("panicking")?;
    assert_eq!(outcome(&report), (30, 10, 10));
    assert_within("faults", report.total("page-faults"), 300, 1.0);
    Ok(())
}

fn a_call_that_never_ends() -> Result<()> {
    assert_eq!(outcome(&rust("endless")?), (39, 1, 10));

    // This one is still going on when the measurement ends.
    let mut target = workload("--gate spin").gated()?;
    let words = format!(
        "{} -e cpu-clock --pid {}",
        span_of("workload::spin::spinner"),
        target.pid()
    );
    let measuring = json(&words).measuring()?;
    let user_ticks = |pid: u32| -> Result<u64> {
        let stat = fs::read_to_string(format!("/proc/{pid}/stat"))?;
        Ok(stat.split(' ').nth(13).context("no time")?.parse()?)
    };
    let before = user_ticks(target.pid())?;
    target.release()?;
    wait_until("the call", || Ok(user_ticks(target.pid())? > before + 3))?;
    assert_eq!(
        calls(measuring.interrupt()?.report()?.row(|_| true)),
        (0, 1)
    );
    assert!(target.is_running()?);
    Ok(())
}

fn longjmp_and_tail_calls() -> Result<()> {
    let program = program("leaving.c", "cc -O2 -Wall -Wextra -Werror")?;
    for (function, expected) in [
        ("jumps", (75, 25, 10)),
        ("tail", (100, 0, 10)),
        ("ping", (100, 0, 10)),
        ("through_pointer", (100, 0, 10)),
        ("empty", (100, 0, 0)),
    ] {
        let report = spans_in(&program, function)?;
        assert_eq!(outcome(&report), expected, "{function}");
        report.assert_nothing_lost();
    }
    let report = spans_in(&program, "into_library")?;
    assert_eq!(outcome(&report), (100, 0, 10));
    assert!(per_call(report.row(|_| true), "wall", "min") >= 1_000_000);

    // The sleep cannot be seen here, and the report must say so.
    let report = spans_in(&program, "callback")?;
    assert_eq!(outcome(&report), (100, 0, 0));
    assert_eq!(report.lost.values().sum::<u64>(), 100, "{:?}", report.lost);
    Ok(())
}

fn cpp_exceptions() -> Result<()> {
    let program = program("throwing.cpp", "c++ -O2 -Wall -Wextra -Werror")?;
    assert_eq!(outcome(&spans_in(&program, "shop::checkout")?), (75, 25, 0));
    assert_eq!(outcome(&spans_in(&program, "shop::pay")?), (50, 50, 0));
    Ok(())
}

/// Stripped, so that names come from Go's own table.
fn goroutines() -> Result<()> {
    let program = program("goroutines.go", "go build -ldflags=-s")?;
    let report = spans_in(&program, "main.handle")?;
    let row = report.row(|_| true);
    assert_eq!(calls(row), (200, 0));
    assert!(per_call(row, "wall", "min") >= 2_000_000, "{row:?}");
    assert_eq!(outcome(&spans_in(&program, "main.risky")?), (75, 25, 0));
    Ok(())
}

fn a_function_in_doubt_is_refused() -> Result<()> {
    let program = program("sizeless.s", "cc -Wa,--noexecstack")?;
    let words = format!("--span uprobe:{}:main -e cpu-clock", program.display());
    let output = pmutrace(&words).around(&command(&program, "")).run()?;
    assert_contains(&output.expect_status(2)?.stderr, "size");
    Ok(())
}
