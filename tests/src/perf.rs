//! `perf stat` as an oracle.

use std::{fs, process::Command};

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

use crate::command;

pub struct PerfStat {
    counts: NamedTempFile,
}

impl PerfStat {
    pub fn new() -> Result<Self> {
        let counts = NamedTempFile::new()?;
        Ok(Self { counts })
    }

    /// `perf stat WORDS`, whose counts `total` gives once it has ended.
    pub fn command(&self, words: &str) -> Command {
        self.command_of("perf", words)
    }

    /// The same, with another build of perf.
    pub fn command_of(&self, perf: &str, words: &str) -> Command {
        // perf mounts tracefs and leaves it, which would change the machine under later tests.
        let mut perf = command("unshare", &format!("-m {perf} stat -x ; {words} -o"));
        perf.arg(self.counts.path());
        perf
    }

    /// An event's count, summed over cgroups where there are any, with clocks in nanoseconds.
    pub fn total(&self, event: &str) -> Result<u64> {
        let text = fs::read_to_string(&self.counts)?;
        let count = |line: &str| match line.split(';').collect::<Vec<_>>()[..] {
            [value, unit, name, ..] if name == event => {
                Some(value.parse::<f64>().ok()? * if unit == "msec" { 1e6 } else { 1.0 })
            }
            _ => None,
        };
        let sum = text.lines().filter_map(count).reduce(|a, b| a + b);
        Ok(sum.with_context(|| format!("perf did not count {event}:\n{text}"))? as u64)
    }
}
