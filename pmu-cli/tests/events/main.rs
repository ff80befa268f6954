//! Event names and metrics, resolved on made-up machines.

mod event_dir;
mod fuzz;
mod metrics;
mod names;
mod vector;

use pmutrace::{
    error::Failure,
    event::{self, Event, Plan},
    host::Catalog,
};
use pmutrace_tests::Sysfs;

fn catalog(sysfs: &Sysfs) -> Catalog {
    Catalog::of(Some(sysfs.path()), sysfs.cpuid.parse().ok(), None).unwrap()
}

fn cpu(id: &str) -> Catalog {
    Catalog::of(None, Some(id.parse().unwrap()), None).unwrap()
}

/// `events` and `metrics` are one argument each, or empty.
fn try_plan(events: &str, metrics: &str, catalog: &Catalog) -> anyhow::Result<Plan> {
    let argument = |text: &str| Vec::from_iter((!text.is_empty()).then(|| text.to_owned()));
    event::plan(&argument(events), &argument(metrics), catalog)
}

fn plan(events: &str, metrics: &str, catalog: &Catalog) -> Plan {
    try_plan(events, metrics, catalog).unwrap()
}

/// Each encoding's PMU, type and config.
fn codes(event: &Event) -> Vec<(&str, u32, u64)> {
    event
        .encodings()
        .iter()
        .map(|encoding| (encoding.pmu.as_str(), encoding.kind, encoding.config))
        .collect()
}

/// The exit status and the message.
fn failure<T: std::fmt::Debug>(result: anyhow::Result<T>) -> (u8, String) {
    let error = result.unwrap_err();
    (
        error
            .downcast_ref::<Failure>()
            .map_or(1, |failure| failure.status),
        format!("{error:#}"),
    )
}
