//! Hardware counters, against loops of known length. The arm64 guests have an exact PMU.

use std::fs;

use pmutrace_tests::*;

use super::assert_split;

const RAW_INSTRUCTIONS: &str = if cfg!(target_arch = "aarch64") {
    "r08"
} else {
    "rc0"
};

pub fn tests() -> Vec<Test> {
    vec![
        e2e!(instructions_have_the_known_total_and_split, Counters),
        e2e!(a_group_is_read_for_each_stack, Counters),
        e2e!(multiplexed_counts_are_scaled, Counters),
        e2e!(raw_events_count, Counters),
        e2e!(the_whole_machine_has_hardware_stacks, Counters, Guest),
        e2e!(big_and_little_cores_are_summed, Counters, Guest),
        e2e!(cache_misses_has_the_generic_encoding),
        e2e!(cache_misses_agree_with_perf, Counters, Program("perf")),
    ]
}

fn loops(flags: &str) -> Result<Report> {
    json(flags)
        .around(&workload(&format!(
            "split instructions {} --rounds 2",
            long_loop()
        )))
        .report()
}

fn assert_total_and_split(events: &str) -> Result<()> {
    let report = loops(&format!("-e {events} --by-stack"))?;
    assert_within(
        "instructions",
        report.total("instructions"),
        long_loop(),
        1.0,
    );
    assert_split(&report, "instructions");
    // On a real CPU, the same loop takes more cycles at one address than at another.
    if in_guest() {
        assert_split(&report, "cycles");
    }
    assert_eq!(report.lost["samples"] + report.lost["counter_reads"], 0);
    Ok(())
}

fn instructions_have_the_known_total_and_split() -> Result<()> {
    assert_total_and_split("cycles,instructions")
}

fn a_group_is_read_for_each_stack() -> Result<()> {
    assert_total_and_split("{cycles,instructions}")
}

fn multiplexed_counts_are_scaled() -> Result<()> {
    let names: Vec<_> = (0..14).map(|number| format!("copy{number}")).collect();
    let flags: Vec<_> = names
        .iter()
        .map(|name| format!("-e instructions/name={name}/"))
        .collect();
    let report = loops(&flags.join(" "))?;
    assert!(
        report.events.iter().any(|event| event.running < 0.9),
        "{:?}",
        report.events
    );
    for name in &names {
        assert_within(name, report.total(name), long_loop(), 5.0);
    }
    Ok(())
}

fn raw_events_count() -> Result<()> {
    let report = loops(&format!("-e {RAW_INSTRUCTIONS} --by-stack"))?;
    assert_within(
        RAW_INSTRUCTIONS,
        report.total(RAW_INSTRUCTIONS),
        long_loop(),
        1.0,
    );
    assert_split(&report, RAW_INSTRUCTIONS);
    Ok(())
}

fn the_whole_machine_has_hardware_stacks() -> Result<()> {
    let measure = json("-e instructions --by-stack --freq 999").measuring()?;
    workload(&format!("split instructions {} --rounds 2", long_loop())).succeed()?;
    let report = measure.interrupt()?.report()?;
    assert_share(
        "seventy",
        report.under("seventy", "instructions"),
        long_loop(),
        70.0,
        3.0,
    );
    Ok(())
}

/// The guest's one PMU is shown as two, each with one CPU.
fn big_and_little_cores_are_summed() -> Result<()> {
    const DEVICES: &str = "/sys/bus/event_source/devices";
    let fake = tempdir()?;
    for pmu in fs::read_dir(DEVICES)? {
        let pmu = pmu?.path().canonicalize()?;
        if !pmu.join("cpus").exists() {
            std::os::unix::fs::symlink(
                &pmu,
                fake.path().join(pmu.file_name().context("no name")?),
            )?;
            continue;
        }
        for (cpu, name) in ["armv8_cortex_a76", "armv8_cortex_a55"].iter().enumerate() {
            let copy = fake.path().join(name);
            fs::create_dir(&copy)?;
            fs::write(copy.join("cpus"), format!("{cpu}\n"))?;
            for part in ["type", "events", "format"] {
                std::os::unix::fs::symlink(pmu.join(part), copy.join(part))?;
            }
        }
    }
    let mut both = command("sh", "-c");
    let half = format!("split instructions {} --rounds 1", long_loop() / 2);
    both.arg(format!("$0 --cpu 0 {half}; $0 --cpu 1 {half}"))
        .arg(workload_path());
    // Without stacks pmutrace is idle meanwhile, so the emulator adds none of its work.
    let mut measure = json("-e instructions:u,inst_retired:u");
    let report = after(
        &format!("mount --bind {:?} {DEVICES}", fake.path()),
        measure.around(&both),
    )
    .report()?;
    for event in ["instructions:u", "inst_retired:u"] {
        assert_within(event, report.total(event), long_loop(), 1.0);
    }
    Ok(())
}

fn cache_misses_has_the_generic_encoding() -> Result<()> {
    let sysfs = tempdir()?;
    let pmu = sysfs.path().join("bus/event_source/devices/cpu");
    fs::create_dir_all(&pmu)?;
    fs::write(pmu.join("type"), "4\n")?;
    let output = pmutrace("explain cache-misses --json --sysfs")
        .arg(sysfs.path())
        .succeed()?;
    let encoding = &serde_json::from_str::<serde_json::Value>(&output.stdout)?["encodings"][0];
    // PERF_TYPE_HARDWARE and PERF_COUNT_HW_CACHE_MISSES
    assert!(
        encoding["type"] == 0 && encoding["config"] == "0x3",
        "{}",
        output.stdout
    );
    Ok(())
}

fn cache_misses_agree_with_perf() -> Result<()> {
    let stat = PerfStat::new()?;
    let mut perf = stat.command("-e cache-misses");
    if perf
        .around(&command("true", ""))
        .run()
        .and_then(|_| stat.total("cache-misses"))
        .is_err()
    {
        skip("needs a PMU that counts cache-misses");
    }
    let mut perf = stat.command("-e cache-misses");
    perf.around(&workload("faults 1000000"));
    let report = json("-e cache-misses --by-stack --by-process")
        .around(&perf)
        .report()?;
    let ours = report.sum("cache-misses", |row| {
        row.comm.as_deref() == Some("workload")
    });
    // The misses of a context switch fall to either side of it.
    assert_within("cache-misses", ours, stat.total("cache-misses")?, 5.0);
    assert!(report.under("toucher", "cache-misses") > ours / 2);
    Ok(())
}
