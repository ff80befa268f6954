//! `--by-preemptor`.

use std::{fs, path::Path};

use pmutrace_tests::*;

use super::in_one_of_four_tries;

pub fn tests() -> Vec<Test> {
    vec![
        e2e!(a_neighbour_that_is_not_measured_is_named, Root).on_every_kernel(),
        e2e!(a_quota_is_not_blamed_on_a_neighbour, Guest),
        e2e!(a_v1_quota_is_not_blamed_on_a_neighbour, Root),
    ]
}

fn measure(cart: &Cgroup) -> Result<Process> {
    json(&format!(
        "-e runqueue-wait --by-preemptor --cgroup {}",
        cart.path
    ))
    .measuring()
}

/// Lets the neighbours loose, and measures until the victim has done its work.
fn delays(measuring: Process, victim: Process, mut neighbours: Vec<Process>) -> Result<Report> {
    neighbours.iter_mut().try_for_each(Process::release)?;
    victim.finish()?;
    drop(neighbours);
    measuring.interrupt()?.report()
}

fn by(report: &Report, preemptor: &str) -> u64 {
    report.sum("runqueue-wait", |row| {
        row.preemptor.as_deref() == Some(preemptor)
    })
}

/// One neighbour has three times the threads of the other.
fn a_neighbour_that_is_not_measured_is_named() -> Result<()> {
    in_one_of_four_tries(compare_neighbours)
}

fn compare_neighbours() -> Result<()> {
    let [cart, loud, quiet, distant] = ["cart", "loud", "quiet", "distant"].map(Cgroup::new);
    let (cart, loud, quiet, distant) = (cart?, loud?, quiet?, distant?);
    let neighbours =
        [(&loud, 1, 3), (&quiet, 1, 1), (&distant, 0, 1)].map(|(cgroup, cpu, threads)| {
            let words = format!("--cpu {cpu} --gate spin --threads {threads}");
            cgroup.workload(&words).gated()
        });
    let victim = cart.workload("--cpu 1 --gate spin 120").gated()?;
    let report = delays(
        measure(&cart)?,
        victim,
        neighbours.into_iter().collect::<Result<_>>()?,
    )?;
    let (by_loud, by_quiet) = (by(&report, &loud.path), by(&report, &quiet.path));
    assert_share("the loud one", by_loud, by_loud + by_quiet, 75.0, 10.0);
    assert_eq!((by(&report, &distant.path), by(&report, "[quota]")), (0, 0));
    Ok(())
}

fn throttled_ns(controller: &Path) -> Result<u64> {
    let statistics = fs::read_to_string(controller.join("cpu.stat"))?;
    let value = |name| {
        let mut lines = statistics.lines();
        lines.find_map(|line| line.strip_prefix(name)?.parse::<u64>().ok())
    };
    let throttled = value("throttled_time ").or(value("throttled_usec ").map(|time| time * 1000));
    throttled.context("no throttled time")
}

/// The cart has a quota in `controller`, and a neighbour on its CPU uses the time that it may not.
fn assert_quota_is_blamed(cart: &Cgroup, controller: &Path) -> Result<()> {
    let neighbour = Cgroup::new("neighbour")?;
    let busy = neighbour.workload("--cpu 1 --gate spin").gated()?;
    let victim = cart.workload("--cpu 1 --gate spin 30").gated()?;
    fs::write(controller.join("cgroup.procs"), victim.pid().to_string())?;
    let measuring = measure(cart)?;
    let before = throttled_ns(controller)?;
    let report = delays(measuring, victim, vec![busy])?;
    // The last spell may go on after the victim has ended.
    let (blamed, throttled) = (by(&report, "[quota]"), throttled_ns(controller)? - before);
    assert!(
        blamed > 0 && blamed.abs_diff(throttled) < throttled / 10 + 20_000_000,
        "{blamed} ns are blamed on the quota, of {throttled}"
    );
    assert!(by(&report, &neighbour.path) > 0);
    Ok(())
}

fn a_quota_is_not_blamed_on_a_neighbour() -> Result<()> {
    let controllers = Cgroup::mount().join("cgroup.subtree_control");
    fs::write(&controllers, "+cpu")?;
    let cart = Cgroup::new("cart")?;
    fs::write(cart.dir.join("cpu.max"), "1000 20000")?;
    let outcome = assert_quota_is_blamed(&cart, &cart.dir);
    fs::write(controllers, "-cpu")?;
    outcome
}

fn a_v1_quota_is_not_blamed_on_a_neighbour() -> Result<()> {
    let hierarchy = Path::new("/sys/fs/cgroup/cpu");
    if !hierarchy.join("cpu.cfs_quota_us").exists() {
        skip("needs a hybrid host with CPU quotas");
    }
    let cart = Cgroup::new("cart")?;
    let limited = hierarchy.join(&cart.path[1..]);
    fs::create_dir(&limited)?;
    fs::write(limited.join("cpu.cfs_period_us"), "20000")?;
    fs::write(limited.join("cpu.cfs_quota_us"), "1000")?;
    let outcome = std::panic::catch_unwind(|| assert_quota_is_blamed(&cart, &limited));
    fs::remove_dir(limited)?;
    outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
