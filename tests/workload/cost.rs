//! Runs a tool and tells what it cost. A small parent, since a child's peak memory starts at its parent's.

use std::{
    fs,
    process::{self, Command},
    time::Instant,
};

use anyhow::Result;
use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    process::{Pid, PidfdFlags, pidfd_open},
};

use crate::work;

const POLL: Timespec = Timespec {
    tv_sec: 0,
    tv_nsec: 10_000_000,
};

#[derive(clap::Parser)]
pub struct Args {
    #[arg(last = true, required = true)]
    command: Vec<String>,
}

pub fn run(args: Args) -> Result<()> {
    let start = Instant::now();
    let mut tool = Command::new(&args.command[0])
        .args(&args.command[1..])
        .spawn()?;
    let ended = pidfd_open(Pid::from_child(&tool), PidfdFlags::empty())?;
    let (mut kernel_bytes, mut descriptors) = (0, 0);
    while poll(&mut [PollFd::new(&ended, PollFlags::IN)], Some(&POLL))? == 0 {
        let (count, bpf_bytes) = open_files(tool.id());
        descriptors = descriptors.max(count);
        kernel_bytes = kernel_bytes.max((bpf_bytes + buffers_beyond_rss(tool.id())).max(0));
    }
    let status = tool.wait()?;
    let used = work::rusage(libc::RUSAGE_CHILDREN);
    work::fact("cost-wall", start.elapsed().as_nanos() as u64);
    work::fact("cost-cpu", work::cpu_ns(&used));
    work::fact("cost-memory", (used.ru_maxrss * 1024 + kernel_bytes) as u64);
    work::fact("cost-descriptors", descriptors);
    // The usual facts would be mistaken for those of a workload that the tool launched.
    process::exit(status.code().unwrap_or(1))
}

/// How many descriptors it has, and the bytes of the BPF maps and programs behind them.
fn open_files(pid: u32) -> (u64, i64) {
    let mut count = 0;
    let mut objects = std::collections::HashMap::new();
    for entry in fs::read_dir(format!("/proc/{pid}/fdinfo"))
        .into_iter()
        .flatten()
        .flatten()
    {
        let info = fs::read_to_string(entry.path()).unwrap_or_default();
        count += 1;
        if let Some(bytes) = field(&info, "memlock:") {
            objects.insert((field(&info, "map_id:"), field(&info, "prog_id:")), bytes);
        }
    }
    (count, objects.values().sum())
}

/// The size of its perf buffers, less what its resident size already has of those and of BPF maps.
fn buffers_beyond_rss(pid: u32) -> i64 {
    let mappings = fs::read_to_string(format!("/proc/{pid}/smaps")).unwrap_or_default();
    let kilobytes = mappings.split("anon_inode:").skip(1).map(|mapping| {
        let [size, resident] = ["Size:", "Rss:"].map(|name| field(mapping, name).unwrap_or(0));
        match mapping.lines().next() {
            Some("[perf_event]") => size - resident,
            Some("bpf-map") => -resident,
            _ => 0,
        }
    });
    1024 * kilobytes.sum::<i64>()
}

fn field(text: &str, name: &str) -> Option<i64> {
    let value = text.lines().find_map(|line| line.strip_prefix(name))?;
    value.split_whitespace().next()?.parse().ok()
}
