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
mod print;
mod recording_flags;
mod report;
mod serve;
mod status;
pub mod time;
mod top;
mod values;
pub mod view_flags;

use std::{env, process::ExitCode};

use anyhow::Result;
use clap::{
    CommandFactory, Parser,
    error::{ContextKind, ContextValue, ErrorKind},
};

const EXAMPLES: &str = "\
Examples:
  sudo pmutrace -e page-faults --by-stack -- make
  sudo pmutrace -p 4711 --by-function -d 10
  sudo pmutrace -e cycles,instructions --by-cgroup
  sudo pmutrace -d 30 -o run.pb.gz -o run.html";

/// Shows which cgroup, task and call stack causes a perf event.
///
/// It measures the command after `--`, a --pid or a --cgroup. With none of them it measures the
/// whole machine, until Ctrl-C or the end of --duration.
#[derive(Parser)]
#[command(name = "pmutrace", version, args_conflicts_with_subcommands = true)]
#[command(subcommand_value_name = "SUBCOMMAND", after_help = EXAMPLES)]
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
    let cli = Cli::try_parse().unwrap_or_else(|error| with_our_tip(error).exit());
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

/// clap offers `--` for a misspelt flag, and not for a command, which is what it is for here.
fn with_our_tip(mut error: clap::Error) -> clap::Error {
    if error.kind() != ErrorKind::UnknownArgument {
        return error;
    }
    error.remove(ContextKind::Suggested);
    let word = (error.get(ContextKind::InvalidArg)).map_or(String::new(), ToString::to_string);
    let (cli, first) = (Cli::command(), env::args_os().nth(1).unwrap_or_default());
    if !word.starts_with('-') && cli.find_subcommand(&first).is_none() {
        let mut tips =
            vec!["a command to measure goes after '--': pmutrace [OPTIONS] -- COMMAND".into()];
        if first == *word {
            let names = Vec::from_iter(cli.get_subcommands().map(clap::Command::get_name));
            tips.push(format!("pmutrace's own are {}", names.join(", ")).into());
        }
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(tips));
    }
    error
}
