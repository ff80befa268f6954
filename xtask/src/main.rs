//! The project's chores: `cargo xtask --help`.

mod shell;
mod tools;

use anyhow::Result;
use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Install the tools that build the eBPF programs
    Tools,
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Tools => tools::rust_src().and_then(|()| tools::bpf_linker()),
    }
}
