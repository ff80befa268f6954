//! An error names the cause and the fix, and comes before the command starts.

use pmutrace_tests::*;

pub fn tests() -> Vec<Test> {
    vec![
        e2e!(a_misspelt_event_gets_the_right_name, Root),
        e2e!(a_missing_counter_is_never_swapped, Root),
        e2e!(an_output_that_cannot_be_written, Root),
        e2e!(a_target_that_does_not_exist, Root),
        e2e!(bad_values),
        e2e!(a_command_needs_its_dashes_and_they_need_it),
    ]
}

/// What pmutrace says when it refuses these flags, with this status and without running the command.
fn refusal(flags: &str, statuses: &[i32]) -> Result<String> {
    let folder = tempdir()?;
    let output = pmutrace(flags)
        .around(&command("touch", "ran"))
        .current_dir(&folder)
        .run()?;
    assert!(
        statuses.contains(&output.status) && output.stdout.is_empty(),
        "{output:#?}"
    );
    assert_eq!(
        folder.path().read_dir()?.count(),
        0,
        "{flags} left a file, or ran the command"
    );
    Ok(output.stderr)
}

fn a_misspelt_event_gets_the_right_name() -> Result<()> {
    for (typed, meant) in [
        ("cache-mises", "cache-misses"),
        ("pagefaults", "page-faults"),
        ("sched:sched_swich", "sched:sched_switch"),
    ] {
        assert_contains(&refusal(&format!("-e {typed}"), &[2])?, meant);
    }
    Ok(())
}

fn a_missing_counter_is_never_swapped() -> Result<()> {
    if has_counters() {
        skip("needs a machine without hardware counters");
    }
    for events in [
        "cache-misses",
        "page-faults,cycles",
        "r412e",
        "LLC-load-misses",
    ] {
        let message = refusal(&format!("-e {events} --by-stack"), &[1])?;
        assert_contains(&message, "hardware counters");
        assert_contains(&message, "cpu-clock");
    }
    Ok(())
}

fn an_output_that_cannot_be_written() -> Result<()> {
    let message = refusal("-e cpu-clock -o fine.json -o missing/out.json", &[1, 2])?;
    assert_contains(&message, "missing/out.json");
    assert_contains(
        &refusal("-e cpu-clock -o /proc/out.json", &[1, 2])?,
        "/proc/out.json",
    );
    Ok(())
}

fn a_target_that_does_not_exist() -> Result<()> {
    for (flag, value) in [
        ("--pid", "4194305"),
        ("--cgroup", "/no/such/cgroup"),
        ("--cpu", "9999"),
    ] {
        assert_contains(
            &refusal(&format!("-e cpu-clock {flag} {value}"), &[1, 2])?,
            value,
        );
    }
    Ok(())
}

fn bad_values() -> Result<()> {
    for flags in [
        "--duration soon",
        "--duration 0",
        "--freq 0",
        "--period 0",
        "--cpu 3-1",
        "--format xml",
        "--pid nginx",
        "--debug-dir /no/such/folder",
        "--focus (",
        "-e {page-faults",
        "-e page-faults:q",
    ] {
        assert!(!refusal(flags, &[2])?.is_empty(), "{flags}");
    }
    Ok(())
}

fn a_command_needs_its_dashes_and_they_need_it() -> Result<()> {
    for (words, fix) in [("make", "after '--'"), ("--", "no command")] {
        let output = pmutrace(&format!("--cgroup /no/such/cgroup {words}")).run()?;
        assert_contains(&output.expect_status(2)?.stderr, fix);
    }
    Ok(())
}
