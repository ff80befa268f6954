//! The command line: one file for each command, and the flags that they share.

pub mod measure_flags;
pub mod time;
pub mod view_flags;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

/// Shows which cgroup, task and call stack causes a perf event.
#[derive(Parser)]
#[command(name = "pmutrace", version, args_conflicts_with_subcommands = true)]
pub struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {}

pub fn run() -> Result<ExitCode> {
    match Cli::parse().command {
        Some(command) => match command {},
        None => anyhow::bail!("this build cannot measure"),
    }
}
