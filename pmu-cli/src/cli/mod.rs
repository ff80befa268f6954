//! The command line: one file for each command, and the flags that they share.

mod command;
mod diff;
mod doctor;
mod explain;
mod list;
mod machine_flags;
mod measure;
pub mod measure_flags;
mod options_file;
mod recording_flags;
mod report;
mod serve;
mod status;
pub mod time;
mod top;
pub mod view_flags;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

/// Shows which cgroup, task and call stack causes a perf event.
#[derive(Parser)]
#[command(name = "pmutrace", version, args_conflicts_with_subcommands = true)]
pub struct Cli {
    #[command(subcommand)]
    subcommand: Option<Command>,
    #[command(flatten)]
    measure: measure::Flags,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Show a view of recordings, on any machine and without root
    Report(report::Args),
    /// Show what changed between two recordings
    Diff(diff::Args),
    /// Watch cgroups, processes, functions and stacks live
    Top(Box<top::TopFlags>),
    /// Stay on: metrics for Prometheus, profiles over HTTP, and a flight recorder
    Serve(Box<serve::ServeFlags>),
    /// List the events and metrics of this machine, or of another
    List(list::ListFlags),
    /// Show where an event or metric comes from, and its encoding or formula
    Explain(explain::ExplainFlags),
    /// Show what works on this host, and the fix for what does not
    Doctor(doctor::DoctorFlags),
}

pub fn run() -> Result<ExitCode> {
    let cli = Cli::parse();
    match cli.subcommand {
        Some(command) => match command {
            Command::Report(args) => report::run(args),
            Command::Diff(args) => diff::run(args),
            Command::Top(flags) => top::run(*flags),
            Command::Serve(flags) => serve::run(*flags),
            Command::List(flags) => list::run(&flags),
            Command::Explain(flags) => explain::run(&flags),
            Command::Doctor(flags) => doctor::run(&flags),
        },
        None => measure::run(&cli.measure),
    }
}
