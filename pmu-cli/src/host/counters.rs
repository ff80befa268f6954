//! Whether an event opens on this host and, when it does not, the cause and the fix.

use std::{io, os::fd::AsFd, path::Path};

use anyhow::anyhow;

use super::{cpuid, files::setting, pmu};
use crate::{
    event::{Encoding, Scope, generic, hardware},
    sys::perf_event,
};

const WORKS_ANYWHERE: &str = "These need none: cpu-clock, page-faults, context-switches, off-cpu, runqueue-wait, tracepoints and probes (`pmutrace list`)";

/// Opens the event, disabled, on pmutrace itself where the PMU allows, and closes it again.
pub fn try_open(encoding: &Encoding) -> io::Result<()> {
    let mut attr = perf_event::attr(encoding);
    attr.set_disabled(1);
    // Precision applies to samples, and x86 refuses it without them.
    if encoding.precise_ip > 0 {
        attr.sample_period = 1 << 20;
    }
    let cpu = encoding.first_cpu();
    let pid = if encoding.uncore { -1 } else { 0 };
    // Intel's `topdown-*` events open only in a group that `slots` leads.
    let is_share =
        encoding.kind == generic::TYPE_RAW && hardware::is_share_of_slots(encoding.config);
    let slots = perf_event::perf_event_attr {
        config: hardware::SLOTS,
        ..attr
    };
    let leader = is_share
        .then(|| perf_event::open(&slots, pid, cpu, None))
        .transpose()?;
    perf_event::open(&attr, pid, cpu, leader.as_ref().map(AsFd::as_fd)).map(drop)
}

pub fn opens(encoding: &Encoding) -> bool {
    try_open(encoding).is_ok()
}

/// Like `opens`, but without privilege it is enough that it opens for user mode.
pub fn exists(encoding: &Encoding) -> bool {
    try_open(encoding).map_or_else(
        |error| {
            error.kind() == io::ErrorKind::PermissionDenied
                && opens(&Encoding {
                    exclude_kernel: true,
                    ..encoding.clone()
                })
        },
        |()| true,
    )
}

/// The message for an error from `perf_event_open`.
pub fn open_error(name: &str, encoding: &Encoding, error: &io::Error) -> anyhow::Error {
    anyhow!("cannot count {name}: {}", cause(name, encoding, error))
}

pub fn cause(name: &str, encoding: &Encoding, error: &io::Error) -> String {
    if encoding.has_core_type()
        && let Some(reason) = why_no_counters()
    {
        return format!("this machine has no hardware counters.\n{reason}.\n{WORKS_ANYWHERE}");
    }
    let breakpoint = encoding.kind == generic::TYPE_BREAKPOINT;
    let filtered = encoding.exclude_user
        || encoding.exclude_kernel
        || encoding.exclude_idle
        || encoding.exclude_host;
    let pmu = &encoding.pmu;
    match error.raw_os_error().unwrap_or_default() {
        libc::EACCES | libc::EPERM => no_permission(),
        libc::ENOSYS => "this kernel, or a sandbox around pmutrace, has no perf_event_open; run on the host, on a kernel with CONFIG_PERF_EVENTS".into(),
        libc::EMFILE | libc::ENFILE => "out of file descriptors: each event takes one on each CPU; raise `ulimit -n`, or measure fewer events or CPUs".into(),
        libc::EBUSY => format!("another program holds the {pmu} PMU for itself; stop that profiler, or drop the :e modifier"),
        libc::ENOSPC if breakpoint => "no debug register is free: most CPUs have four, shared with debuggers; watch fewer addresses".into(),
        libc::EINVAL | libc::EOPNOTSUPP if breakpoint => "the CPU cannot watch that; use a length of 1, 2, 4 or 8 and an address aligned to it, and on x86 :w or :rw, since it cannot watch reads alone".into(),
        libc::EINVAL | libc::EOPNOTSUPP if encoding.precise_ip > 0 => "the CPU cannot sample it at that precision; use fewer :p, or :P for the best that it has".into(),
        libc::EINVAL | libc::EOPNOTSUPP if filtered => format!("the {pmu} PMU refused it, and may be unable to count only some modes; try without modifiers"),
        libc::ENOENT | libc::ENODEV | libc::ENXIO | libc::EOPNOTSUPP => format!("the {pmu} PMU does not have this event; `pmutrace list` shows those that it has"),
        libc::EINVAL => format!("the {pmu} PMU refused it: it lacks the event, or its group needs more counters than there are; see `pmutrace explain '{name}'`, or split the group"),
        _ => format!("{error}; `pmutrace doctor` shows what works here"),
    }
}

fn no_permission() -> String {
    if rustix::process::geteuid().is_root() {
        return "permission denied, even to root; in a container, add the capabilities BPF and PERFMON (SYS_ADMIN where kernel.perf_event_paranoid is over 2) and allow perf_event_open in its seccomp profile".into();
    }
    match setting("/proc/sys/kernel/perf_event_paranoid").parse::<i32>() {
        Ok(level @ 3..) => format!(
            "permission denied; run with sudo (kernel.perf_event_paranoid is {level}, so CAP_PERFMON is not enough)"
        ),
        _ => "permission denied; run with sudo, or with the capabilities CAP_BPF and CAP_PERFMON"
            .into(),
    }
}

/// The cause and the fix, if the kernel has no PMU for the cores.
pub fn why_no_counters() -> Option<&'static str> {
    let pmus = pmu::scan(Path::new("/sys/bus/event_source/devices"));
    if pmus.iter().any(|pmu| pmu.scope == Scope::Core) {
        return None;
    }
    Some(if cpuid::hypervisor().is_some() {
        "It is a virtual machine whose hypervisor hides the PMU: turn on its virtual PMU (QEMU: -cpu host,pmu=on), or use an instance type that has one, such as bare metal"
    } else {
        "The kernel found no PMU: a hypervisor or the firmware hides it, or the kernel is older than the CPU (`dmesg | grep -i -e pmu -e 'performance events'` tells)"
    })
}

/// The hard lockup watchdog keeps one counter on each CPU.
pub fn watchdog_is_on() -> bool {
    setting("/proc/sys/kernel/nmi_watchdog") == "1"
}
