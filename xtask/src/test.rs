//! `cargo xtask test`: every check and test, with all that they need installed first.

use anyhow::Result;
use clap::Parser;

use crate::{
    arch::Arch,
    build, install, licences,
    shell::{Shell, cargo},
    tools, vm,
};

#[derive(clap::Args)]
pub struct Args {
    /// Only these steps
    steps: Vec<Step>,
}

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
enum Step {
    /// Formatting, lints, licences, and whether generated files are stale
    Lint,
    Unit,
    /// The end-to-end tests, on this machine
    Host,
    /// The end-to-end tests, in every guest
    Guests,
    /// `cargo install` from git and from packaged crates; only when named
    Install,
}

/// Runs every step even when one fails, since a run is too long to repeat for each fault.
pub fn run(args: &Args) -> Result<()> {
    tools::debian_packages_in("tests/packages.txt")?;
    let usual = [Step::Lint, Step::Unit, Step::Host, Step::Guests].as_slice();
    let mut summary = String::new();
    let mut passed = true;
    for step in if args.steps.is_empty() {
        usual
    } else {
        &args.steps
    } {
        let start = std::time::Instant::now();
        let outcome = match step {
            Step::Lint => lint(),
            Step::Unit => unit(),
            Step::Install => install::check(),
            Step::Host => host(),
            Step::Guests => vm::run(&vm::Args::parse_from(["vm"])),
        };
        passed &= outcome.is_ok();
        let verdict = outcome.map_or_else(|error| format!("FAILED: {error:#}"), |()| "ok".into());
        summary += &format!("\n{step:?} ({:.0?}): {verdict}", start.elapsed());
    }
    eprintln!("{summary}");
    anyhow::ensure!(passed, "a step failed");
    Ok(())
}

fn lint() -> Result<()> {
    cargo("fmt --all --check").check()?;
    cargo("clippy --locked --workspace --all-targets --all-features -- -D warnings").check()?;
    crate::page::lint()?;
    licences::check()?;
    crate::ebpf::check()
}

/// Unoptimized: that builds sooner than an optimized copy of pmutrace alone, and checks for overflow.
fn unit() -> Result<()> {
    cargo("test --workspace --lib --test * --bin bench --bin xtask").check()
}

fn host() -> Result<()> {
    let folder = build::programs(Arch::host(), "release")?;
    tools::as_root("").arg(folder.join("e2e")).check()
}
