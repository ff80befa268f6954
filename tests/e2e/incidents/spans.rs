//! What `--span` counts.

use pmutrace_tests::*;

use super::{calls, per_call, span_of};

pub fn tests() -> Vec<Test> {
    vec![
        e2e!(only_what_happens_inside_calls_is_counted, Root),
        e2e!(a_call_is_followed_through_sleep_and_across_cpus, Root).on_every_kernel(),
        e2e!(each_syscall_has_a_row, Root).everywhere(),
        e2e!(a_pair_of_tracepoints_or_usdt_probes, Root),
        e2e!(slow_calls_show_where_they_waited, Root),
        e2e!(the_probes_cost_is_reported, Root),
        e2e!(a_known_function_has_its_length, Counters),
    ]
}

fn measure(function: &str, events: &str, words: &str) -> Result<Report> {
    let span = span_of(&format!("workload::calls::{function}"));
    json(&format!("{span} {events}"))
        .around(&workload(&format!("calls {words}")))
        .report()
}

fn only_what_happens_inside_calls_is_counted() -> Result<()> {
    let report = measure("plain", "-e page-faults --by-process", "plain 500 12")?;
    let row = report.row(|_| true);
    assert_eq!(
        (calls(row), row.comm.as_deref()),
        ((500, 0), Some("workload"))
    );
    for statistic in ["min", "mean", "p50", "p90", "p99"] {
        assert_eq!(per_call(row, "page-faults", statistic), 12, "{statistic}");
    }
    assert_within("the total", report.total("page-faults"), 6000, 0.5);
    let walls =
        ["min", "p50", "p90", "p99", "max"].map(|statistic| per_call(row, "wall", statistic));
    assert!(walls[0] > 0 && walls.is_sorted(), "{walls:?}");
    report.assert_nothing_lost();
    Ok(())
}

fn a_call_is_followed_through_sleep_and_across_cpus() -> Result<()> {
    let report = measure(
        "wandering",
        "-e page-faults,cpu-clock,off-cpu,runqueue-wait",
        "wandering 20 10",
    )?;
    let row = report.row(|_| true);
    assert_eq!(calls(row), (20, 0));
    assert_eq!(
        ["min", "p90"].map(|statistic| per_call(row, "page-faults", statistic)),
        [10, 10]
    );
    assert!(per_call(row, "off-cpu", "p50") >= 1_500_000, "{row:?}");
    let parts = ["cpu-clock", "off-cpu", "runqueue-wait"].map(|event| per_call(row, event, "mean"));
    assert_within(
        "the parts of a call",
        parts.iter().sum(),
        per_call(row, "wall", "mean"),
        2.0,
    );
    Ok(())
}

fn each_syscall_has_a_row() -> Result<()> {
    let report = json("--span syscall:* -e cpu-clock")
        .around(&workload("syscalls 2000"))
        .report()?;
    let row = |name: &str| report.row(|row| row.span.as_deref() == Some(name));
    assert_eq!(calls(row("syscall:getppid")), (2000, 0));
    assert_eq!(calls(row("syscall:getrusage")), (4, 0));
    assert_eq!(calls(row("syscall:exit_group")), (0, 1));
    Ok(())
}

fn a_pair_of_tracepoints_or_usdt_probes() -> Result<()> {
    let probe = format!("usdt:{}:workload", workload_path().display());
    let span = format!("--span {probe}:begin..{probe}:end -e page-faults");
    let report = json(&span)
        .around(&workload("calls marked 200 7"))
        .report()?;
    let row = report.row(|_| true);
    assert_eq!(
        (calls(row), per_call(row, "page-faults", "p50")),
        ((200, 0), 7)
    );

    // The workload asks for its usage twice before it works, and twice after.
    let span = "--span syscalls:sys_exit_getrusage..syscalls:sys_enter_getrusage -e page-faults";
    let report = json(span).around(&workload("faults 5000")).report()?;
    assert_eq!(calls(report.row(|_| true)), (3, 1));
    assert_within("faults", report.total("page-faults"), 5000, 2.0);

    let span = "--span raw_syscalls:sys_enter..raw_syscalls:sys_exit -e syscalls:sys_enter_getppid";
    let report = json(span).around(&workload("syscalls 2000")).report()?;
    assert!((2000..2200).contains(&calls(report.row(|_| true)).0));
    Ok(())
}

fn slow_calls_show_where_they_waited() -> Result<()> {
    let words = format!(
        "{} --slower-than 40ms -e off-cpu --by-stack",
        span_of("handle_request")
    );
    let output = json(&words)
        .around(&workload("requests 500 --hold-ms 100 --slow-ms 40"))
        .run()?;
    let report = output.report()?;
    assert!(output.fact("slow-calls")? >= 3);
    let locked = report.under("lock_inventory", "off-cpu");
    assert_share("the lock", locked, report.total("off-cpu"), 100.0, 10.0);
    assert_share(
        "the lock, of the slow calls' time",
        locked,
        output.fact("slow-wall")?,
        100.0,
        50.0,
    );
    assert_eq!(report.under("wait_for_work", "off-cpu"), 0);

    let words = format!(
        "{} --slower-than 40ms -e off-cpu",
        span_of("handle_request")
    );
    let output = json(&words)
        .around(&workload("requests 250 --hold-ms 100 --slow-ms 40"))
        .run()?;
    let report = output.report()?;
    let row = report.row(|_| true);
    assert!(
        (1..=output.fact("slow-calls")?).contains(&calls(row).0)
            && per_call(row, "wall", "min") >= 40_000_000,
        "{row:?}"
    );
    Ok(())
}

fn the_probes_cost_is_reported() -> Result<()> {
    let words = format!("{} -e cpu-clock", span_of("workload::calls::counted"));
    let text = |length: u64| -> Result<String> {
        let output = pmutrace(&words)
            .around(&workload(&format!("calls counted 50 {length}")))
            .succeed()?;
        Ok(output.stdout + &output.stderr)
    };
    const WARNING: &str = "large part";
    let (tiny, long) = (text(2)?, text(4_000_000)?);
    assert_contains(&tiny, WARNING);
    assert!(!long.contains(WARNING), "{long}");
    assert_contains(&long, "█");

    let report = measure("counted", "-e cpu-clock", "counted 2000 2")?;
    let cost = report.event("cpu-clock").other["probe_cost"]
        .as_f64()
        .context("no cost")?;
    let seen = per_call(report.row(|_| true), "cpu-clock", "p50") as f64;
    assert!(
        (seen / 3.0..seen * 3.0).contains(&cost),
        "an empty call took {seen} ns, and the cost is said to be {cost}"
    );
    Ok(())
}

fn a_known_function_has_its_length() -> Result<()> {
    // A real CPU's probes vary by more than 1% of a short call.
    for length in in_guest().then_some(20_000).into_iter().chain([1_000_000]) {
        let report = measure(
            "counted",
            "-e instructions",
            &format!("counted 50 {length}"),
        )?;
        let cost = report.event("instructions").other["probe_cost"]
            .as_f64()
            .context("no cost")?;
        let row = report.row(|_| true);
        assert_eq!(calls(row), (50, 0));
        assert_within(
            "instructions",
            per_call(row, "instructions", "p50") - cost as u64,
            length,
            1.0,
        );
    }
    Ok(())
}
