//! Each kind of event and metric, measured for real; and `list`, `explain` and `doctor`.

use std::{fs, path::Path, process::Command};

use pmutrace_tests::*;
use serde_json::{Value, json};

pub fn tests() -> Vec<Test> {
    vec![
        e2e!(a_breakpoint_counts_each_access_for_its_stack, Root),
        e2e!(probes_count_each_hit, Root),
        e2e!(a_kprobe_counts_each_call, Guest),
        e2e!(a_tracepoint_made_at_run_time_is_counted, Guest),
        e2e!(a_glob_gives_one_entry_a_match, Root).on_every_kernel(),
        e2e!(
            the_time_stamp_counter_agrees_with_perf,
            Root,
            Program("perf")
        ),
        e2e!(a_formula_is_given_for_totals_and_rows, Root),
        e2e!(each_function_has_its_ipc, Counters),
        e2e!(names_in_sysfs_count_as_the_generic_ones, Counters),
        e2e!(list_marks_what_opens, Root).on_every_kernel(),
        e2e!(list_and_explain_need_no_root, Root),
        e2e!(explain_answers_for_another_machine),
        e2e!(doctor_gives_a_fix_for_each_problem, Root).on_every_kernel(),
    ]
}

const GETPPID: &str = if cfg!(target_arch = "aarch64") {
    "__arm64_sys_getppid"
} else {
    "__x64_sys_getppid"
};

fn answer(command: &mut Command) -> Result<Value> {
    Ok(serde_json::from_str(&command.succeed()?.stdout)?)
}

fn named<'a>(entries: &'a Value, name: &str) -> &'a Value {
    let found = entries
        .as_array()
        .into_iter()
        .flatten()
        .find(|entry| entry["name"] == name);
    found.unwrap_or_else(|| panic!("no {name} in {entries}"))
}

fn has_pmu(name: &str) -> bool {
    Path::new("/sys/bus/event_source/devices")
        .join(name)
        .exists()
}

fn a_breakpoint_counts_each_access_for_its_stack() -> Result<()> {
    let (writes, accesses) = ("mem:0x20000000/8:w:u", "mem:0x20000000:u");
    let report = json(&format!("-e {writes},{accesses} --by-stack --period 1"))
        .around(&workload("watched 400"))
        .report()?;
    assert_eq!([report.total(writes), report.total(accesses)], [400, 500]);
    assert_eq!(
        [
            report.under("often", writes),
            report.under("seldom", writes)
        ],
        [300, 100]
    );
    assert_eq!(report.under("seldom", accesses), 200);
    Ok(())
}

fn probes_count_each_hit() -> Result<()> {
    let path = workload_path().display().to_string();
    let function = format!("uprobe:{path}:workload::syscalls::ask_parent");
    let report = json(&format!("-e {function} --by-stack --period 1"))
        .around(&workload("syscalls 400"))
        .report()?;
    assert_eq!(
        [report.total(&function), report.under("often", &function)],
        [400, 300]
    );
    let report = json(&format!(
        "-e usdt:{path}:workload:begin/name=begin/ --by-process"
    ))
    .around(&workload("calls marked 200 1"))
    .report()?;
    assert_eq!(report.total("begin"), 200);
    Ok(())
}

fn a_kprobe_counts_each_call() -> Result<()> {
    let event = &format!("kprobe:{GETPPID}");
    let report = json(&format!("-e {event} --by-stack --period 1"))
        .around(&workload("syscalls 400"))
        .report()?;
    assert_eq!(
        [report.total(event), report.under("often", event)],
        [400, 300]
    );
    Ok(())
}

fn a_tracepoint_made_at_run_time_is_counted() -> Result<()> {
    let define = |line: &str| {
        let script = format!(
            "mount -t tracefs none /sys/kernel/tracing && echo {line} >> /sys/kernel/tracing/kprobe_events"
        );
        command("unshare", "-m sh -c").arg(script).succeed()
    };
    define(&format!("p:mine/parent {GETPPID}"))?;
    let report = json("-e mine:parent --by-process")
        .around(&workload("syscalls 400"))
        .report();
    // The kernel frees a BPF map, and the events in it, a moment after their process ends.
    wait_until("the event to be free", || {
        Ok(define("-:mine/parent").is_ok())
    })?;
    assert_eq!(
        report?.sum("mine:parent", |row| row.comm.as_deref() == Some("workload")),
        400
    );
    Ok(())
}

fn a_glob_gives_one_entry_a_match() -> Result<()> {
    let mounts = fs::read_to_string("/proc/self/mounts")?
        .matches("tracefs")
        .count();
    let report = json("-e syscalls:sys_*_getpp?d,syscalls:sys_enter_*uname")
        .around(&workload("syscalls 400"))
        .report()?;
    let names: Vec<_> = report
        .events
        .iter()
        .map(|event| event.name.as_str())
        .collect();
    assert_eq!(
        names,
        [
            "syscalls:sys_enter_getppid",
            "syscalls:sys_exit_getppid",
            "syscalls:sys_enter_newuname"
        ]
    );
    assert_eq!([report.total(names[0]), report.total(names[1])], [400, 400]);
    assert_eq!(
        fs::read_to_string("/proc/self/mounts")?
            .matches("tracefs")
            .count(),
        mounts
    );
    Ok(())
}

fn the_time_stamp_counter_agrees_with_perf() -> Result<()> {
    if !has_pmu("msr") {
        skip("needs the msr PMU");
    }
    let perf = PerfStat::new()?;
    perf.command("-e msr/tsc/,cpu-clock")
        .around(&workload("spin 200"))
        .succeed()?;
    let report = json("-M ghz=msr/tsc//cpu-clock --by-function")
        .around(&workload("split cpu 400"))
        .report()?;
    let rate = |ticks: u64, ns: u64| ticks * 1_000_000 / ns;
    let ours = rate(report.total("msr/tsc/"), report.total("cpu-clock"));
    assert_within(
        "ticks a millisecond",
        ours,
        rate(perf.total("msr/tsc/")?, perf.total("cpu-clock")?),
        5.0,
    );
    assert_within(
        "the metric",
        (report.metrics["ghz"].unwrap_or(0.0) * 1e6) as u64,
        ours,
        0.1,
    );
    let seventy = report.row(|row| {
        row.function
            .as_ref()
            .is_some_and(|name| name.ends_with("seventy"))
    });
    assert_share(
        "seventy",
        seventy.inclusive["msr/tsc/"].unwrap_or(0),
        report.total("msr/tsc/"),
        70.0,
        10.0,
    );
    Ok(())
}

fn a_formula_is_given_for_totals_and_rows() -> Result<()> {
    let metrics =
        "-M per-call=page-faults/syscalls:sys_enter_getppid -M minor=100*minor-faults/page-faults";
    let path = workload_path().display().to_string();
    let report = json(&format!("{metrics} --by-process"))
        .args([
            "--",
            "sh",
            "-c",
            &format!("{path} syscalls 400; {path} faults 3000; true"),
        ])
        .report()?;
    let faults = report.total("page-faults") as f64;
    assert_within(
        "per call",
        (report.metrics["per-call"].unwrap_or(0.0) * 1e3) as u64,
        (faults / report.total("syscalls:sys_enter_getppid") as f64 * 1e3) as u64,
        0.1,
    );
    let faulting = report.row(|row| row.value("page-faults") >= 3000);
    assert_eq!(
        faulting.metrics["per-call"], None,
        "a zero divisor gives no number"
    );
    assert!(
        faulting.metrics["minor"].is_some_and(|share| (90.0..=100.0).contains(&share)),
        "{faulting:?}"
    );
    Ok(())
}

fn each_function_has_its_ipc() -> Result<()> {
    let report = json("-M ipc --by-function")
        .around(&workload(&format!("split instructions {}", long_loop())))
        .report()?;
    let function =
        |name: &str| report.row(|row| row.function.as_ref().is_some_and(|it| it.ends_with(name)));
    // The loop is inlined, and so a function of its own; its callers have nothing of their own.
    let own = function("work::instructions");
    let ipc = (own.metrics["ipc"].with_context(|| format!("no ipc in {own:?}"))? * 1e3) as u64;
    assert_within(
        "ipc",
        ipc,
        own.value("instructions") * 1000 / own.value("cycles"),
        0.5,
    );
    assert_eq!(function("::ten").metrics["ipc"], None);
    // The emulator runs one instruction in each cycle.
    if in_guest() {
        assert_within("the loop", ipc, 1000, 10.0);
        let seventy = |event: &str| function("::seventy").inclusive[event].unwrap_or(0);
        assert_within("seventy", seventy("instructions"), seventy("cycles"), 10.0);
    }
    Ok(())
}

fn names_in_sysfs_count_as_the_generic_ones() -> Result<()> {
    let own = if cfg!(target_arch = "aarch64") {
        ["INST_RETIRED:u", "r8:u"]
    } else {
        ["cpu/instructions/u", "rc0:u"]
    };
    let report = json(&format!("-e {}", own.join(",")))
        .around(&workload("split instructions 100000000"))
        .report()?;
    for name in own {
        assert_within(name, report.total(name), 100_000_000, 2.0);
    }
    Ok(())
}

fn list_marks_what_opens() -> Result<()> {
    let entries = answer(&mut pmutrace("list --json"))?;
    for (name, kind, available) in [
        ("cycles", "hardware", has_counters()),
        ("ipc", "metric", has_counters()),
        ("page-faults", "software", true),
        ("off-cpu", "scheduler", true),
        ("sched:sched_switch", "tracepoint", true),
        ("kprobe:SYMBOL", "probe", has_pmu("kprobe")),
    ] {
        let entry = named(&entries, name);
        assert_eq!(
            (&entry["kind"], &entry["available"]),
            (&json!(kind), &json!(available)),
            "{name}"
        );
    }
    let found = answer(&mut pmutrace("list STORAGE --kind software --json"))?;
    assert_eq!(
        (found[0]["name"].as_str(), &found[1]),
        (Some("major-faults"), &Value::Null)
    );
    Ok(())
}

fn as_nobody(words: &str) -> Result<Value> {
    // The checkout may be in a folder that only its owner can enter.
    let folder = tempdir()?;
    command("chmod", "755").arg(folder.path()).succeed()?;
    let copy = folder.path().join("pmutrace");
    fs::copy(pmutrace_path(), &copy)?;
    answer(workload("nobody").around(&command(copy, words)))
}

fn list_and_explain_need_no_root() -> Result<()> {
    assert_eq!(
        named(&as_nobody("list --json")?, "page-faults")["kind"],
        "software"
    );
    assert_eq!(
        as_nobody("explain sched:sched_switch --json")?["kind"],
        "tracepoint"
    );
    let doctor = as_nobody("doctor --json")?;
    assert_eq!(
        (
            &doctor["can_measure"],
            &named(&doctor["checks"], "privileges")["status"]
        ),
        (&json!(false), &json!("failed"))
    );
    Ok(())
}

fn explain_answers_for_another_machine() -> Result<()> {
    let sysfs = Sysfs::sandy_bridge()?;
    let stalls = answer(&mut sysfs.pmutrace("explain stalled-cycles-frontend --json"))?;
    let expected = json!({"pmu": "cpu", "type": 4, "config": "0x180010e", "config1": "0x0", "config2": "0x0",
        "exclude_user": false, "exclude_kernel": false, "precise_ip": 0});
    assert_eq!([&stalls["kind"], &stalls["source"]], ["hardware", "sysfs"]);
    for (key, value) in expected.as_object().into_iter().flatten() {
        assert_eq!(&stalls["encodings"][0][key], value, "{key}");
    }
    assert_contains(
        &sysfs
            .pmutrace("explain stalled-cycles-frontend")
            .succeed()?
            .stdout,
        "event=0x0e umask=0x01 inv cmask=1",
    );
    let ipc = answer(&mut pmutrace("explain IPC --json"))?;
    assert_eq!(
        (&ipc["formula"], &ipc["events"]),
        (
            &json!("instructions / cycles"),
            &json!(["instructions", "cycles"])
        )
    );
    let listed = answer(&mut pmutrace(
        "list l3_miss --json --cpuid genuineintel-6-55-4",
    ))?;
    assert_eq!(
        named(&listed, "mem_load_retired.l3_miss")["available"],
        true
    );
    pmutrace("explain cycles --cpuid skylake")
        .run()?
        .expect_status(2)?;
    pmutrace("list --sysfs /dev/null").run()?.expect_status(2)?;
    Ok(())
}

fn doctor_gives_a_fix_for_each_problem() -> Result<()> {
    let doctor = answer(&mut pmutrace("doctor --json"))?;
    assert_eq!(doctor["can_measure"], true, "{doctor}");
    for check in doctor["checks"].as_array().context("no checks")? {
        assert_eq!(check["fix"].is_string(), check["status"] != "ok", "{check}");
    }
    assert_eq!(
        named(&doctor["checks"], "hardware counters")["status"] == "ok",
        has_counters()
    );
    if in_guest() && has_counters() {
        assert_contains(
            &named(&doctor["checks"], "pmu")["found"].to_string(),
            "6 programmable",
        );
    }
    Ok(())
}
