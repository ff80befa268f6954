//! How an event is opened to count or to take stacks, and whether there are counters for both.

use std::{
    fs,
    os::fd::{AsFd, OwnedFd},
};

use perf_event_open_sys::bindings as perf;

use crate::{
    event::{Encoding, Rate},
    session::blueprint::{Blueprint, Nature},
    sys::perf_event::{self, perf_event_attr},
};

pub fn counting_attr(encoding: &Encoding) -> perf_event_attr {
    let mut attr = perf_event::attr(encoding);
    attr.set_disabled(1);
    attr.set_precise_ip(0);
    attr.read_format =
        (perf::PERF_FORMAT_TOTAL_TIME_ENABLED | perf::PERF_FORMAT_TOTAL_TIME_RUNNING).into();
    // Events that share a group or a buffer must share a clock, and some PMUs take no choice of one.
    if !encoding.uncore {
        attr.set_use_clockid(1);
        attr.clockid = libc::CLOCK_MONOTONIC;
    }
    attr
}

pub fn sampling_attr(encoding: &Encoding, rate: Rate) -> perf_event_attr {
    let mut attr = counting_attr(encoding);
    attr.set_sample_id_all(1);
    attr.sample_type = perf::PERF_SAMPLE_TIME.into();
    if encoding.precise_ip > 0 {
        attr.set_precise_ip(encoding.precise_ip.into());
        attr.sample_type |= u64::from(perf::PERF_SAMPLE_CALLCHAIN);
    }
    attr.set_freq(matches!(rate, Rate::Frequency(_)).into());
    attr.sample_period = match rate {
        Rate::Frequency(frequency) => frequency.into(),
        Rate::Period(period) => period,
    };
    attr
}

/// The kernel refuses a group that cannot be on the counters all at once.
pub fn twins_fit(blueprint: &Blueprint) -> bool {
    let hardware = || {
        blueprint
            .perf_events
            .iter()
            .filter(|event| matches!(event.nature, Nature::Hardware { can_sample: true }))
    };
    let twins: Vec<_> = hardware().filter(|event| event.sampler.is_some()).collect();
    if twins.is_empty() {
        return true;
    }
    let has_watchdog =
        fs::read("/proc/sys/kernel/nmi_watchdog").is_ok_and(|setting| setting.starts_with(b"1"));
    let watchdog = twins.first().copied().filter(|_| has_watchdog);
    let mut group: Vec<OwnedFd> = Vec::new();
    for encoding in hardware()
        .chain(twins.iter().copied())
        .chain(watchdog)
        .map(|event| &event.encodings[0])
    {
        let mut attr = counting_attr(encoding);
        // A disabled member is left out of the kernel's check.
        attr.set_disabled(group.is_empty().into());
        attr.set_enable_on_exec(group.is_empty().into());
        attr.set_pinned(0);
        match perf_event::open(&attr, 0, -1, group.first().map(AsFd::as_fd)) {
            Ok(fd) => group.push(fd),
            Err(_) => return false,
        }
    }
    true
}
