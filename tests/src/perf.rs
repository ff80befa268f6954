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
        // perf mounts tracefs and leaves it, which would change the machine under later tests.
        let mut perf = command("unshare", &format!("-m perf stat -x ; {words} -o"));
        perf.arg(self.counts.path());
        perf
    }

    /// An event's count, with clocks in nanoseconds.
    pub fn total(&self, event: &str) -> Result<u64> {
        let text = fs::read_to_string(&self.counts)?;
        let count = text
            .lines()
            .find_map(|line| match line.split(';').collect::<Vec<_>>()[..] {
                [value, unit, name, ..] if name == event => {
                    Some(value.parse::<f64>().ok()? * if unit == "msec" { 1e6 } else { 1.0 })
                }
                _ => None,
            });
        let count = count.with_context(|| format!("perf did not count {event}:\n{text}"))?;
        Ok(count as u64)
    }
}
