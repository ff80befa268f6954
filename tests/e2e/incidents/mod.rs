//! Why a thread waits, who delays it, and what one call costs.

mod leaving;
mod neighbours;
mod spans;
mod waits;

use pmutrace_tests::*;

pub fn tests() -> Vec<Test> {
    let topics = [
        waits::tests(),
        neighbours::tests(),
        spans::tests(),
        leaving::tests(),
    ];
    topics.into_iter().flatten().collect()
}

/// For a result that other load on the machine can spoil, by stalling pmutrace between its readings or
/// by crowding a CPU. A fault in pmutrace fails every try.
fn in_one_of_four_tries(test: fn() -> Result<()>) -> Result<()> {
    match (1..4).any(|_| matches!(std::panic::catch_unwind(test), Ok(Ok(())))) {
        true => Ok(()),
        false => test(),
    }
}

/// One of `min`, `mean`, `p50`, `p90`, `p99` and `max`, for an event or `wall`.
#[track_caller]
fn per_call(row: &Row, event: &str, statistic: &str) -> u64 {
    let value = row.other["per_call"][event][statistic].as_f64();
    value.expect("the row has calls").round() as u64
}

/// The calls that ended, and those that did not.
#[track_caller]
fn calls(row: &Row) -> (u64, u64) {
    let unfinished = row.other["unfinished"].as_u64();
    row.calls.zip(unfinished).expect("the row is a span's")
}

/// The span of one of the workload's functions.
fn span_of(function: &str) -> String {
    format!("--span uprobe:{}:{function}", workload_path().display())
}
