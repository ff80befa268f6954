//! The largest programs that flags can ask for stay well inside each kernel's limits.

use pmutrace_tests::*;

use super::GETPPID;

/// A quarter of the verifier's limit.
const MOST_STEPS: u64 = 250_000;
const WAITS: &str = "off-cpu,runqueue-wait";

pub fn tests() -> Vec<Test> {
    vec![
        e2e!(accepts_every_feature_at_once, Root).on_every_kernel(),
        e2e!(accepts_them_with_hardware_counters, Counters),
    ]
}

fn accepts_every_feature_at_once() -> Result<()> {
    load_with("{cpu-clock,page-faults},context-switches")
}

fn accepts_them_with_hardware_counters() -> Result<()> {
    load_with("{cycles,instructions},cpu-clock")
}

fn load_with(counters: &str) -> Result<()> {
    let cgroup = Cgroup::new("verifier")?;
    let spans = format!(
        "--span syscall:getppid --span uprobe:{}:workload::syscalls::often \
         --span sched:sched_waking..sched:sched_wakeup --slower-than 1ns",
        workload_path().display()
    );
    for more in ["--by-preemptor", &spans] {
        let flags = format!(
            "-e {counters},{WAITS},{GETPPID} --by-stack --by-task --by-cgroup --cgroup {} {more}",
            cgroup.path
        );
        let mut measure = json(&flags);
        let measure = measure.around(&cgroup.workload("syscalls 40"));
        let output = measure.env("PMUTRACE_LOG", "info").run()?;
        assert!(output.report()?.total(GETPPID) >= 40);
        let steps = output.stderr.lines().filter_map(|line| {
            let count = line.strip_suffix(" steps of the verifier")?;
            count.rsplit(' ').next()?.parse::<u64>().ok()
        });
        let most = steps.max().context("no program was loaded")?;
        assert!(most < MOST_STEPS, "{}", output.stderr);
    }
    Ok(())
}
