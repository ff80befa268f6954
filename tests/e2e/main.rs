//! The end-to-end tests: one module for each topic.

mod workloads;

fn main() -> std::process::ExitCode {
    #[rustfmt::skip]
    let topics = [
        workloads::tests(),
    ];
    pmutrace_tests::runner::main(topics.into_iter().flatten().collect())
}
