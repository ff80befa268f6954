//! Visits every cgroup below one, and causes a known number of faults in each.

use std::{fs, path::PathBuf, thread, time::Duration};

use anyhow::Result;

use crate::work::Pages;

#[derive(clap::Parser)]
pub struct Args {
    /// The parent's folder
    parent: PathBuf,
    #[arg(long, default_value_t = 10)]
    faults: u64,
    /// Milliseconds to stay alive afterwards
    #[arg(long, default_value_t = 0)]
    pause: u64,
}

pub fn run(args: Args) -> Result<()> {
    let mut pages = Pages::new()?;
    for entry in fs::read_dir(&args.parent)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            fs::write(entry.path().join("cgroup.procs"), "0")?;
            pages.fault(args.faults);
        }
    }
    thread::sleep(Duration::from_millis(args.pause));
    Ok(())
}
