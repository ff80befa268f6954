//! Looks parsed events up on a machine.

mod counter;
pub(super) mod definition;
mod terms;
pub(super) mod tracepoint;
mod universal;
mod unknown;

use anyhow::Result;

use self::terms::Settings;
use super::{
    Encoding, Event, Group, Kind, Machine, Origin, Source, generic,
    hardware::{self, Counter},
    modifiers::Modifiers,
    syntax::{self, Body, Spec},
};

/// An event, with what `explain` says about it.
#[derive(Clone, Debug)]
pub struct Resolved {
    pub event: Event,
    pub kind: Kind,
    pub origin: Origin,
    pub description: String,
    /// A match outside the cores for a name that the cores have too.
    pub incidental: bool,
    pub modifiers: Modifiers,
    /// For each PMU, the counters that the vendor's table allows.
    pub allowed_counters: Vec<(String, String)>,
}

impl Resolved {
    fn new(name: &str, source: Source, kind: Kind, origin: Origin, description: &str) -> Self {
        let is_time = match &source {
            Source::Counter(encodings) => encodings
                .iter()
                .all(|e| e.kind == generic::TYPE_SOFTWARE && e.config < 2),
            source => matches!(source, Source::OffCpu | Source::RunqueueWait),
        };
        let unit = if is_time { "ns" } else { "" }.to_owned();
        let event = Event {
            name: name.to_owned(),
            unit,
            scale: 1.0,
            source,
            group: None,
            rate: None,
        };
        Self {
            event,
            kind,
            origin,
            description: description.to_owned(),
            incidental: false,
            modifiers: Modifiers::default(),
            allowed_counters: Vec::new(),
        }
    }
}

/// Resolves one `-e` argument, without any `duration_time`. Its groups are numbered from 0, with gaps.
pub fn list(text: &str, machine: &dyn Machine) -> Result<Vec<Resolved>> {
    let mut all = Vec::new();
    for (id, item) in syntax::list(text)?.iter().enumerate() {
        let weak = item.specs.iter().any(|spec| spec.modifiers.has('W'));
        let group = item.braced.then_some(Group {
            id,
            weak,
            leader_samples: true,
        });
        for (index, spec) in item
            .specs
            .iter()
            .filter(|spec| !spec.is_duration())
            .enumerate()
        {
            let found = one(spec, index == 0, machine)?;
            if found.is_empty() {
                return Err(unknown::error(spec, machine)?);
            }
            for mut resolved in found {
                resolved.event.group = group.filter(|_| !resolved.incidental);
                all.push(resolved);
            }
        }
    }
    Ok(all)
}

/// The first event that `text` names, if it names any.
pub fn first(text: &str, machine: &dyn Machine) -> Option<Resolved> {
    list(text, machine).ok()?.into_iter().next()
}

/// Cheaper than `list` for an unknown name, since it looks for no suggestion.
pub fn is_event(text: &str, machine: &dyn Machine) -> bool {
    let known = |spec: &Spec<'_>| one(spec, true, machine).is_ok_and(|found| !found.is_empty());
    syntax::list(text).is_ok_and(|items| items.iter().flat_map(|item| &item.specs).all(known))
}

fn one(spec: &Spec<'_>, leader: bool, machine: &dyn Machine) -> Result<Vec<Resolved>> {
    if spec.modifiers.precision() > 3 {
        return Err(spec.place.error("the highest precision is :ppp"));
    }
    let (settings, terms) = Settings::take(&spec.terms)?;
    let mut found = match (&spec.body, universal::resolve(spec)) {
        (_, Some(resolved)) => vec![terms::without_pmu(resolved, &terms)?],
        (&Body::Name(name), _) => counter::resolve(spec, name, &terms, machine)?,
        (&Body::Tracepoint { category, name }, _) => {
            let matches = tracepoint::resolve(spec, category, name, machine)?.into_iter();
            matches
                .map(|found| terms::without_pmu(found, &terms))
                .collect::<Result<_>>()?
        }
        _ => Vec::new(),
    };
    for Resolved {
        event,
        incidental,
        modifiers,
        ..
    } in &mut found
    {
        modifiers.clone_from(&spec.modifiers);
        event.rate = settings.rate;
        if let Some(name) = settings.name.filter(|_| !*incidental) {
            event.name = name.to_owned();
        }
        if let Source::Counter(encodings) = &mut event.source {
            for encoding in encodings.iter_mut() {
                finish(encoding, &spec.modifiers, leader, machine);
            }
            // Stacks from only some types of core would be charged with the others' counts.
            if encodings.iter().any(|encoding| encoding.count_only) {
                encodings
                    .iter_mut()
                    .for_each(|encoding| encoding.count_only = true);
            }
        } else if matches!(event.source, Source::OffCpu | Source::RunqueueWait)
            && ['u', 'k']
                .into_iter()
                .any(|mode| spec.modifiers.excludes(mode))
        {
            return Err(spec
                .place
                .error("time off a CPU is in neither user nor kernel mode; drop the modifier"));
        }
    }
    Ok(found)
}

pub(super) fn finish(
    encoding: &mut Encoding,
    modifiers: &Modifiers,
    leader: bool,
    machine: &dyn Machine,
) {
    let counter = hardware::counter(encoding, machine);
    let filters_guests = counter.is_some() || encoding.kind <= generic::TYPE_BREAKPOINT;
    modifiers.apply(encoding, leader, filters_guests);
    encoding.count_only = encoding.uncore
        || encoding.pmu == "msr"
        || matches!(counter, Some(Counter::Slots | Counter::ShareOfSlots));
    if encoding.precise_ip > 0
        && let Some(working) = precise_variant(encoding, machine)
    {
        *encoding = working;
    }
}

/// The most precise form that opens. AMD's precise sampling refuses `exclude_guest`.
fn precise_variant(asked: &Encoding, machine: &dyn Machine) -> Option<Encoding> {
    let lowest = if asked.precise_max {
        0
    } else {
        asked.precise_ip
    };
    let mut variants = (lowest..=asked.precise_ip).rev().flat_map(|precise_ip| {
        [asked.exclude_guest, false].map(|exclude_guest| Encoding {
            precise_ip,
            exclude_guest,
            ..asked.clone()
        })
    });
    variants.find(|variant| machine.opens(variant) == Some(true))
}
