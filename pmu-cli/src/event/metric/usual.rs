//! The metrics over generic events. They appear by themselves when their events are measured.

use super::{Metric, same_name};
use crate::event::{generic, modifiers::Modifiers};

pub struct Usual {
    pub name: &'static str,
    pub formula: &'static str,
    pub unit: &'static str,
    pub description: &'static str,
}

const fn usual(
    name: &'static str,
    formula: &'static str,
    unit: &'static str,
    description: &'static str,
) -> Usual {
    Usual {
        name,
        formula,
        unit,
        description,
    }
}

#[rustfmt::skip]
pub const ALL: &[Usual] = &[
    usual("ipc", "instructions / cycles", "", "Instructions for each cycle; under 1, the code mostly waits, usually for memory"),
    usual("ghz", "cycles / cpu-clock", "GHz", "The clock frequency while running"),
    usual("cache-miss-rate", "100 * cache-misses / cache-references", "%", "The share of cache lookups that miss"),
    usual("cache-mpki", "1000 * cache-misses / instructions", "", "Cache misses in a thousand instructions"),
    usual("branch-miss-rate", "100 * branch-misses / branches", "%", "The share of branches that are predicted wrongly"),
    usual("branch-mpki", "1000 * branch-misses / instructions", "", "Mispredicted branches in a thousand instructions"),
    usual("l1d-miss-rate", "100 * L1-dcache-load-misses / L1-dcache-loads", "%", "The share of reads that miss the first-level data cache"),
    usual("l1d-mpki", "1000 * L1-dcache-load-misses / instructions", "", "First-level data cache read misses in a thousand instructions"),
    usual("l1i-mpki", "1000 * L1-icache-load-misses / instructions", "", "First-level instruction cache misses in a thousand instructions"),
    usual("llc-miss-rate", "100 * LLC-load-misses / LLC-loads", "%", "The share of last-level cache reads that miss"),
    usual("llc-mpki", "1000 * LLC-load-misses / instructions", "", "Last-level cache read misses in a thousand instructions"),
    usual("dtlb-miss-rate", "100 * dTLB-load-misses / dTLB-loads", "%", "The share of data TLB lookups that miss"),
    usual("dtlb-mpki", "1000 * dTLB-load-misses / instructions", "", "Data TLB misses in a thousand instructions"),
    usual("itlb-miss-rate", "100 * iTLB-load-misses / iTLB-loads", "%", "The share of instruction TLB lookups that miss"),
    usual("itlb-mpki", "1000 * iTLB-load-misses / instructions", "", "Instruction TLB misses in a thousand instructions"),
    usual("frontend-stalls", "100 * stalled-cycles-frontend / cycles", "%", "The share of cycles in which fetch and decode supplied no work"),
    usual("backend-stalls", "100 * stalled-cycles-backend / cycles", "%", "The share of cycles in which execution waited"),
];

impl Usual {
    fn metric(&self) -> Metric {
        Metric::new(self.name, self.formula, self.unit)
    }

    /// Over the measured events that count in `modes`, under whatever spelling they have.
    fn over(&self, measured: &[Measured<'_>], modes: Modes) -> Option<Metric> {
        let find = |wanted: &str| {
            let wanted = Measured::new(wanted)?;
            let same = |event: &&Measured<'_>| event.id == wanted.id && event.modes == modes;
            measured
                .iter()
                .find(same)
                .map(|event| event.name.to_owned())
        };
        let metric = self.metric();
        let complete = metric.events().iter().all(|event| find(event).is_some());
        complete.then(|| metric.renaming(&|event| find(event).unwrap_or_default()))
    }
}

/// Whether user mode, kernel mode and the host are left out.
type Modes = [bool; 3];

struct Measured<'a> {
    name: &'a str,
    id: (u32, u64),
    modes: Modes,
    modifiers: &'a str,
}

impl<'a> Measured<'a> {
    fn new(name: &'a str) -> Option<Self> {
        let (base, modifiers) = name.split_once(':').unwrap_or((name, ""));
        let parsed = if modifiers.is_empty() {
            Modifiers::default()
        } else {
            Modifiers::parse(modifiers)?
        };
        // The two clocks agree.
        let base = if base.eq_ignore_ascii_case("task-clock") {
            "cpu-clock"
        } else {
            base
        };
        let event = generic::hardware(base).or_else(|| generic::software(base))?;
        // A clock counts all the time, whatever its modifiers.
        let modes = match event.kind {
            generic::TYPE_SOFTWARE => Modes::default(),
            _ => [parsed.excludes('u'), parsed.excludes('k'), parsed.has('G')],
        };
        Some(Self {
            name,
            id: (event.kind, event.config),
            modes,
            modifiers,
        })
    }
}

/// The usual metrics that these events allow. Counts of different modes are never mixed: with
/// both `:u` and `:k` events there is an `ipc:u` and an `ipc:k`.
pub fn usual_metrics<S: AsRef<str>>(names: &[S]) -> Vec<Metric> {
    let measured: Vec<_> = names
        .iter()
        .filter_map(|name| Measured::new(name.as_ref()))
        .collect();
    if measured.len() < 2 {
        return Vec::new();
    }
    ALL.iter()
        .flat_map(|usual| variants(usual, &measured))
        .collect()
}

fn variants(usual: &Usual, measured: &[Measured<'_>]) -> Vec<Metric> {
    let mut modes: Vec<_> = measured
        .iter()
        .map(|event| (event.modes, event.modifiers))
        .collect();
    modes.sort_unstable();
    modes.dedup_by_key(|(modes, _)| *modes);
    let found: Vec<_> = modes
        .iter()
        .filter_map(|mode| Some((usual.over(measured, mode.0)?, mode)))
        .collect();
    let several = found.len() > 1;
    let named = found.into_iter().map(|(mut metric, (modes, modifiers))| {
        if several && *modes != Modes::default() {
            metric.name = format!("{}:{modifiers}", metric.name);
        }
        metric
    });
    named.collect()
}

/// A metric by name, over the given events where they allow it, and its description.
pub fn named<S: AsRef<str>>(name: &str, events: &[S]) -> Option<(Metric, &'static str)> {
    let usual = ALL.iter().find(|usual| same_name(usual.name, name))?;
    let allowed = usual_metrics(events)
        .into_iter()
        .find(|metric| metric.name == usual.name);
    Some((allowed.unwrap_or_else(|| usual.metric()), usual.description))
}
