//! Many distinct stacks, with one `getppid` call each. Stack N spells N in frames `zero` and `one`.

use std::{hint::black_box, thread, time::Duration};

use anyhow::Result;

#[derive(clap::Parser)]
pub struct Args {
    count: u32,
    /// How often each stack is visited
    #[arg(long, default_value_t = 1)]
    rounds: u32,
    /// At most this many calls a second
    #[arg(long)]
    rate: Option<u32>,
}

pub fn run(args: Args) -> Result<()> {
    let bits = args.count.next_power_of_two().ilog2();
    for _ in 0..args.rounds {
        for number in 0..args.count {
            spell(number, bits);
            if let Some(rate) = args.rate.filter(|_| number % 100 == 99) {
                thread::sleep(Duration::from_secs(100) / rate);
            }
        }
    }
    Ok(())
}

/// The highest bit is the outermost frame.
#[inline(never)]
fn spell(number: u32, bits: u32) {
    match bits.checked_sub(1) {
        None => _ = black_box(rustix::process::getppid()),
        Some(rest) if number >> rest & 1 == 0 => zero(number, rest),
        Some(rest) => one(number, rest),
    }
    black_box(());
}

#[inline(never)]
fn zero(number: u32, bits: u32) {
    spell(number, bits);
    black_box(());
}

#[inline(never)]
fn one(number: u32, bits: u32) {
    spell(number, bits);
    black_box(());
}
