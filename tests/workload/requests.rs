//! A server of which a few requests wait long for a lock, beside workers that have nothing to do.

use std::{
    hint::black_box,
    sync::{Mutex, mpsc},
    thread,
    time::{Duration, Instant},
};

use anyhow::Result;

use crate::work::{self, Pages};

static INVENTORY: Mutex<()> = Mutex::new(());

#[derive(clap::Parser)]
pub struct Args {
    count: u64,
    /// One request in this many finds the lock held
    #[arg(long, default_value_t = 111)]
    slow_every: u64,
    #[arg(long, default_value_t = 30)]
    hold_ms: u64,
    /// The requests that took longer are told as `slow-calls`, and their time as `slow-wall`
    #[arg(long, default_value_t = 10)]
    slow_ms: u64,
}

pub fn run(args: Args) -> Result<()> {
    for _ in 0..4 {
        thread::Builder::new()
            .name("worker".into())
            .spawn(wait_for_work)?;
    }
    let (ask, asked) = mpsc::channel();
    let (tell, told) = mpsc::channel();
    let hold = Duration::from_millis(args.hold_ms);
    thread::Builder::new()
        .name("reloader".into())
        .spawn(move || {
            for () in asked {
                let _held = INVENTORY.lock();
                tell.send(()).expect("the server runs");
                thread::sleep(hold);
            }
        })?;

    let mut pages = Pages::new()?;
    let (mut slow_calls, mut slow_wall) = (0, Duration::ZERO);
    for number in 1..=args.count {
        if number % args.slow_every == 0 {
            ask.send(())?;
            told.recv()?;
        }
        let start = Instant::now();
        handle_request(&mut pages);
        let wall = start.elapsed();
        if wall > Duration::from_millis(args.slow_ms) {
            slow_calls += 1;
            slow_wall += wall;
        }
    }
    work::fact("slow-calls", slow_calls);
    work::fact("slow-wall", slow_wall.as_nanos() as u64);
    Ok(())
}

#[inline(never)]
fn wait_for_work() {
    loop {
        thread::sleep(Duration::from_millis(20));
    }
}

#[inline(never)]
#[unsafe(no_mangle)]
fn handle_request(pages: &mut Pages) {
    pages.fault(4);
    query_backend();
    lock_inventory();
    black_box(());
}

#[inline(never)]
fn query_backend() {
    thread::sleep(Duration::from_micros(200));
    black_box(());
}

#[inline(never)]
fn lock_inventory() {
    drop(black_box(INVENTORY.lock()));
}
