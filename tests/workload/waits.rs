//! Threads that wait in known ways, until standard input ends.

use std::{
    fs::File,
    hint::black_box,
    io::{self, Read},
    thread,
    time::Duration,
};

use anyhow::Result;

use crate::work;

/// `sleeper` never wakes, `napper` works and sleeps by turns, and two `spinner`s never sleep.
pub fn run() -> Result<()> {
    let threads: [(&str, fn()); 4] = [
        ("sleeper", sleep_through),
        ("napper", work_and_nap),
        ("spinner", spin),
        ("spinner", spin),
    ];
    for (name, life) in threads {
        thread::Builder::new().name(name.into()).spawn(life)?;
    }
    for task in std::fs::read_dir("/proc/self/task")? {
        let stat = task?.path().join("stat");
        // Every thread has its name, and the sleeper is asleep, before anybody measures.
        loop {
            let mut text = String::new();
            File::open(&stat)?.read_to_string(&mut text)?;
            let is_main = text.starts_with(&format!("{} ", std::process::id()));
            if is_main
                || ["(sleeper) S", "(napper)", "(spinner)"]
                    .iter()
                    .any(|state| text.contains(state))
            {
                break;
            }
            thread::sleep(Duration::from_millis(1));
        }
    }
    eprintln!("ready");
    io::stdin().read_line(&mut String::new())?;
    Ok(())
}

#[inline(never)]
fn sleep_through() {
    thread::sleep(Duration::from_secs(600));
    black_box(());
}

fn work_and_nap() {
    loop {
        work::burn(Duration::from_millis(1));
        nap();
    }
}

#[inline(never)]
fn nap() {
    thread::sleep(Duration::from_millis(5));
    black_box(());
}

fn spin() {
    work::burn(Duration::from_secs(120));
}
