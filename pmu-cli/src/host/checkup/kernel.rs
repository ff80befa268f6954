//! The kernel's features, and the privileges that pmutrace has.

use rustix::thread::{CapabilitySet, capabilities};

use super::{Check, setting};
use crate::{
    event::{Encoding, Machine, generic},
    host::{Catalog, cgroup, counters},
};

/// Under this limit, the default of 999 Hz for a few events at once is throttled.
const LOW_SAMPLE_RATE: u64 = 4000;

pub fn checks(catalog: &Catalog) -> Vec<Check> {
    let held = capabilities(None).map_or(CapabilitySet::empty(), |sets| sets.effective);
    let mut checks = vec![
        Check::ok("kernel", setting("/proc/sys/kernel/osrelease")),
        privileges(held),
        perf_events(),
        sample_rate(),
        kernel_symbols(held),
        tracepoints(catalog),
        match cgroup::Mount::of_this_host() {
            Ok(mount) => Check::ok("cgroups", format!("v2 at {}", mount.folder.display())),
            Err(error) => Check::limited("cgroups", "v2 is not mounted", format!("{error:#}")),
        },
    ];
    let optional = [
        ("uprobes", "uprobe", "CONFIG_UPROBE_EVENTS"),
        ("kprobes", "kprobe", "CONFIG_KPROBE_EVENTS"),
        ("breakpoints", "breakpoint", "CONFIG_HAVE_HW_BREAKPOINT"),
    ];
    for (name, pmu, option) in optional {
        checks.push(match catalog.pmus().iter().any(|known| known.name == pmu) {
            true => Check::ok(name, "in the kernel"),
            false => Check::limited(
                name,
                "not in the kernel",
                format!("Boot a kernel with {option}"),
            ),
        });
    }
    checks
}

fn privileges(held: CapabilitySet) -> Check {
    let has = |wanted| held.contains(wanted);
    let is_admin = has(CapabilitySet::SYS_ADMIN);
    if !is_admin && !has(CapabilitySet::BPF | CapabilitySet::PERFMON) {
        return Check::failed(
            "privileges",
            "lacks CAP_BPF and CAP_PERFMON",
            "Run with sudo, or grant those two, and CAP_SYS_PTRACE and CAP_SYSLOG for symbols",
        );
    }
    let optional = [
        (
            CapabilitySet::SYS_PTRACE,
            "CAP_SYS_PTRACE (symbols of other users' processes)",
        ),
        (
            CapabilitySet::SYS_ADMIN,
            "CAP_SYS_ADMIN (uprobes, and tracefs where it is not mounted)",
        ),
    ];
    let lacking: Vec<_> = optional
        .iter()
        .filter(|(wanted, _)| !has(*wanted))
        .map(|(_, what)| *what)
        .collect();
    match lacking.is_empty() {
        true => Check::ok("privileges", "all that pmutrace uses"),
        false => Check::limited(
            "privileges",
            format!("lacks {}", lacking.join(" and ")),
            "Run with sudo, or grant what is lacking",
        ),
    }
}

fn perf_events() -> Check {
    let clock = Encoding {
        pmu: "software".to_owned(),
        kind: generic::TYPE_SOFTWARE,
        ..Encoding::default()
    };
    let paranoid = format!(
        "kernel.perf_event_paranoid is {}",
        setting("/proc/sys/kernel/perf_event_paranoid")
    );
    match counters::try_open(&clock) {
        Ok(()) => Check::ok("perf events", format!("cpu-clock opens; {paranoid}")),
        Err(error) => Check::failed(
            "perf events",
            format!("cpu-clock does not open; {paranoid}"),
            counters::cause("cpu-clock", &clock, &error),
        ),
    }
}

fn sample_rate() -> Check {
    let limit = setting("/proc/sys/kernel/perf_event_max_sample_rate");
    let found = format!("at most {limit} a second on each CPU");
    match limit.parse::<u64>() {
        Ok(..LOW_SAMPLE_RATE) => Check::limited(
            "sample rate",
            found,
            "Use a lower --freq, or: sysctl kernel.perf_event_max_sample_rate=25000",
        ),
        _ => Check::ok("sample rate", found),
    }
}

fn kernel_symbols(held: CapabilitySet) -> Check {
    const NAME: &str = "kernel symbols";
    let open_to_all = setting("/proc/sys/kernel/perf_event_paranoid")
        .parse::<i32>()
        .is_ok_and(|level| level <= 1);
    match setting("/proc/sys/kernel/kptr_restrict").as_str() {
        "2" => Check::limited(
            NAME,
            "hidden by kernel.kptr_restrict=2, so kernel frames have no names",
            "sysctl kernel.kptr_restrict=1",
        ),
        level if held.contains(CapabilitySet::SYSLOG) || level == "0" && open_to_all => {
            Check::ok(NAME, "readable in /proc/kallsyms")
        }
        _ => Check::limited(
            NAME,
            "hidden, so kernel frames have no names",
            "Run with sudo, or grant CAP_SYSLOG",
        ),
    }
}

fn tracepoints(catalog: &Catalog) -> Check {
    match catalog.tracepoint_names() {
        Ok(names) => Check::ok("tracepoints", format!("{} in tracefs", names.len())),
        Err(_) => Check::limited(
            "tracepoints",
            "tracefs cannot be read, so globs do not work; exact names do",
            "Run with sudo, on a kernel with CONFIG_FTRACE",
        ),
    }
}
