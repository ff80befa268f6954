//! `faulting` and `computing` take turns of 100 µs, and only the first faults.

use std::{
    hint::black_box,
    time::{Duration, Instant},
};

use anyhow::Result;

use crate::work::{self, Pages};

const TURN: Duration = Duration::from_micros(100);

#[derive(clap::Parser)]
pub struct Args {
    turns: u32,
}

pub fn run(args: Args) -> Result<()> {
    let mut pages = Pages::new()?;
    for _ in 0..args.turns {
        faulting(&mut pages);
        computing();
    }
    Ok(())
}

#[inline(never)]
fn faulting(pages: &mut Pages) {
    let start = Instant::now();
    pages.fault(10);
    work::spin_for(TURN.saturating_sub(start.elapsed()));
    black_box(());
}

#[inline(never)]
fn computing() {
    work::spin_for(TURN);
    black_box(());
}
