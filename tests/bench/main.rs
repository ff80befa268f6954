//! What pmutrace costs, beside its peers. `cargo xtask bench` installs those and runs this.

mod attached;
mod cost;
mod hook;
mod jobs;
mod perf_record;
mod race;
mod statistics;

use std::{process::ExitCode, time::Instant};

use clap::Parser;

#[derive(Parser)]
struct Cli {
    /// Only the jobs whose names contain one of these
    jobs: Vec<String>,
    /// Run this many times the usual rounds; more of them narrow the intervals
    #[arg(long, default_value_t = 1.0)]
    effort: f64,
}

/// Fails when a job cannot run or gets a wrong answer. A missed target is a result, not a failure.
fn main() -> ExitCode {
    let cli = Cli::parse();
    let wanted = |name: &str| match cli.jobs.is_empty() {
        true => !jobs::ON_REQUEST.contains(&name),
        false => cli.jobs.iter().any(|part| name.contains(part)),
    };
    let chosen: Vec<_> = jobs::ALL.iter().filter(|(name, _)| wanted(name)).collect();
    if chosen.is_empty() {
        let names: Vec<_> = jobs::ALL.iter().map(|(name, _)| *name).collect();
        eprintln!("no such job; there are: {}", names.join(", "));
        return ExitCode::FAILURE;
    }
    println!("Medians of interleaved rounds, with 95% intervals in brackets.");
    let mut status = ExitCode::SUCCESS;
    for (name, job) in chosen {
        println!("\n## {name}");
        let start = Instant::now();
        if let Err(error) = job(&race::Bench { effort: cli.effort }) {
            println!("FAILED: {error:#}");
            status = ExitCode::FAILURE;
        }
        println!("({:.0?})", start.elapsed());
    }
    status
}
