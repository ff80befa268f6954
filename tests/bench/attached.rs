//! Times a workload while a tool is attached to it, leaving out the tool's start and end.

use std::{fs, process::Command, thread, time::Duration};

use pmutrace_tests::{
    Context, Output, Process, Result, Run, Signal, command, ensure, pmutrace_path, wait_until,
};

/// Starts a tool, and waits until it has attached and gone quiet. Peers do not say when they have.
pub fn attach(mut tool: Command) -> Result<Process> {
    // pmutrace goes quiet once before it is ready, after timing a span's probes.
    let mut tool = match tool.get_program() == pmutrace_path() {
        true => tool.measuring()?,
        false => tool.start()?,
    };
    let folder = format!("/proc/{}", tool.pid());
    wait_until("the tool to attach", || {
        ensure!(tool.is_running()?, "the tool ended:\n{}", tool.stderr()?);
        let before = busy_ns(&folder)?;
        thread::sleep(Duration::from_millis(60));
        Ok(busy_ns(&folder)?.saturating_sub(before) < 3_000_000 && holds_an_event(&folder)?)
    })?;
    Ok(tool)
}

/// Ends a tool as Ctrl-C would. perf then ends by that signal.
pub fn detach(tool: Process) -> Result<Output> {
    let output = tool.interrupt()?;
    match output.status == -Signal::INT.as_raw() {
        true => Ok(output),
        false => output.success(),
    }
}

/// Runs a `--gate` workload under the tool that `tool` gives for its pid. Returns both outputs.
pub fn run_under(mut work: Command, tool: impl FnOnce(u32) -> Command) -> Result<(Output, Output)> {
    let work = work.gated()?;
    let tool = attach(tool(work.pid()))?;
    Ok((work.finish()?.success()?, detach(tool)?))
}

pub fn bpftrace(program: &str) -> Command {
    let mut bpftrace = command("bpftrace", "-q -e");
    bpftrace.arg(program);
    bpftrace
}

/// The sum of the values that bpftrace printed for a map with keys.
pub fn bpftrace_sum(output: &Output, map: &str) -> u64 {
    let value = |entry: &str| {
        entry
            .split_once("]: ")?
            .1
            .lines()
            .next()?
            .parse::<u64>()
            .ok()
    };
    output
        .stdout
        .split(&format!("{map}["))
        .skip(1)
        .filter_map(value)
        .sum()
}

/// The time that its threads have run or waited to run.
fn busy_ns(process: &str) -> Result<u64> {
    let mut sum = 0;
    for task in fs::read_dir(format!("{process}/task"))? {
        let times = fs::read_to_string(task?.path().join("schedstat")).unwrap_or_default();
        for time in times.split(' ').take(2).filter(|time| !time.is_empty()) {
            sum += time.parse::<u64>().context("schedstat")?;
        }
    }
    Ok(sum)
}

fn holds_an_event(process: &str) -> Result<bool> {
    let descriptors = fs::read_dir(format!("{process}/fd"))?.flatten();
    let mut targets = descriptors.filter_map(|descriptor| fs::read_link(descriptor.path()).ok());
    Ok(targets.any(|target| {
        let target = target.to_string_lossy();
        target.contains("perf_event") || target.contains("link") && target.contains("bpf")
    }))
}
