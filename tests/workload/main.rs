//! Programs whose costs are known beforehand: one file for each.
//!
//! A function that a test looks for in stacks is `#[inline(never)]`, and ends in `black_box(())`
//! so that its last call does not become a jump.

#![allow(
    unsafe_code,
    reason = "workloads fork, map memory and run exact instructions"
)]

mod alternate;
mod calls;
mod churn;
mod cost;
mod detours;
mod empty;
mod faults;
mod forks;
mod generated;
mod laps;
mod nobody;
mod pauses;
mod pingpong;
mod requests;
mod spin;
mod split;
mod stacks;
mod syscalls;
mod tenants;
mod threads;
mod tour;
mod waits;
mod watched;
mod work;

use std::{fs, io, path::PathBuf};

use anyhow::{Context, Result};
use clap::Parser;

type Workload = (&'static str, fn(&[String]) -> Result<()>);

const WORKLOADS: &[Workload] = &[
    ("alternate", |words| {
        alternate::run(Parser::parse_from(words))
    }),
    ("calls", |words| calls::run(Parser::parse_from(words))),
    ("churn", |words| churn::run(Parser::parse_from(words))),
    ("cost", |words| cost::run(Parser::parse_from(words))),
    ("empty", |words| empty::run(Parser::parse_from(words))),
    ("detours", |_| detours::run()),
    ("faults", |words| faults::run(Parser::parse_from(words))),
    ("forks", |words| forks::run(Parser::parse_from(words))),
    ("generated", |_| generated::run()),
    ("nobody", |words| nobody::run(Parser::parse_from(words))),
    ("pauses", |_| pauses::run()),
    ("pingpong", |words| pingpong::run(Parser::parse_from(words))),
    ("requests", |words| requests::run(Parser::parse_from(words))),
    ("spin", |words| spin::run(Parser::parse_from(words))),
    ("split", |words| split::run(Parser::parse_from(words))),
    ("stacks", |words| stacks::run(Parser::parse_from(words))),
    ("syscalls", |words| syscalls::run(Parser::parse_from(words))),
    ("tenants", |words| tenants::run(Parser::parse_from(words))),
    ("threads", |words| threads::run(Parser::parse_from(words))),
    ("tour", |words| tour::run(Parser::parse_from(words))),
    ("waits", |_| waits::run()),
    ("watched", |words| watched::run(Parser::parse_from(words))),
];

#[derive(Parser)]
struct Cli {
    /// First move into the cgroup with this folder
    #[arg(long)]
    cgroup: Option<PathBuf>,
    /// Stay on this CPU
    #[arg(long)]
    cpu: Option<usize>,
    /// Say "ready", then wait for a line or the end of standard input
    #[arg(long)]
    gate: bool,
    /// The workload and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    words: Vec<String>,
}

fn main() -> Result<()> {
    let cli = Cli::parse();
    let workload = WORKLOADS.iter().find(|(name, _)| *name == cli.words[0]);
    let (_, run) = workload.context("no such workload")?;
    if let Some(cpu) = cli.cpu {
        work::pin(cpu)?;
    }
    if let Some(cgroup) = cli.cgroup {
        fs::write(cgroup.join("cgroup.procs"), "0")?;
    }
    if cli.gate {
        eprintln!("ready");
        io::stdin().read_line(&mut String::new())?;
    }
    let before = work::usage();
    run(&cli.words)?;
    // What the kernel says that the workload itself cost, with its threads and finished children.
    let after = work::usage();
    work::fact("page-faults", after.faults - before.faults);
    work::fact("cpu-clock", after.cpu_ns - before.cpu_ns);
    Ok(())
}
