//! The CPU and its counters.

use std::os::fd::{AsFd, OwnedFd};

use super::{Check, setting};
use crate::{
    event::{Encoding, Machine, Scope, resolve},
    host::{Catalog, counters, cpuid},
    sys::perf_event,
};

/// More than any PMU has.
const MAX_COUNTERS: usize = 64;

pub fn checks(catalog: &Catalog) -> Vec<Check> {
    let missing = counters::why_no_counters();
    let mut checks = vec![
        identity(catalog),
        vendor_events(catalog),
        hypervisor(missing.is_some()),
    ];
    match missing {
        Some(reason) => checks.push(Check::limited(
            "hardware counters",
            "none; clocks, software events, tracepoints and probes need none",
            reason,
        )),
        None => checks.extend([counting(catalog), pmu(catalog), watchdog()]),
    }
    checks.push(Check::ok(
        "smt",
        match catalog.smt() {
            true => "on: a thread's cycles also pass while its sibling uses the core",
            false => "off",
        },
    ));
    let others = catalog
        .pmus()
        .iter()
        .filter(|pmu| pmu.scope == Scope::Uncore);
    let mut families: Vec<_> = others.map(|pmu| pmu.family()).collect();
    families.dedup();
    checks.push(Check::ok(
        "uncore",
        if families.is_empty() {
            "none".to_owned()
        } else {
            families.join(", ")
        },
    ));
    checks
}

fn identity(catalog: &Catalog) -> Check {
    let cpuinfo = setting("/proc/cpuinfo");
    let name = cpuinfo
        .lines()
        .find_map(|line| line.strip_prefix("model name")?.split_once(':'));
    let ids = catalog
        .core_pmus()
        .into_iter()
        .filter_map(|pmu| Some(catalog.cpu(pmu)?.to_string()));
    let mut parts: Vec<_> = name
        .map(|(_, name)| name.trim().to_owned())
        .into_iter()
        .chain(ids)
        .collect();
    parts.dedup();
    parts.push(format!(
        "CPUs {} online",
        setting("/sys/devices/system/cpu/online")
    ));
    Check::ok("cpu", parts.join(", "))
}

fn vendor_events(catalog: &Catalog) -> Check {
    let tables = catalog
        .core_pmus()
        .into_iter()
        .filter_map(|pmu| catalog.vendor_table(pmu).ok());
    let known = tables.filter(|table| !table.events().is_empty());
    let mut found: Vec<_> = known
        .map(|table| format!("{} for {}", table.events().len(), table.model))
        .collect();
    found.dedup();
    match found.is_empty() {
        true => Check::limited(
            "vendor events",
            "none built in for this CPU",
            "Give --event-dir a copy of Intel's perfmon, or of tools/perf/pmu-events from a newer Linux",
        ),
        false => Check::ok("vendor events", found.join(", ")),
    }
}

fn hypervisor(hides_pmu: bool) -> Check {
    Check::ok(
        "hypervisor",
        match (cpuid::hypervisor(), hides_pmu) {
            (Some(name), true) => format!("{name}, which hides the PMU"),
            (Some(name), false) => format!("{name}, with a virtual PMU"),
            (None, _) => "none seen".to_owned(),
        },
    )
}

fn encodings(name: &str, catalog: &Catalog) -> Vec<Encoding> {
    resolve::first(name, catalog)
        .map(|found| found.event.encodings().to_vec())
        .unwrap_or_default()
}

fn counting(catalog: &Catalog) -> Check {
    for encoding in encodings("cycles", catalog) {
        if let Err(error) = counters::try_open(&encoding) {
            return Check::limited(
                "hardware counters",
                "cycles does not open",
                counters::cause("cycles", &encoding, &error),
            );
        }
    }
    let names: Vec<_> = catalog
        .core_pmus()
        .iter()
        .map(|pmu| pmu.name.as_str())
        .collect();
    Check::ok(
        "hardware counters",
        format!("cycles opens on {}", names.join(" and ")),
    )
}

fn pmu(catalog: &Catalog) -> Check {
    if let Some(cpuid::Counters {
        version,
        programmable,
        fixed,
    }) = cpuid::counters()
    {
        return Check::ok(
            "pmu",
            format!(
                "version {version}, with {fixed} fixed and {programmable} programmable counters for each thread"
            ),
        );
    }
    let each =
        encodings("instructions:u", catalog)
            .into_iter()
            .map(|encoding| match largest_group(&encoding) {
                0 => format!("{}: PMUv3; counting its counters takes root", encoding.pmu),
                count => format!(
                    "{}: PMUv3, with a fixed cycle counter and {count} programmable counters",
                    encoding.pmu
                ),
            });
    Check::ok("pmu", each.collect::<Vec<_>>().join("; "))
}

/// The kernel refuses the first member of a group that no counter is left for.
fn largest_group(encoding: &Encoding) -> usize {
    let mut members: Vec<OwnedFd> = Vec::new();
    while members.len() < MAX_COUNTERS
        && let Ok(member) = perf_event::open(
            &perf_event::attr(encoding),
            0,
            encoding.first_cpu(),
            members.first().map(AsFd::as_fd),
        )
    {
        members.push(member);
    }
    members.len()
}

fn watchdog() -> Check {
    match counters::watchdog_is_on() {
        true => Check::limited(
            "watchdog",
            "holds a counter on each CPU, so events multiplex sooner",
            "For one more counter while measuring: sysctl kernel.nmi_watchdog=0",
        ),
        false => Check::ok("watchdog", "holds no counter"),
    }
}
