//! Threads that never sleep.

use std::{hint::black_box, thread, time::Duration};

use anyhow::Result;

use crate::work;

#[derive(clap::Parser)]
pub struct Args {
    /// CPU time for each thread. The default outlasts any test, and ends should nobody kill it.
    #[arg(default_value_t = 120_000)]
    milliseconds: u64,
    #[arg(long, default_value_t = 1)]
    threads: u32,
}

pub fn run(args: Args) -> Result<()> {
    let time = Duration::from_millis(args.milliseconds);
    thread::scope(|scope| {
        for _ in 1..args.threads {
            scope.spawn(|| spinner(time));
        }
        spinner(time);
    });
    Ok(())
}

#[inline(never)]
fn spinner(time: Duration) {
    work::burn(time);
    black_box(());
}
