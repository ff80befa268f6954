//! `getppid` calls: three quarters from `often`, and a quarter from `seldom`.

use std::hint::black_box;

use anyhow::Result;

use crate::{laps::Laps, work};

#[derive(clap::Parser)]
pub struct Args {
    /// A multiple of 4
    calls: u64,
    /// Extra frames above the callers
    #[arg(long, default_value_t = 1)]
    depth: u32,
    /// Put 200 KiB on the stack first
    #[arg(long)]
    large: bool,
}

pub fn run(args: Args) -> Result<()> {
    let mut laps = Laps::start(args.calls, 5000);
    let mut calls = || {
        often(args.calls / 4 * 3, &mut laps);
        seldom(args.calls / 4, &mut laps);
    };
    match args.large {
        true => below_large_frame(&mut calls),
        false => work::descend(args.depth, &mut calls),
    }
    laps.finish();
    Ok(())
}

#[inline(never)]
fn below_large_frame(leaf: &mut dyn FnMut()) {
    let mut frame = [1u8; 200 << 10];
    black_box(&mut frame);
    leaf();
    black_box(&mut frame);
}

/// With a frame of its own, so that a walk of frame pointers finds its caller.
#[inline(never)]
fn ask_parent(laps: &mut Laps) {
    black_box(rustix::process::getppid());
    laps.turn();
}

#[inline(never)]
fn often(calls: u64, laps: &mut Laps) {
    (0..calls).for_each(|_| ask_parent(laps));
    black_box(());
}

#[inline(never)]
fn seldom(calls: u64, laps: &mut Laps) {
    (0..calls).for_each(|_| ask_parent(laps));
    black_box(());
}
