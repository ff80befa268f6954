//! The end-to-end tests: one module for each topic.

mod accounting;
mod encodings;
mod events;
mod incidents;
mod main_job;
mod safety;
mod serve;
mod stacks;
mod top;
mod views;
mod workloads;

fn main() -> std::process::ExitCode {
    #[rustfmt::skip]
    let topics = [
        accounting::tests(),
        incidents::tests(),
        stacks::tests(),
        serve::tests(),
        top::tests(),
        main_job::tests(),
        safety::tests(),
        encodings::tests(),
        views::tests(),
        events::tests(),
        workloads::tests(),
    ];
    pmutrace_tests::runner::main(topics.into_iter().flatten().collect())
}
