//! A process in every cgroup below one, each of which works a little once a second.

use std::{fs, hint::black_box, path::PathBuf, thread, time::Duration};

use anyhow::Result;

use crate::work::{self, Pages};

const SECOND: Duration = Duration::from_secs(1);

#[derive(clap::Parser)]
pub struct Args {
    /// The parent's folder
    parent: PathBuf,
    seconds: u32,
    /// CPU time for each, in microseconds a second
    #[arg(long, default_value_t = 100)]
    busy: u64,
}

pub fn run(args: Args) -> Result<()> {
    let entries = fs::read_dir(&args.parent)?.flatten().map(|it| it.path());
    let folders: Vec<PathBuf> = entries.filter(|path| path.is_dir()).collect();
    // On a busy machine a thousand of them would otherwise crowd out everything else.
    rustix::process::nice(19)?;
    let mut children = Vec::new();
    for (number, folder) in (0..).zip(&folders) {
        children.push(work::fork(|| {
            fs::write(folder.join("cgroup.procs"), "0")?;
            thread::sleep(SECOND * number / folders.len() as u32);
            tenant(args.seconds, Duration::from_micros(args.busy), number % 30)
        })?);
    }
    eprintln!("ready");
    children.into_iter().try_for_each(work::wait)
}

#[inline(never)]
fn tenant(seconds: u32, busy: Duration, depth: u32) -> Result<()> {
    let mut pages = Pages::new()?;
    for _ in 0..seconds {
        pages.fault(1);
        work::descend(depth, &mut || work::burn(busy));
        thread::sleep(SECOND);
    }
    black_box(Ok(()))
}
