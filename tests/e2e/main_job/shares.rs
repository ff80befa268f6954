//! Stacks get their true share of the total.

use pmutrace_tests::*;

use super::assert_split;

const GETPPID: &str = "syscalls:sys_enter_getppid";

pub fn tests() -> Vec<Test> {
    vec![
        e2e!(cpu_time_splits_70_20_10, Root),
        e2e!(a_clock_of_one_mode_gives_no_stack_the_others_time, Root),
        e2e!(bursts_of_faults_split_70_20_10, Root),
        e2e!(faults_stay_with_the_function_that_faults, Root),
        e2e!(
            period_1_is_exact_and_hides_nothing_from_perf,
            Root,
            Program("perf")
        )
        .on_every_kernel(),
        e2e!(stacks_join_user_and_kernel_frames, Root).everywhere(),
        e2e!(functions_have_own_and_inclusive_values, Root),
    ]
}

fn cpu_time_splits_70_20_10() -> Result<()> {
    let report = json("-e cpu-clock --by-stack")
        .around(&workload("split cpu 2000"))
        .report()?;
    assert_split(&report, "cpu-clock");
    report.assert_nothing_lost();
    Ok(())
}

fn a_clock_of_one_mode_gives_no_stack_the_others_time() -> Result<()> {
    let mut work = command("sh", "-c");
    work.arg("$0 spin 1000; $0 faults 20000")
        .arg(workload_path());
    let report = json("-e cpu-clock,cpu-clock:k --by-stack")
        .around(&work)
        .report()?;
    let in_kernel = |row: &Row| row.stack.last().is_some_and(|it| it.ends_with("_[k]"));
    let (total, expected) = (
        report.total("cpu-clock:k"),
        report.sum("cpu-clock", in_kernel),
    );
    let percent = 100.0 * expected as f64 / total as f64;
    let kernel = report.sum("cpu-clock:k", in_kernel);
    assert_share("the kernel", kernel, total, percent, 5.0);
    Ok(())
}

fn bursts_of_faults_split_70_20_10() -> Result<()> {
    let work = workload("split faults 400000 --rounds 10");
    let report = json("-e page-faults --by-stack").around(&work).report()?;
    assert_split(&report, "page-faults");
    report.assert_nothing_lost();
    Ok(())
}

fn faults_stay_with_the_function_that_faults() -> Result<()> {
    let work = workload("alternate 5000");
    let report = json("-e cpu-clock,page-faults --by-stack")
        .around(&work)
        .report()?;
    let faults = report.under("faulting", "page-faults");
    assert_share("faults", faults, report.total("page-faults"), 100.0, 5.0);
    assert_eq!(report.under("computing", "page-faults"), 0);
    assert!(report.under("computing", "cpu-clock") > report.total("cpu-clock") / 4);
    Ok(())
}

fn period_1_is_exact_and_hides_nothing_from_perf() -> Result<()> {
    let stat = PerfStat::new()?;
    let mut perf = stat.command(&format!("-e {GETPPID}"));
    perf.around(&workload("syscalls 4000"));
    let report = json(&format!("-e {GETPPID} --period 1 --by-stack"))
        .around(&perf)
        .report()?;
    assert_eq!(report.under("often", GETPPID), 3000);
    assert_eq!(report.under("seldom", GETPPID), 1000);
    assert_eq!(stat.total(GETPPID)?, 4000);
    report.assert_nothing_lost();
    Ok(())
}

/// The process has ended by the time of the report.
fn stacks_join_user_and_kernel_frames() -> Result<()> {
    let report = json("-e cpu-clock --by-stack")
        .around(&workload("faults 60000"))
        .report()?;
    let faulting = report
        .rows
        .iter()
        .filter(|row| row.has_frame("handle_mm_fault_[k]"));
    let row =
        faulting.max_by_key(|row| row.value("cpu-clock") * u64::from(row.has_frame("toucher")));
    let stack = &row
        .context("no stack is in the kernel's fault handler")?
        .stack;
    let place = |name: &str| stack.iter().position(|frame| frame == name);
    let order = [
        "workload::main",
        "workload::faults::toucher",
        "handle_mm_fault_[k]",
    ]
    .map(place);
    assert!(order[0].is_some() && order.is_sorted(), "{stack:#?}");
    assert!(
        stack.is_sorted_by_key(|frame| frame.ends_with("_[k]")),
        "{stack:#?}"
    );
    Ok(())
}

fn functions_have_own_and_inclusive_values() -> Result<()> {
    let work = workload("syscalls 400 --depth 5");
    let flags = format!("-e {GETPPID} --period 1 --by-function --user-stacks");
    let report = json(&flags).around(&work).report()?;
    for (function, inclusive) in [
        ("syscalls::often", 300),
        ("work::descend", 400),
        ("main", 400),
    ] {
        let row = report.row(|row| row.function == Some(format!("workload::{function}")));
        assert_eq!(
            (row.value(GETPPID), row.inclusive[GETPPID]),
            (0, Some(inclusive)),
            "{function}"
        );
    }
    Ok(())
}
