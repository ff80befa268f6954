//! `--by-preemptor`.

use std::{fs, path::Path};

use pmutrace_tests::*;
use rustix::process::{Pid, setpriority_process};

pub fn tests() -> Vec<Test> {
    vec![
        e2e!(a_neighbour_that_is_not_measured_is_named, Root).everywhere(),
        e2e!(a_quota_is_not_blamed_on_a_neighbour, Guest),
        e2e!(a_v1_quota_is_not_blamed_on_a_neighbour, Root),
    ]
}

/// Spinners at a gate, with such priority that whatever else runs on the machine matters little.
fn spinners(cgroup: &Cgroup, cpu: u32, threads: u32) -> Result<Process> {
    let process = cgroup
        .workload(&format!("--cpu {cpu} --gate spin --threads {threads}"))
        .gated()?;
    setpriority_process(Pid::from_raw(process.pid().cast_signed()), -20)?;
    Ok(process)
}

fn delays_of(victim: &Cgroup) -> Result<Report> {
    json(&format!(
        "-e runqueue-wait --by-preemptor -d 600ms --cgroup {}",
        victim.path
    ))
    .report()
}

fn by(report: &Report, preemptor: &str) -> u64 {
    report.sum("runqueue-wait", |row| {
        row.preemptor.as_deref() == Some(preemptor)
    })
}

/// One neighbour has three times the threads of the other.
fn a_neighbour_that_is_not_measured_is_named() -> Result<()> {
    let [cart, loud, quiet, distant] = ["cart", "loud", "quiet", "distant"].map(Cgroup::new);
    let (cart, loud, quiet, distant) = (cart?, loud?, quiet?, distant?);
    let mut running = Vec::new();
    for (cgroup, cpu, threads) in [
        (&cart, 1, 1),
        (&loud, 1, 3),
        (&quiet, 1, 1),
        (&distant, 0, 1),
    ] {
        running.push(spinners(cgroup, cpu, threads)?);
    }
    running.iter_mut().try_for_each(Process::release)?;
    let report = delays_of(&cart)?;
    let (by_loud, by_quiet) = (by(&report, &loud.path), by(&report, &quiet.path));
    assert_share("the loud one", by_loud, by_loud + by_quiet, 75.0, 10.0);
    assert_eq!((by(&report, &distant.path), by(&report, "[quota]")), (0, 0));
    Ok(())
}

/// The cart may run a twentieth of the time. A neighbour on its CPU uses the rest, and is not to blame.
fn assert_quota_is_blamed(cart: &Cgroup, limit: impl FnOnce(u32) -> Result<()>) -> Result<()> {
    let neighbour = Cgroup::new("neighbour")?;
    let mut busy = spinners(&neighbour, 1, 1)?;
    let mut throttled = spinners(cart, 1, 1)?;
    limit(throttled.pid())?;
    busy.release()?;
    throttled.release()?;
    let report = delays_of(cart)?;
    assert_share(
        "the quota",
        by(&report, "[quota]"),
        report.duration_ns,
        90.0,
        25.0,
    );
    assert_share(
        "the neighbour",
        by(&report, &neighbour.path),
        report.duration_ns,
        0.0,
        25.0,
    );
    Ok(())
}

fn a_quota_is_not_blamed_on_a_neighbour() -> Result<()> {
    let controllers = Cgroup::mount().join("cgroup.subtree_control");
    fs::write(&controllers, "+cpu")?;
    let cart = Cgroup::new("cart")?;
    let outcome = assert_quota_is_blamed(&cart, |_| {
        Ok(fs::write(cart.dir.join("cpu.max"), "5000 100000")?)
    });
    fs::write(controllers, "-cpu")?;
    outcome
}

fn a_v1_quota_is_not_blamed_on_a_neighbour() -> Result<()> {
    let hierarchy = Path::new("/sys/fs/cgroup/cpu");
    if !hierarchy.join("cpu.cfs_quota_us").exists() {
        skip("needs a hybrid host with CPU quotas");
    }
    let limited = tempfile::Builder::new()
        .prefix("pmutrace-test-")
        .tempdir_in(hierarchy)?
        .keep();
    let outcome = assert_quota_is_blamed(&Cgroup::new("cart")?, |pid| {
        fs::write(limited.join("cpu.cfs_quota_us"), "5000")?;
        Ok(fs::write(limited.join("cgroup.procs"), pid.to_string())?)
    });
    fs::remove_dir(limited)?;
    outcome
}
