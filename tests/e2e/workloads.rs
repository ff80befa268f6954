//! The workloads do what they claim, by perf's count. Other tests take their claims as the answer.

use pmutrace_tests::*;

pub fn tests() -> Vec<Test> {
    vec![
        e2e!(faults_are_as_many_as_asked, Root, Program("perf")),
        e2e!(loops_are_as_long_as_claimed, Counters, Program("perf")),
        e2e!(a_gated_workload_waits_in_its_cgroup, Root),
    ]
}

fn faults_are_as_many_as_asked() -> Result<()> {
    let perf = PerfStat::new()?;
    perf.command("-e page-faults")
        .around(&workload("faults 50000"))
        .succeed()?;
    assert_within("faults", perf.total("page-faults")?, 50_000, 1.0);
    Ok(())
}

fn loops_are_as_long_as_claimed() -> Result<()> {
    let perf = PerfStat::new()?;
    let loops = workload("split instructions 200000000");
    perf.command("-e instructions:u").around(&loops).succeed()?;
    assert_within(
        "instructions",
        perf.total("instructions:u")?,
        200_000_000,
        0.5,
    );
    Ok(())
}

fn a_gated_workload_waits_in_its_cgroup() -> Result<()> {
    let cgroup = Cgroup::new("gate")?;
    let waiting = cgroup.workload("--gate faults 100").gated()?;
    let membership = std::fs::read_to_string(format!("/proc/{}/cgroup", waiting.pid()))?;
    assert_contains(&membership, &format!("0::{}\n", cgroup.path));
    assert!(waiting.finish()?.fact("page-faults")? >= 100);
    Ok(())
}
