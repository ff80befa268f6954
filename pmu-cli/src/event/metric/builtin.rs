//! The metrics that have a name, whether their formula is the same everywhere or the CPU's own.

use anyhow::{Result, anyhow};

use super::{Metric, flops, formula, topdown, usual};
use crate::event::{Machine, Pmu, resolve::definition};

/// What a name stands for: one metric, or for `topdown` several.
pub struct Builtin {
    pub metrics: Vec<Metric>,
    pub description: String,
    /// What it leaves out on this machine.
    pub caveat: Option<String>,
}

pub fn builtin_names() -> impl Iterator<Item = &'static str> {
    let usual = usual::ALL.iter().map(|metric| metric.name);
    usual
        .chain(["topdown"])
        .chain(topdown::PARTS.map(|(name, _)| name))
        .chain(["flops", "gflops", "duration_time"])
}

/// What a metric with a formula for each CPU is, on any of them.
pub fn purpose(name: &str) -> &'static str {
    match name {
        "duration_time" => "The length of the report",
        "flops" => "Floating-point operations",
        "gflops" => "Billions of floating-point operations a second",
        "topdown" => {
            "Top-down level 1: the shares of issue slots that retire, are wasted on wrong predictions, or wait for the front end or the back end"
        }
        _ => topdown::PARTS
            .iter()
            .find(|(part, _)| *part == name)
            .map_or("", |(_, text)| text),
    }
}

/// Metric names ignore case, and `_` for `-`.
pub fn same_name(a: &str, b: &str) -> bool {
    a.trim()
        .replace('_', "-")
        .eq_ignore_ascii_case(&b.trim().replace('_', "-"))
}

/// `None` for an unknown name, and an error for a metric that this CPU cannot give. `measured`
/// holds the events that it should use where it can.
pub fn builtin(name: &str, measured: &[&str], machine: &dyn Machine) -> Result<Option<Builtin>> {
    if let Some((metric, description)) = usual::named(name, measured) {
        return Ok(Some(Builtin {
            metrics: vec![metric],
            description: description.to_owned(),
            caveat: None,
        }));
    }
    let Some(name) = builtin_names().find(|known| same_name(known, name)) else {
        return Ok(None);
    };
    if name == "duration_time" {
        let metrics = vec![Metric::duration()];
        return Ok(Some(Builtin {
            metrics,
            description: purpose(name).to_owned(),
            caveat: None,
        }));
    }
    let pmus = machine.core_pmus();
    let hybrid = pmus.len() > 1;
    let cores: Vec<_> = pmus
        .into_iter()
        .map(|pmu| Core {
            pmu,
            machine,
            hybrid,
        })
        .collect();
    let (found, needs) = match name {
        "flops" | "gflops" => (flops::metric(name, &cores), flops::NEEDS),
        _ => (topdown::metrics(name, &cores), topdown::NEEDS),
    };
    let cpu = machine.cpu_in_words();
    found
        .map(Some)
        .ok_or_else(|| anyhow!("{name} is not on this CPU ({cpu}): it needs {needs}"))
}

/// One type of core, for which a formula is chosen by the events that it has.
pub(super) struct Core<'a> {
    pub pmu: &'a Pmu,
    pub machine: &'a dyn Machine,
    pub hybrid: bool,
}

impl Core<'_> {
    pub fn has(&self, event: &str) -> bool {
        matches!(
            definition::named(self.pmu, event, &[], self.machine),
            Ok(Some(_))
        )
    }

    /// The formula with its events tied to this type of core, if it has them all.
    pub fn formula(&self, text: &str) -> Option<String> {
        let events = formula::parse(text, &|_| false).ok()?.events;
        events
            .iter()
            .all(|(event, _)| self.has(event))
            .then_some(())?;
        let tie = |event: &str| match self.hybrid {
            true => format!("{}/{event}/", self.pmu.name),
            false => event.to_owned(),
        };
        super::respell(text, &|_| false, &tie).ok()
    }
}
