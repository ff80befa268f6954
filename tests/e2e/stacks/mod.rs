//! Stacks are whole and rightly named.

mod debuginfod;
mod names;
mod real_programs;
mod right_file;
mod runtimes;
mod support;
mod untrusted;
mod unwinding;

pub fn tests() -> Vec<pmutrace_tests::Test> {
    let topics = [
        unwinding::tests(),
        names::tests(),
        debuginfod::tests(),
        right_file::tests(),
        untrusted::tests(),
        runtimes::tests(),
        real_programs::tests(),
    ];
    topics.into_iter().flatten().collect()
}
