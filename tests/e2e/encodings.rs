//! pmutrace's `perf_event_attr` beside perf's, for the same text on the same made-up machine.

use std::{
    collections::{BTreeMap, BTreeSet},
    process::Command,
};

use pmutrace_tests::*;
use serde_json::Value;

pub fn tests() -> Vec<Test> {
    vec![
        e2e!(the_grammar_encodes_as_in_perf, Root, Program("perf")).timeout(300),
        e2e!(skylake_sp_events_encode_as_in_perf, Root, Program("perf")).timeout(300),
        e2e!(zen3_events_encode_as_in_perf, Root, Program("perf")).timeout(300),
    ]
}

#[rustfmt::skip]
const FIELDS: [&str; 14] = [
    "type", "config", "config1", "config2", "bp_type", "exclude_user", "exclude_kernel", "exclude_hv",
    "exclude_idle", "exclude_host", "exclude_guest", "pinned", "exclusive", "precise_ip",
];

/// The fields that are not zero.
type Attribute = BTreeMap<&'static str, u64>;

fn attribute(value: impl Fn(&str) -> Option<u64>) -> Attribute {
    let values = FIELDS
        .into_iter()
        .filter_map(|field| Some((field, value(field)?)));
    values.filter(|(_, value)| *value != 0).collect()
}

fn number(text: &str) -> Option<u64> {
    match text.strip_prefix("0x") {
        Some(hex) => u64::from_str_radix(hex, 16).ok(),
        None => text.parse().ok(),
    }
}

fn perf(sysfs: &Sysfs, words: &str) -> Command {
    // perf mounts tracefs and leaves it.
    let mut perf = command("unshare", &format!("-m perf {words}"));
    perf.env("SYSFS_PATH", sysfs.path())
        .env("PERF_CPUID", sysfs.cpuid);
    perf
}

/// Each attribute that perf tries to open, its retries included.
fn perfs(sysfs: &Sysfs, events: &str) -> Result<Vec<Attribute>> {
    let log = perf(sysfs, "stat -vv -e")
        .args([events, "true"])
        .run()?
        .stderr;
    let blocks = log.split("perf_event_attr:\n").skip(1).map(|block| {
        let lines = block.lines().take_while(|line| line.starts_with(' '));
        // A union's line is `{ bp_addr, config1 }  0x3`.
        let words = lines.map(|line| {
            line.rsplit(", ")
                .next()
                .unwrap_or(line)
                .split([' ', '}'])
                .filter(|word| !word.is_empty())
        });
        let values: BTreeMap<_, _> = words
            .filter_map(|mut words| Some((words.next()?, number(words.next()?)?)))
            .collect();
        attribute(|field| values.get(field).copied())
    });
    Ok(blocks.collect())
}

/// Each encoding, with its event's name.
fn ours(sysfs: &Sysfs, events: &str) -> Result<Vec<(String, Attribute)>> {
    let answer: Value = serde_json::from_str(
        &sysfs
            .pmutrace("explain --json")
            .arg(events)
            .succeed()?
            .stdout,
    )?;
    let encodings = answer["encodings"]
        .as_array()
        .context("no encodings")?
        .iter()
        .map(|encoding| {
            let value = |field: &str| match &encoding[field] {
                Value::Bool(set) => Some((*set).into()),
                Value::String(hex) => number(hex),
                other => other.as_u64(),
            };
            (
                encoding["event"].as_str().unwrap_or_default().to_owned(),
                attribute(value),
            )
        });
    Ok(encodings.collect())
}

fn the_grammar_encodes_as_in_perf() -> Result<()> {
    let sysfs = Sysfs::skylake_sp()?;
    // Without sysfs names, both programs take the generic ids.
    for generic in "cpu-cycles instructions cache-references cache-misses branch-instructions branch-misses bus-cycles ref-cycles".split(' ') {
        std::fs::remove_file(sysfs.path().join("bus/event_source/devices/cpu/events").join(generic))?;
    }
    let plain = "cycles cpu-cycles instructions cache-references cache-misses branches branch-instructions branch-misses \
        bus-cycles ref-cycles stalled-cycles-frontend idle-cycles-frontend stalled-cycles-backend idle-cycles-backend \
        cpu-clock task-clock page-faults faults minor-faults major-faults context-switches cs cpu-migrations migrations \
        alignment-faults emulation-faults dummy bpf-output cgroup-switches r412e r1a8:u r00c0 4:0x20d1 1:2 \
        cpu/event=0x0e,umask=1,inv,cmask=1/ cpu/event=14,umask=0x01,edge=1,any/k cpu/config=0x20d1/ cpu/r20d1/ cpu/r0x20d1/ \
        cpu/config=0x100,event=0x3c/ cpu/event=0x3c,config=0x100/ cpu/event=0xb7,umask=1,offcore_rsp=0x3fbc008fff/ \
        cpu/event=0xc6,umask=1,config1=0x400106,config2=7/ cpu/event=0x3c,in_tx=1,name=inside/ cpu/mem-loads/ mem-loads mem-loads:pp \
        cpu/mem-loads,cmask=2/u cpu/mem_load_retired.l3_miss/ MEM_LOAD_RETIRED.L3_MISS:upp mem_load_retired.l3_miss/cmask=3,inv/ \
        cycles/period=1000,name=x/ cycles/period=1000/u instructions/name='a:b=c'/ page-faults/period=1/ \
        mem:0x1000 mem:0x1000:w mem:0x1000/8:w mem:0x1000/1:rw mem:4096/2 mem:0x1000:x mem:0x1000:r mem:0x1000/4:w:u mem:0x1000:k \
        uncore_imc_1/cas_count_read/ uncore_imc_0/event=4,umask=0xc/ uncore_cha/event=0x35,umask=0x21,filter_tid=5/ \
        {cycles,instructions}:u {cycles:k,instructions}:u {cycles,cs}:D {cycles,cs}:S name{cycles,cs}:G {cycles:p,cs}:p";
    let mut texts: Vec<String> = plain.split_whitespace().map(String::from).collect();
    let modifiers = "u k h uk ku ukh p pp ppp up kpp G H GH uG kH I uI D e S";
    texts.extend(
        modifiers
            .split(' ')
            .map(|letters| format!("cycles:{letters}")),
    );
    let mut disagreements = Vec::new();
    for text in &texts {
        let (ours, perfs) = (ours(&sysfs, text)?, perfs(&sysfs, text)?);
        // perf stops at a group's first failure, and clears `exclude_guest` for a box when refused.
        let comparable = |mut attribute: Attribute| {
            attribute.retain(|field, _| *field != "exclude_guest" || !text.starts_with("uncore"));
            attribute
        };
        if perfs.first().cloned().map(comparable) != Some(ours[0].1.clone()) {
            disagreements.push(format!(
                "{text}: {:x?}, perf {:x?}",
                ours[0].1,
                perfs.first()
            ));
        }
    }
    let caches = cache_spellings();
    disagreements.extend(
        compare(&sysfs, &caches)?
            .iter()
            .map(|(name, both)| format!("{name}: {both}")),
    );
    eprintln!(
        "{} strings and {} cache spellings compared",
        texts.len(),
        caches.len()
    );
    ensure!(disagreements.is_empty(), "{}", disagreements.join("\n"));
    Ok(())
}

/// Every spelling of the events that perf allows: it refuses writes to a read-only cache.
fn cache_spellings() -> Vec<String> {
    let reads = "load loads read";
    let fetches = "load loads read prefetch prefetches speculative-read speculative-load";
    let all = &format!("{fetches} store stores write");
    let caches = [
        (
            "L1-dcache l1-d l1d L1-data LLC L2 dTLB d-tlb Data-TLB node",
            all.as_str(),
        ),
        ("L1-icache l1-i l1i L1-instruction", fetches),
        ("iTLB i-tlb Instruction-TLB branch bpu btb bpc", reads),
    ];
    let mut spellings = Vec::new();
    for (names, operations) in caches {
        for name in names.split(' ') {
            spellings.extend([
                name.to_owned(),
                format!("{name}-miss"),
                format!("{name}-refs"),
            ]);
            for operation in operations.split(' ') {
                let results = [
                    "",
                    "-refs",
                    "-Reference",
                    "-ops",
                    "-access",
                    "-misses",
                    "-miss",
                ];
                spellings.extend(results.map(|result| format!("{name}-{operation}{result}")));
            }
        }
    }
    spellings
}

/// Compares type and config words, many events to a process. Returns each difference, by name.
fn compare(sysfs: &Sysfs, names: &[String]) -> Result<BTreeMap<String, String>> {
    // perf opens tasks' events and boxes' events in separate passes. In each, a marker on a PMU
    // that no kernel has tells one event's attempts from the next one's.
    const TASK_MARKER: u64 = 999;
    const BOX_MARKER: u64 = 1999;
    sysfs
        .set("task_marker", "type", "999")?
        .set("box_marker", "type", "1999")?
        .set("box_marker", "cpumask", "0")?;
    let words = |attribute: &Attribute| {
        ["type", "config", "config1", "config2"]
            .map(|field| attribute.get(field).copied().unwrap_or(0))
    };
    let mut differences = BTreeMap::new();
    for batch in names.chunks(500) {
        let marked: Vec<_> = batch
            .iter()
            .map(|name| format!("{name},task_marker/config=1/,box_marker/config=1/"))
            .collect();
        let mut theirs = vec![BTreeSet::new(); batch.len()];
        let (mut task, mut boxes) = (0, 0);
        for words in perfs(sysfs, &marked.join(","))?.iter().map(words) {
            match words[0] {
                TASK_MARKER => task += 1,
                BOX_MARKER => boxes += 1,
                kind => drop(theirs[if kind < TASK_MARKER { task } else { boxes }].insert(words)),
            }
        }
        ensure!(
            [task, boxes] == [batch.len(); 2],
            "perf refused an event from {} on",
            batch[0]
        );
        let ours = ours(sysfs, &batch.join(","))?;
        for (name, theirs) in batch.iter().zip(theirs) {
            let ours: BTreeSet<_> = ours
                .iter()
                .filter(|(event, _)| event == name)
                .map(|(_, attribute)| words(attribute))
                .collect();
            if ours != theirs {
                differences.insert(name.clone(), format!("{ours:x?}, perf {theirs:x?}"));
            }
        }
    }
    Ok(differences)
}

/// Compares every vendor event that both know, and returns the lines on which they differ.
fn vendor_disagreements(sysfs: &Sysfs, at_least: usize) -> Result<Vec<String>> {
    let listed: Vec<Value> = serde_json::from_str(
        &sysfs
            .pmutrace("list --kind vendor --json")
            .succeed()?
            .stdout,
    )?;
    let available = listed.iter().filter(|entry| entry["available"] == true);
    let ours: BTreeSet<_> = available
        .filter_map(|entry| entry["name"].as_str())
        .collect();
    let list = perf(sysfs, "list --raw-dump --deprecated pmu")
        .succeed()?
        .stdout;
    let perfs: BTreeSet<_> = list
        .split_whitespace()
        .filter(|name| !name.contains(['/', '-']))
        .collect();
    let both: Vec<_> = ours
        .intersection(&perfs)
        .map(|name| name.to_string())
        .collect();
    let disagreements: Vec<_> = compare(sysfs, &both)?
        .iter()
        .map(|(name, both)| format!("{name}: {both}"))
        .collect();
    let only_perf: Vec<_> = perfs.difference(&ours).collect();
    eprintln!(
        "{}: {} of {} agree; {} are ours alone; perf's alone: {only_perf:?}",
        sysfs.cpuid,
        both.len() - disagreements.len(),
        both.len(),
        ours.len() - both.len()
    );
    ensure!(
        both.len() >= at_least,
        "only {} events in common",
        both.len()
    );
    Ok(disagreements)
}

fn skylake_sp_events_encode_as_in_perf() -> Result<()> {
    let mut disagreements = vendor_disagreements(&Sysfs::skylake_sp()?, 2000)?;
    // perf 6.1 has these filters in the wrong half of config1, or lacks them. 6.12 agrees with pmutrace.
    let corrected = [
        "unc_cha_tor_inserts.i",
        "unc_cha_tor_occupancy.i",
        "unc_p_power_state_occupancy.",
        "unc_upi_txl_hdr_match.",
    ];
    if command("perf", "version")
        .succeed()?
        .stdout
        .contains("version 6.1.")
    {
        ensure!(disagreements.len() <= 39, "{}", disagreements.join("\n"));
        disagreements.retain(|line| !corrected.iter().any(|name| line.starts_with(name)));
    }
    ensure!(disagreements.is_empty(), "{}", disagreements.join("\n"));
    Ok(())
}

fn zen3_events_encode_as_in_perf() -> Result<()> {
    let disagreements = vendor_disagreements(&Sysfs::zen3()?, 200)?;
    ensure!(disagreements.is_empty(), "{}", disagreements.join("\n"));
    Ok(())
}
