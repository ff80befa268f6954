//! An exact number of page faults in `toucher`, for each thread.

use std::{hint::black_box, thread};

use anyhow::Result;

use crate::work::Pages;

#[derive(clap::Parser)]
pub struct Args {
    count: u64,
    /// Threads beside the main one are named `toucher-N`, from 1
    #[arg(long, default_value_t = 1)]
    threads: u32,
}

pub fn run(args: Args) -> Result<()> {
    thread::scope(|scope| {
        for number in 1..args.threads {
            let named = thread::Builder::new().name(format!("toucher-{number}"));
            named.spawn_scoped(scope, || toucher(args.count))?;
        }
        toucher(args.count);
        Ok(())
    })
}

#[inline(never)]
fn toucher(count: u64) {
    Pages::new().expect("memory").fault(count);
    black_box(());
}
