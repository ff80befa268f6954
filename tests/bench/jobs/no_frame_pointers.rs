//! The tool's own cost from its launch to folded stacks, at 999 Hz, without frame pointers.

use pmutrace_tests::*;

use crate::{
    cost::{CPU, Cost, MEMORY},
    perf_record::{Folded, record},
    race::Bench,
};

const PERF: &str = "perf record (dwarf) + report";
/// Tells what the program cost, so that the tool is not charged for it.
const TELL_COST: &str = "
import os, resource
used = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
os.write(2, b'fact cpu-clock %d\\n' % sum(1e9 * (it.ru_utime + it.ru_stime) for it in used))
os._exit(0)";

pub fn python_briefly(bench: &Bench) -> Result<()> {
    race(bench, 6, &interpret(3), "_PyEval_EvalFrameDefault", 0.5)
}

/// One round takes a minute. `--effort 6` gives enough of them for an interval.
pub fn python_at_length(bench: &Bench) -> Result<()> {
    race(bench, 1, &interpret(30), "_PyEval_EvalFrameDefault", 0.2)
}

/// rustc and its LLVM are 350 MB, with some hundred thousand symbols.
pub fn large_binary(bench: &Bench) -> Result<()> {
    let folder = tempdir()?;
    let (source, object) = (folder.path().join("main.rs"), folder.path().join("main.o"));
    let sorts = (1..=15).map(|len| format!("black_box(vec![[0u8; {len}]]).sort();"));
    let sorts: String = sorts.collect();
    std::fs::write(
        &source,
        format!("use std::hint::black_box; fn main() {{ {sorts} }}"),
    )?;
    // Detached, or its peak memory would count as the tool's. Its pipe closes when it ends.
    let script = format!(
        "import subprocess
rustc = ['rustc', '-O', '--emit=obj', '-o', {object:?}, {source:?}]
subprocess.run(['setsid', '--fork', *rustc], stdout=subprocess.PIPE)"
    );
    race(bench, 6, &script, "llvm::", 0.5)
}

fn interpret(seconds: u32) -> String {
    format!(
        "import json, re, time
while time.process_time() < {seconds}:
    for i in range(1000):
        text = json.dumps({{'key': [i, str(i / 7)], 'words': 'a few words'.split()}})
        sorted(re.findall('[a-z]+', text)), json.loads(text)"
    )
}

/// At least a third of the stacks must have `frame` in them.
fn race(bench: &Bench, rounds: usize, script: &str, frame: &str, target: f64) -> Result<()> {
    let mut work = command("/usr/bin/python3", "-c");
    work.arg(format!("{script}{TELL_COST}"));
    let check = |with_frame: u64, all: u64| {
        ensure!(
            with_frame > all / 3,
            "only {with_frame} of {all} is in {frame}"
        );
        Ok(())
    };
    let ours = || {
        let (cost, output) = Cost::of(pmutrace("-e cpu-clock --format folded").around(&work))?;
        let weight = |text: &str| {
            let stacks = output.stdout.lines().filter(|stack| stack.contains(text));
            stacks
                .filter_map(|stack| stack.rsplit_once(' ')?.1.parse::<u64>().ok())
                .sum()
        };
        check(weight(frame), weight(""))?;
        Ok(cost.figures())
    };
    let perf = || {
        let folder = tempdir()?;
        let data = folder.path().join("perf.data");
        let (recording, _) = Cost::of(record(&data, "--call-graph dwarf").around(&work))?;
        let (reporting, folded) = Folded::report(&data)?;
        check(folded.samples(frame), folded.samples(""))?;
        Ok(recording.then(reporting).figures())
    };
    let results = bench
        .race(rounds, &[("pmutrace", &ours), (PERF, &perf)])?
        .print();
    results.ratio(CPU, "pmutrace", &[PERF], target);
    results.ratio(MEMORY, "pmutrace", &[PERF], target);
    Ok(())
}
