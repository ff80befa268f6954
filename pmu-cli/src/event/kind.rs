//! The kinds of event, and the places that a definition can come from.

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Hardware,
    Cache,
    Software,
    Scheduler,
    Metric,
    Pmu,
    Vendor,
    Raw,
    Breakpoint,
    Probe,
    Tracepoint,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Origin {
    Vendor,
    Sysfs,
    Generic,
    Tracefs,
    Pmutrace,
    Typed,
}
