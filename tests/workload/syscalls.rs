//! `getppid` calls: three quarters from `often`, and a quarter from `seldom`.

use std::{hint::black_box, time::Instant};

use anyhow::Result;

use crate::work;

#[derive(clap::Parser)]
pub struct Args {
    /// A multiple of 4
    calls: u64,
    /// Extra frames above the callers
    #[arg(long, default_value_t = 1)]
    depth: u32,
}

pub fn run(args: Args) -> Result<()> {
    let start = Instant::now();
    work::descend(args.depth, &mut || {
        often(args.calls / 4 * 3);
        seldom(args.calls / 4);
    });
    work::fact("wall", start.elapsed().as_nanos() as u64);
    Ok(())
}

/// With a frame of its own, so that a walk of frame pointers finds its caller.
#[inline(never)]
fn ask_parent() {
    black_box(rustix::process::getppid());
}

#[inline(never)]
fn often(calls: u64) {
    (0..calls).for_each(|_| ask_parent());
    black_box(());
}

#[inline(never)]
fn seldom(calls: u64) {
    (0..calls).for_each(|_| ask_parent());
    black_box(());
}
