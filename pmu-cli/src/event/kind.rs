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

impl Kind {
    pub fn name(self) -> String {
        format!("{self:?}").to_ascii_lowercase()
    }

    pub fn meaning(self) -> &'static str {
        match self {
            Self::Hardware => {
                "a generic name, which the kernel maps to a counter of each CPU model"
            }
            Self::Cache => {
                "a generic CACHE-OP-RESULT name, which the kernel maps where the CPU has a match"
            }
            Self::Software => "counted by the kernel itself, so it works in any virtual machine",
            Self::Scheduler => "pmutrace's own; with cpu-clock they add up to a thread's wall time",
            Self::Metric => {
                "a formula over events, for totals and for each row; ask for it with -M"
            }
            Self::Pmu => "named in sysfs by a driver, for the cores or for a unit outside them",
            Self::Vendor => {
                "specific to a CPU model: from its maker's table, or a portable name for such an event"
            }
            Self::Raw => "given by its code, from the CPU's manual",
            Self::Breakpoint => "an address that a debug register watches",
            Self::Probe => "a place in code, instrumented while pmutrace runs",
            Self::Tracepoint => "a marker built into the kernel",
        }
    }
}

impl Origin {
    pub fn meaning(self) -> &'static str {
        match self {
            Self::Vendor => "vendor: the CPU maker's table",
            Self::Sysfs => "sysfs: the driver's definition in /sys/bus/event_source/devices",
            Self::Generic => "generic: an id that is the same on every machine",
            Self::Tracefs => "tracefs: the kernel's list of tracepoints",
            Self::Pmutrace => "pmutrace: its own definition",
            Self::Typed => "typed: encoded as written",
        }
    }
}
