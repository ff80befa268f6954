//! On a host in trouble pmutrace does no harm, and its totals are right or marked.

mod limits;
mod no_harm;
mod overload;
mod privilege;
mod verifier;

use pmutrace_tests::*;

const GETPPID: &str = "syscalls:sys_enter_getppid";

pub fn tests() -> Vec<Test> {
    let topics = [
        overload::tests(),
        limits::tests(),
        no_harm::tests(),
        privilege::tests(),
        verifier::tests(),
    ];
    topics.into_iter().flatten().collect()
}

/// Asserts that a run failed for the host's sake, and that its message has one of these fixes.
#[track_caller]
fn assert_refused(output: &Output, fixes: &[&str]) {
    let names_a_fix = fixes.iter().any(|fix| output.stderr.contains(fix));
    assert!(
        output.status == 1 && names_a_fix,
        "wanted one of {fixes:?}: {output:#?}"
    );
}

/// For a run of `workload faults 5000`.
fn assert_right(output: &Output) -> Result<()> {
    assert_within(
        "toucher",
        output.report()?.under("toucher", "page-faults"),
        5000,
        10.0,
    );
    Ok(())
}
