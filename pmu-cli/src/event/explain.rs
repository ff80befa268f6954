//! Where an event or metric comes from, and what it programs.

use anyhow::Result;
use indexmap::{IndexMap, IndexSet};
use serde::{Serialize, Serializer};

use super::{
    Encoding, Format, Kind, Machine, Metric, Origin, Probe, Source, generic,
    hardware::{self, Counter},
    metric, planner,
    resolve::{self, Resolved},
    syscall,
};

pub enum Explanation {
    /// One for each match of a glob, member of a group, or family of PMUs.
    Events(Vec<EventFacts>),
    Metrics(MetricFacts),
}

pub struct EventFacts {
    pub resolved: Resolved,
    pub encodings: Vec<EncodingFacts>,
}

#[derive(Serialize)]
pub struct EncodingFacts {
    /// The name that a report gives it.
    pub event: String,
    pub pmu: String,
    #[serde(rename = "type")]
    pub kind: u32,
    pub config: Hex,
    pub config1: Hex,
    pub config2: Hex,
    pub config3: Hex,
    pub bp_type: u32,
    pub exclude_user: bool,
    pub exclude_kernel: bool,
    pub exclude_hv: bool,
    pub exclude_idle: bool,
    pub exclude_host: bool,
    pub exclude_guest: bool,
    pub pinned: bool,
    pub exclusive: bool,
    pub precise_ip: u8,
    /// Such as `event=0x0e umask=0x01 inv cmask=1`; empty for an id.
    pub fields: String,
    pub cpus: Option<Vec<u32>>,
    pub counter: String,
    pub scope: &'static str,
    pub can_sample: bool,
    pub whole_machine_only: bool,
    /// The PMU is not in sysfs, so its type and layout are the usual ones for the CPU.
    pub assumed: bool,
    #[serde(skip)]
    pub encoding: Encoding,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Hex(pub u64);

impl Serialize for Hex {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{:#x}", self.0))
    }
}

pub struct MetricFacts {
    pub description: String,
    pub metrics: Vec<Metric>,
    /// The description of each event in the formulas.
    pub events: IndexMap<String, String>,
}

pub fn explain(text: &str, machine: &dyn Machine) -> Result<Explanation> {
    let (metrics, description) = if let Some(builtin) = metric::builtin(text, &[], machine)? {
        (builtin.metrics, builtin.description)
    } else if text
        .split_once('=')
        .is_some_and(|(name, _)| !name.contains('/'))
    {
        let mut metrics = planner::plan(&[], &[text.to_owned()], machine)?.metrics;
        metrics.truncate(1);
        (metrics, "A formula of your own".to_owned())
    } else {
        let events = resolve::list(text, machine)?.into_iter().map(|resolved| {
            let encodings = encodings(&resolved, machine).into_iter();
            let encodings = encodings
                .map(|encoding| facts(encoding, &resolved, machine))
                .collect();
            EventFacts {
                resolved,
                encodings,
            }
        });
        return Ok(Explanation::Events(events.collect()));
    };
    let mut events = IndexMap::new();
    for name in metrics
        .iter()
        .flat_map(Metric::events)
        .collect::<IndexSet<_>>()
    {
        let first = resolve::list(&name, machine)?.into_iter().next();
        events.insert(
            name,
            first.map(|found| found.description).unwrap_or_default(),
        );
    }
    Ok(Explanation::Metrics(MetricFacts {
        description,
        metrics,
        events,
    }))
}

/// For a tracepoint or probe, which a BPF program attaches to, the event that perf would open.
fn encodings(resolved: &Resolved, machine: &dyn Machine) -> Vec<Encoding> {
    let tracepoint = |category: &str, name: &str| {
        let id = machine.tracepoint(category, name).ok()??.id?;
        Some(("tracepoint", generic::TYPE_TRACEPOINT, id))
    };
    let found = match &resolved.event.source {
        Source::Counter(encodings) => return encodings.clone(),
        Source::Tracepoint { category, name } => tracepoint(category, name),
        Source::Syscall { number, exit } => syscall::all()
            .find(|call| call.number == *number)
            .and_then(|call| {
                let end = if *exit { "exit" } else { "enter" };
                tracepoint("syscalls", &format!("sys_{end}_{}", call.traced_as))
            }),
        Source::Probe(probe) => {
            let name = if matches!(probe, Probe::Kprobe { .. }) {
                "kprobe"
            } else {
                "uprobe"
            };
            machine
                .pmus()
                .iter()
                .find(|pmu| pmu.name == name)
                .map(|pmu| (name, pmu.kind, 0))
        }
        Source::OffCpu | Source::RunqueueWait => None,
    };
    let encoding = found.map(|(pmu, kind, config)| {
        let mut encoding = Encoding {
            pmu: pmu.to_owned(),
            kind,
            config,
            ..Encoding::default()
        };
        resolved.modifiers.apply(&mut encoding, true, true);
        encoding
    });
    encoding.into_iter().collect()
}

fn facts(encoding: Encoding, resolved: &Resolved, machine: &dyn Machine) -> EncodingFacts {
    let pmu = machine.pmus().iter().find(|pmu| pmu.name == encoding.pmu);
    let is_id = resolved.origin == Origin::Generic
        || resolved.kind == Kind::Probe
        || encoding.kind < generic::TYPE_RAW;
    let formats = pmu
        .filter(|_| !is_id)
        .map_or(&[][..], |pmu| machine.formats(pmu));
    let whole_core = formats
        .iter()
        .any(|format| format.name == "any" && format.get(&encoding) == 1);
    EncodingFacts {
        event: resolved.event.name.clone(),
        pmu: encoding.pmu.clone(),
        kind: encoding.kind,
        config: Hex(encoding.config),
        config1: Hex(encoding.config1),
        config2: Hex(encoding.config2),
        config3: Hex(encoding.config3),
        bp_type: encoding.breakpoint_type,
        exclude_user: encoding.exclude_user,
        exclude_kernel: encoding.exclude_kernel,
        exclude_hv: encoding.exclude_hv,
        exclude_idle: encoding.exclude_idle,
        exclude_host: encoding.exclude_host,
        exclude_guest: encoding.exclude_guest,
        pinned: encoding.pinned,
        exclusive: encoding.exclusive,
        precise_ip: encoding.precise_ip,
        fields: fields(&encoding, formats),
        cpus: encoding.cpus.clone(),
        counter: counter(&encoding, resolved, machine),
        scope: match (encoding.uncore, whole_core) {
            (true, _) if encoding.pmu.ends_with("_core") => "core",
            (true, _) => "package",
            (false, true) => "core",
            (false, false) => "thread",
        },
        can_sample: !encoding.count_only,
        whole_machine_only: resolved.incidental,
        assumed: pmu.is_some_and(|pmu| pmu.assumed),
        encoding,
    }
}

fn fields(encoding: &Encoding, formats: &[Format]) -> String {
    // Intel's fields in `config1` overlap, and the event says which of them applies.
    let meant = match encoding.config & 0xff {
        0xcd | 0x0b | 0xd0 => "ldlat",
        0xc6 => "frontend",
        _ => "offcore_rsp",
    };
    let mut candidates: Vec<_> = formats
        .iter()
        .filter(|format| format.name == "event" || format.get(encoding) != 0)
        .collect();
    candidates.sort_by_key(|format| (format.name != meant, std::cmp::Reverse(format.max())));
    let mut shown: Vec<&Format> = Vec::new();
    for format in candidates {
        if !shown.iter().any(|other| other.overlaps(format)) {
            shown.push(format);
        }
    }
    shown.sort_by_key(|format| format.position());
    let terms = shown.iter().map(
        |format| match (format.name.as_str(), format.get(encoding)) {
            (name, 1) if format.max() == 1 => name.to_owned(),
            (name @ ("cmask" | "ldlat" | "thresh"), value) => format!("{name}={value}"),
            (name, value) => format!("{name}={value:#04x}"),
        },
    );
    terms.collect::<Vec<_>>().join(" ")
}

fn counter(encoding: &Encoding, resolved: &Resolved, machine: &dyn Machine) -> String {
    let allowed = resolved
        .allowed_counters
        .iter()
        .find(|(pmu, _)| *pmu == encoding.pmu);
    let allowed = allowed.map_or("", |(_, counters)| counters);
    let programmable = match allowed.starts_with(|c: char| c.is_ascii_digit()) {
        true => format!("programmable: one of {allowed}"),
        false => "programmable".to_owned(),
    };
    match hardware::counter(encoding, machine) {
        Some(Counter::Programmable) => programmable,
        Some(Counter::Fixed(name)) => format!("fixed: {name}"),
        Some(Counter::Slots) => "fixed: counter 3".to_owned(),
        Some(Counter::ShareOfSlots) => {
            "fixed: a share of counter 3, so slots leads its group".to_owned()
        }
        None if encoding.uncore && (allowed.is_empty() || programmable.contains(':')) => format!(
            "the box's own{}",
            programmable.trim_start_matches("programmable")
        ),
        None if encoding.uncore => "fixed, in the box".to_owned(),
        None if encoding.kind == generic::TYPE_BREAKPOINT => "a debug register".to_owned(),
        None if encoding.pmu == "msr" => "none: a register that always counts".to_owned(),
        None if matches!(resolved.kind, Kind::Pmu | Kind::Raw)
            && encoding.kind > generic::TYPE_BREAKPOINT =>
        {
            "the PMU's own".to_owned()
        }
        None => "none: the kernel counts it".to_owned(),
    }
}
