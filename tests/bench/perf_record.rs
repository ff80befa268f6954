//! `perf record` and then `perf report`, with the settings that cost them least.

use std::{path::Path, process::Command};

use pmutrace_tests::{Result, command};

use crate::cost::Cost;

/// It leaves out build ids and BPF events, which stacks reported on the spot do not need.
pub fn record(data: &Path, words: &str) -> Command {
    let thrifty = "--quiet --no-buildid --no-buildid-cache --no-bpf-event";
    let mut perf = command(
        "perf",
        &format!("record {thrifty} -e cpu-clock -F 999 {words} -o"),
    );
    perf.arg(data);
    perf
}

/// Lines of `samples frame;frame;frame`.
pub struct Folded(String);

impl Folded {
    pub fn report(data: &Path) -> Result<(Cost, Self)> {
        let folded = "--call-graph folded,0,caller,count --sort comm --no-children --no-inline";
        let (cost, output) =
            Cost::of(command("perf", &format!("report --stdio {folded} -i")).arg(data))?;
        Ok((cost, Self(output.stdout)))
    }

    /// The samples of the stacks that contain this text.
    pub fn samples(&self, text: &str) -> u64 {
        let stacks = self.0.lines().filter_map(|line| line.split_once(' '));
        let matching = stacks.filter(|(_, stack)| stack.contains(text));
        matching
            .filter_map(|(samples, _)| samples.parse::<u64>().ok())
            .sum()
    }
}
