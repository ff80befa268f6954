//! The families that `/metrics` has.

use std::fmt;

use super::{
    counters::{Counters, EventTotal},
    exposition::{Exposition, labels},
    own_cost,
    store::Store,
};
use crate::profile::Cgroup;

/// Stands for every cgroup that has no series of its own.
const OTHER: &str = "[other]";

pub fn render(store: &Store) -> String {
    let mut page = Exposition::default();
    by_cgroup(&mut page, &store.counters);
    by_event(&mut page, &store.counters);
    spans(&mut page, &store.counters);
    health(&mut page, store);
    own_cost::write(&mut page);
    page.text
}

/// An amount in its event's unit, exact where it is a count.
struct Amount(u128, f64);

impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self(count, 1.0) => count.fmt(f),
            Self(count, scale) => (count as f64 * scale).fmt(f),
        }
    }
}

fn event_label(event: &EventTotal) -> String {
    labels([("event", &*event.info.name)])
}

fn cgroup_labels(cgroup: &Cgroup) -> String {
    let names = [
        ("unit", &cgroup.unit),
        ("container", &cgroup.container),
        ("pod", &cgroup.pod),
        ("namespace", &cgroup.namespace),
    ];
    let known = (names.into_iter()).filter_map(|(label, name)| Some((label, name.as_deref()?)));
    labels([("cgroup", &*cgroup.path)].into_iter().chain(known))
}

/// An event that has never had a counter is left out: its value is unknown, not zero.
fn counted(counters: &Counters) -> impl Iterator<Item = (usize, &EventTotal)> {
    (counters.events.iter().enumerate()).filter(|(_, event)| !event.running.is_zero())
}

fn by_cgroup(page: &mut Exposition, counters: &Counters) {
    let help = "Events that a cgroup's own tasks caused, without the cgroups below it.";
    page.family("pmutrace_events_total", help);
    let cgroups: Vec<_> = (counters.cgroups.values())
        .map(|series| (cgroup_labels(&series.cgroup), &series.amounts))
        .collect();
    let other = labels([("cgroup", OTHER)]);
    for (index, event) in counted(counters).filter(|(_, event)| !event.info.uncore) {
        let (name, scale) = (event_label(event), event.info.scale);
        for (cgroup, amounts) in &cgroups {
            page.sample(&[&name, cgroup], Amount(amounts[index], scale));
        }
        page.sample(&[&name, &other], Amount(event.other, scale));
    }
}

fn by_event(page: &mut Exposition, counters: &Counters) {
    let mut amounts = |name, help, amount: fn(&EventTotal) -> Option<u128>| {
        page.family(name, help);
        for (_, event) in counted(counters) {
            if let Some(amount) = amount(event) {
                page.sample(&[&event_label(event)], Amount(amount, event.info.scale));
            }
        }
    };
    let help = "Events of all that is measured, removed cgroups included.";
    amounts("pmutrace_target_events_total", help, |it| Some(it.total));
    let help = "The last values of the series that have expired.";
    amounts("pmutrace_expired_events_total", help, |it| Some(it.expired));
    let help = "Events that the idle task caused, on a whole machine.";
    amounts("pmutrace_idle_events_total", help, |it| it.idle);

    let mut states = |name, help, state: fn(&EventTotal) -> f64| {
        page.family(name, help);
        for event in &counters.events {
            page.sample(&[&event_label(event)], state(event));
        }
    };
    let help = "The share of the latest time that the event was on a counter.";
    states("pmutrace_event_running_ratio", help, |it| it.info.running);
    let help = "Time that the event was on a counter.";
    states("pmutrace_event_running_seconds_total", help, |it| {
        it.running.as_secs_f64()
    });
    let help = "Time for which throttling made the event's values a lower bound.";
    states("pmutrace_event_throttled_seconds_total", help, |it| {
        it.throttled.as_secs_f64()
    });

    page.family(
        "pmutrace_event_info",
        "An event and the unit of its values.",
    );
    for EventTotal { info, .. } in &counters.events {
        page.sample(
            &[&labels([
                ("event", &*info.name),
                ("event_unit", &info.unit),
            ])],
            1,
        );
    }
}

fn spans(page: &mut Exposition, counters: &Counters) {
    if counters.spans.is_empty() {
        return;
    }
    let spans = || (counters.spans.iter()).map(|(name, sums)| (labels([("span", &**name)]), sums));
    page.family("pmutrace_span_calls_total", "Finished calls of a span.");
    spans().for_each(|(span, (calls, _))| page.sample(&[&span], calls));
    page.family(
        "pmutrace_span_seconds_total",
        "Wall time of a span's calls.",
    );
    spans().for_each(|(span, (_, ns))| page.sample(&[&span], *ns as f64 / 1e9));
}

fn health(page: &mut Exposition, store: &Store) {
    let counters = &store.counters;
    page.family("pmutrace_lost_total", "Data that was lost, by cause.");
    for (cause, count) in &counters.lost {
        page.sample(&[&labels([("cause", &**cause)])], count);
    }
    page.family(
        "pmutrace_triggers_fired_total",
        "Times that a trigger fired for a cgroup.",
    );
    for watch in &store.watches {
        page.sample(&[&labels([("trigger", &*watch.rule.text)])], watch.fired);
    }
    page.family(
        "pmutrace_recordings_total",
        "Recordings for triggers and SIGUSR1.",
    );
    for (outcome, count) in [("saved", store.saved), ("failed", store.failed_saves)] {
        page.sample(&[&labels([("outcome", outcome)])], count);
    }
    page.family("pmutrace_build_info", "pmutrace's version.")
        .sample(&[&labels([("version", env!("CARGO_PKG_VERSION"))])], 1);

    #[rustfmt::skip]
    let singles = [
        ("pmutrace_measured_seconds_total", "Time that the counts cover.", counters.measured.as_secs_f64()),
        ("pmutrace_cgroups", "Cgroups with series of their own.", counters.cgroups.len() as f64),
        ("pmutrace_cgroups_limit", "The most cgroups that get series of their own.", counters.max_cgroups as f64),
        ("pmutrace_history_seconds", "How far back the flight recorder reaches.", store.history.length().as_secs_f64()),
        ("pmutrace_history_bytes", "Memory that the flight recorder holds.", store.history.bytes() as f64),
        ("pmutrace_kernel_memory_bytes", "Memory in eBPF maps and perf buffers.", store.kernel_memory as f64),
        ("process_start_time_seconds", "When measuring began, since the Unix epoch.", store.start_ns as f64 / 1e9),
    ];
    for (name, help, value) in singles {
        page.family(name, help).sample(&[], value);
    }
}
