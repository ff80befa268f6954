//! The end-to-end tests: one module for each topic.

mod accounting;
mod incidents;
mod stacks;
mod workloads;

fn main() -> std::process::ExitCode {
    #[rustfmt::skip]
    let topics = [
        accounting::tests(),
        incidents::tests(),
        stacks::tests(),
        workloads::tests(),
    ];
    pmutrace_tests::runner::main(topics.into_iter().flatten().collect())
}
