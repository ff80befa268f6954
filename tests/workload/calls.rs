//! Calls with a known cost, for spans. As much work again is done between them.

use std::{arch::asm, hint::black_box, panic, thread, time::Duration};

use anyhow::Result;

use crate::work::{self, Pages};

#[derive(clap::Parser)]
pub struct Args {
    kind: Kind,
    count: u64,
    /// Faults in each call, or instructions for `counted`
    amount: u64,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Kind {
    Plain,
    Counted,
    /// Sleeps and changes CPU halfway, beside threads that fault all the time
    Wandering,
    /// Five deep
    Recursive,
    /// Every fourth call panics, but not the last
    Panicking,
    /// The last call ends the process
    Endless,
    /// Between the USDT probes `workload:begin` and `workload:end`
    Marked,
}

pub fn run(
    Args {
        kind,
        count,
        amount,
    }: Args,
) -> Result<()> {
    let mut pages = Pages::new()?;
    panic::set_hook(Box::new(|_| {}));
    let cpus = thread::available_parallelism()?.get().min(2);
    if let Kind::Wandering = kind {
        (0..cpus).for_each(|cpu| drop(thread::spawn(move || neighbour(cpu))));
    }
    for number in 0..count {
        let pages = &mut pages;
        match kind {
            Kind::Plain => plain(pages, amount),
            Kind::Counted => counted(amount),
            Kind::Wandering => wandering(pages, amount, number as usize % cpus),
            Kind::Recursive => recursive(pages, amount / 5, 5),
            Kind::Panicking => {
                let fails = number % 4 == 0;
                let call = panic::AssertUnwindSafe(|| panicking(pages, amount, fails));
                assert_eq!(panic::catch_unwind(call).is_err(), fails);
            }
            Kind::Endless => endless(pages, amount, number + 1 == count),
            Kind::Marked => marked(pages, amount),
        }
        match kind {
            Kind::Counted => work::instructions(amount),
            _ => pages.fault(amount),
        }
    }
    Ok(())
}

fn neighbour(cpu: usize) -> Result<()> {
    work::pin(cpu)?;
    let mut pages = Pages::new()?;
    loop {
        pages.fault(100);
        thread::yield_now();
    }
}

#[inline(never)]
fn plain(pages: &mut Pages, faults: u64) {
    pages.fault(faults);
}

#[inline(never)]
fn counted(instructions: u64) {
    work::instructions(instructions);
}

#[inline(never)]
fn wandering(pages: &mut Pages, faults: u64, cpu: usize) {
    pages.fault(faults / 2);
    thread::sleep(Duration::from_millis(2));
    work::pin(cpu).expect("the CPU is online");
    pages.fault(faults / 2);
}

#[inline(never)]
fn recursive(pages: &mut Pages, faults: u64, depth: u32) {
    if depth > 1 {
        recursive(pages, faults, black_box(depth - 1));
    }
    pages.fault(faults);
}

#[inline(never)]
fn panicking(pages: &mut Pages, faults: u64, fails: bool) {
    pages.fault(faults);
    assert!(!fails);
}

#[inline(never)]
fn endless(pages: &mut Pages, faults: u64, last: bool) {
    pages.fault(faults);
    if last {
        std::process::exit(0);
    }
}

/// A `nop`, and the note that tells where it is.
macro_rules! usdt {
    ($name:literal) => {
        // SAFETY: the only instruction does nothing.
        unsafe {
            asm!(
                "2: nop",
                ".pushsection .note.stapsdt, \"\", \"note\"",
                ".balign 4",
                ".4byte 8, 4f - 3f, 3",
                ".asciz \"stapsdt\"",
                "3: .8byte 2b, 0, 0",
                concat!(".asciz \"workload\", \"", $name, "\", \"\""),
                "4: .balign 4",
                ".popsection",
            )
        }
    };
}

#[inline(never)]
fn marked(pages: &mut Pages, faults: u64) {
    usdt!("begin");
    pages.fault(faults);
    usdt!("end");
}
