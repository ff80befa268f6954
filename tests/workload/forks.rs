//! A storm of short-lived processes, each with a known number of faults in `short_life`.

use std::{collections::VecDeque, hint::black_box};

use anyhow::Result;

use crate::work::{self, Pages};

#[derive(clap::Parser)]
pub struct Args {
    count: u32,
    #[arg(long, default_value_t = 20)]
    faults: u64,
    /// How many are alive at a time
    #[arg(long, default_value_t = 8)]
    at_once: usize,
}

pub fn run(args: Args) -> Result<()> {
    let mut alive = VecDeque::new();
    for _ in 0..args.count {
        if alive.len() == args.at_once {
            alive.pop_front().map_or(Ok(()), work::wait)?;
        }
        alive.push_back(work::fork(|| short_life(args.faults))?);
    }
    alive.into_iter().try_for_each(work::wait)
}

#[inline(never)]
fn short_life(faults: u64) -> Result<()> {
    Pages::new()?.fault(faults);
    black_box(Ok(()))
}
