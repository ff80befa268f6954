//! The main job: which stacks cause an event, with totals that agree with `perf stat`.

mod errors;
mod hardware;
mod printing;
mod shares;
mod targets;
mod totals;

use pmutrace_tests::*;

pub fn tests() -> Vec<Test> {
    let topics = [
        totals::tests(),
        shares::tests(),
        targets::tests(),
        printing::tests(),
        errors::tests(),
        hardware::tests(),
    ];
    topics.into_iter().flatten().collect()
}

/// Asserts the answer for `workload split`.
#[track_caller]
fn assert_split(report: &Report, event: &str) {
    for (function, percent) in [("seventy", 70.0), ("twenty", 20.0), ("ten", 10.0)] {
        let what = format!("{event} in {function}");
        assert_share(
            &what,
            report.under(function, event),
            report.total(event),
            percent,
            3.0,
        );
    }
}
