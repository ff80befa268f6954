//! Work split 70/20/10 between the functions `seventy`, `twenty` and `ten`.

use std::{hint::black_box, thread, time::Duration};

use anyhow::Result;

use crate::work::{self, Pages};

#[derive(clap::Parser)]
pub struct Args {
    unit: Unit,
    /// The whole, a multiple of 100 for each round
    amount: u64,
    #[arg(long, default_value_t = 4)]
    rounds: u64,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Unit {
    /// Milliseconds of CPU time
    Cpu,
    /// Page faults, in bursts with pauses between them
    Faults,
    Instructions,
}

pub fn run(args: Args) -> Result<()> {
    let mut pages = Pages::new()?;
    let whole = match args.unit {
        Unit::Cpu => args.amount * 1000,
        _ => args.amount,
    };
    let tenth = whole / args.rounds / 10;
    for _ in 0..args.rounds {
        seventy(args.unit, 7 * tenth, &mut pages);
        twenty(args.unit, 2 * tenth, &mut pages);
        ten(args.unit, tenth, &mut pages);
    }
    Ok(())
}

#[inline(always)]
fn spend(unit: Unit, amount: u64, pages: &mut Pages) {
    match unit {
        Unit::Cpu => work::burn(Duration::from_micros(amount)),
        Unit::Instructions => work::instructions(amount),
        Unit::Faults => {
            pages.fault(amount);
            thread::sleep(Duration::from_millis(20));
        }
    }
    black_box(());
}

#[inline(never)]
fn seventy(unit: Unit, amount: u64, pages: &mut Pages) {
    spend(unit, amount, pages);
}

#[inline(never)]
fn twenty(unit: Unit, amount: u64, pages: &mut Pages) {
    spend(unit, amount, pages);
}

#[inline(never)]
fn ten(unit: Unit, amount: u64, pages: &mut Pages) {
    spend(unit, amount, pages);
}
