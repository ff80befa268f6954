//! Many threads, all alive at once, each of which faults and sleeps by turns.

use std::{sync::Barrier, thread, time::Duration};

use anyhow::Result;

use crate::work::Pages;

#[derive(clap::Parser)]
pub struct Args {
    count: usize,
    /// For each thread, with a nap after each
    #[arg(long, default_value_t = 5)]
    faults: u64,
}

pub fn run(args: Args) -> Result<()> {
    let all_started = Barrier::new(args.count);
    thread::scope(|scope| {
        for _ in 0..args.count {
            let builder = thread::Builder::new().stack_size(64 << 10);
            builder.spawn_scoped(scope, || {
                all_started.wait();
                crowd_member(args.faults)
            })?;
        }
        Ok(())
    })
}

#[inline(never)]
fn crowd_member(faults: u64) -> Result<()> {
    let mut pages = Pages::new()?;
    for _ in 0..faults {
        pages.fault(1);
        thread::sleep(Duration::from_millis(200));
    }
    Ok(())
}
