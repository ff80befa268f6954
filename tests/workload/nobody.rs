//! Becomes the user nobody, with only some capabilities, and executes a command.

use std::{os::unix::process::CommandExt, process::Command};

use anyhow::{Context, Result};
use rustix::{
    process::{Gid, Uid},
    thread::{self, CapabilitySet, CapabilitySets},
};

const NOBODY: u32 = 65534;

#[derive(clap::Parser)]
pub struct Args {
    /// Such as BPF or SYS_PTRACE
    capabilities: Vec<String>,
    #[arg(last = true, required = true)]
    command: Vec<String>,
}

pub fn run(args: Args) -> Result<()> {
    let named = args
        .capabilities
        .iter()
        .map(|name| CapabilitySet::from_name(name));
    let kept: CapabilitySet = named.collect::<Option<_>>().context("no such capability")?;
    thread::set_keep_capabilities(true)?;
    thread::set_thread_groups(&[])?;
    thread::set_thread_gid(Gid::from_raw(NOBODY))?;
    thread::set_thread_uid(Uid::from_raw(NOBODY))?;
    thread::set_capabilities(
        None,
        CapabilitySets {
            effective: kept,
            permitted: kept,
            inheritable: kept,
        },
    )?;
    for capability in kept {
        thread::configure_capability_in_ambient_set(capability, true)?;
    }
    Err(Command::new(&args.command[0])
        .args(&args.command[1..])
        .exec()
        .into())
}
