//! Every event and metric of a machine, and whether it opens there.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use serde::Serialize;

use super::{
    Encoding, Kind, Machine, Metric, Pmu, Scope, generic, glob, metric,
    modifiers::Modifiers,
    portable,
    resolve::{self, Resolved, definition, tracepoint},
};

#[derive(Clone, Debug, Serialize)]
pub struct Entry {
    pub name: String,
    pub kind: Kind,
    pub description: String,
    /// It opens on this machine. For another, that has a PMU for it.
    pub available: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub aliases: Vec<&'static str>,
}

/// The forms of event that have no list: the form, its kind, what it counts, and its PMU.
#[rustfmt::skip]
const FORMS: [(&str, Kind, &str, &str); 6] = [
    ("rNNN", Kind::Raw, "A core event by its code in hex, such as r412e", "cpu"),
    ("PMU/TERM=VALUE,.../", Kind::Raw, "An event by its fields, such as cpu/event=0x0e,umask=1,inv,cmask=1/", "cpu"),
    ("mem:ADDRESS[/LENGTH][:ACCESS]", Kind::Breakpoint, "Reads (r), writes (w) or executions (x) of an address, such as mem:0x601040/8:w", "breakpoint"),
    ("uprobe:PATH:SYMBOL", Kind::Probe, "Calls of a function in an executable or library", "uprobe"),
    ("usdt:PATH:PROVIDER:NAME", Kind::Probe, "Hits of a marker that a program was built with", "uprobe"),
    ("kprobe:SYMBOL", Kind::Probe, "Calls of a kernel function", "kprobe"),
];

/// The entries of one kind whose name, or description, holds `pattern` or matches it as a glob.
pub fn entries(kind: Kind, pattern: &str, machine: &dyn Machine) -> Result<Vec<Entry>> {
    let pattern = pattern.trim().to_ascii_lowercase();
    let mut lister = Lister {
        kind,
        pattern,
        machine,
        entries: Vec::new(),
        tried: HashMap::new(),
    };
    match kind {
        Kind::Hardware => {
            lister.named(generic::HARDWARE.iter().map(|(spellings, _)| *spellings))?
        }
        Kind::Software => {
            lister.named(generic::SOFTWARE.iter().map(|(spellings, _)| *spellings))?
        }
        Kind::Cache => generic::cache_names().try_for_each(|name| lister.event(&name, &[]))?,
        Kind::Scheduler => generic::SCHEDULER
            .iter()
            .try_for_each(|(name, ..)| lister.event(name, &[]))?,
        Kind::Metric => lister.metrics(),
        Kind::Pmu => lister.aliases(),
        Kind::Vendor => lister.vendor()?,
        Kind::Raw | Kind::Breakpoint | Kind::Probe => lister.forms(),
        Kind::Tracepoint => {
            for name in machine.tracepoint_names()? {
                lister.add(name, &[], tracepoint::describe(name), |_| true);
            }
        }
    }
    Ok(lister.entries)
}

struct Lister<'a> {
    kind: Kind,
    pattern: String,
    machine: &'a dyn Machine,
    entries: Vec<Entry>,
    /// Whether an event opened, for each PMU on which one stands for all.
    tried: HashMap<String, bool>,
}

impl Lister<'_> {
    /// Opening takes time, so only the matches are tried.
    fn add(
        &mut self,
        name: &str,
        aliases: &[&'static str],
        description: String,
        available: impl FnOnce(&mut Self) -> bool,
    ) {
        let matches = |text: &str| match glob::is_pattern(&self.pattern) {
            true => glob::matches(&self.pattern, text),
            false => self.pattern.is_empty() || text.to_ascii_lowercase().contains(&self.pattern),
        };
        if [name, &description]
            .iter()
            .chain(aliases)
            .any(|text| matches(text))
        {
            let available = available(self);
            self.entries.push(Entry {
                name: name.to_owned(),
                kind: self.kind,
                description,
                available,
                aliases: aliases.to_vec(),
            });
        }
    }

    fn add_resolved(&mut self, name: &str, aliases: &[&'static str], resolved: Resolved) {
        let Resolved {
            event, description, ..
        } = resolved;
        self.add(name, aliases, description, |lister| {
            lister.any_opens(event.encodings())
        });
    }

    fn any_opens(&mut self, encodings: &[Encoding]) -> bool {
        encodings.is_empty() || encodings.iter().any(|encoding| self.opens(encoding))
    }

    fn opens(&mut self, encoding: &Encoding) -> bool {
        let machine = self.machine;
        let open = || {
            let mut encoding = encoding.clone();
            resolve::finish(&mut encoding, &Modifiers::default(), true, machine);
            machine.opens(&encoding).unwrap_or(true)
        };
        // Opening a software event patches the kernel's code, and a box takes any code.
        let alike = encoding.uncore && self.kind == Kind::Vendor
            || encoding.kind == generic::TYPE_SOFTWARE && encoding.config < 11;
        match alike {
            true => *self.tried.entry(encoding.pmu.clone()).or_insert_with(open),
            false => open(),
        }
    }

    fn event(&mut self, name: &str, aliases: &[&'static str]) -> Result<()> {
        if let Some(resolved) = resolve::list(name, self.machine)?.into_iter().next() {
            self.add_resolved(name, aliases, resolved);
        }
        Ok(())
    }

    fn named(&mut self, events: impl Iterator<Item = &'static [&'static str]>) -> Result<()> {
        events
            .into_iter()
            .try_for_each(|spellings| self.event(spellings[0], &spellings[1..]))
    }

    fn metrics(&mut self) {
        for name in metric::builtin_names() {
            match metric::builtin(name, &[], self.machine) {
                Ok(Some(builtin)) => self.add(name, &[], builtin.description, |lister| {
                    builtin
                        .metrics
                        .iter()
                        .flat_map(Metric::events)
                        .all(|event| {
                            let first = resolve::first(&event, lister.machine);
                            first.is_some_and(|found| lister.any_opens(found.event.encodings()))
                        })
                }),
                _ => self.add(name, &[], metric::purpose(name).to_owned(), |_| false),
            }
        }
    }

    /// An event that its PMU cannot encode is listed, with the reason, as not available.
    fn on_pmu(&mut self, shown: &str, name: &str, pmu: &Pmu) {
        match definition::named(pmu, name, &[], self.machine) {
            Ok(Some(resolved)) => self.add_resolved(shown, &[], resolved),
            Ok(None) => {}
            Err(error) => {
                let reason = error.root_cause().to_string();
                self.add(
                    shown,
                    &[],
                    reason.lines().next().unwrap_or_default().to_owned(),
                    |_| false,
                );
            }
        }
    }

    fn aliases(&mut self) {
        let mut seen = HashSet::new();
        for pmu in self.machine.pmus() {
            for alias in &pmu.aliases {
                let shown = match pmu.scope {
                    Scope::Core if generic::hardware(alias).is_some() => continue,
                    Scope::Core => alias.clone(),
                    _ => format!("{}/{alias}/", pmu.family()),
                };
                if seen.insert(shown.clone()) {
                    self.on_pmu(&shown, alias, pmu);
                }
            }
        }
    }

    fn vendor(&mut self) -> Result<()> {
        let machine = self.machine;
        for event in portable::ALL {
            let aliases = event.alias.as_slice();
            match resolve::first(event.name, machine) {
                Some(resolved) => self.add_resolved(event.name, aliases, resolved),
                None => self.add(
                    event.name,
                    aliases,
                    format!("{}. Not on this CPU", event.description),
                    |_| false,
                ),
            }
        }
        let mut seen = HashSet::new();
        for core in machine.core_pmus() {
            let mut boxes = HashMap::new();
            for namesakes in machine
                .vendor_table(core)?
                .events()
                .chunk_by(|a, b| a.name == b.name)
            {
                let event = &namesakes[0];
                if !seen.insert(&event.name) {
                    continue;
                }
                let pmu = namesakes.iter().find_map(|event| {
                    let first_box = || {
                        [core]
                            .into_iter()
                            .chain(machine.pmus())
                            .find(|pmu| event.is_on(pmu))
                    };
                    *boxes.entry(&event.pmu).or_insert_with(first_box)
                });
                match pmu {
                    Some(pmu) => self.on_pmu(&event.name, &event.name, pmu),
                    None if event.description.is_empty() => self.add(
                        &event.name,
                        &[],
                        format!("{}/{}/", event.pmu, event.terms),
                        |_| false,
                    ),
                    None => self.add(&event.name, &[], event.description.clone(), |_| false),
                }
            }
        }
        Ok(())
    }

    fn forms(&mut self) {
        let (kind, machine) = (self.kind, self.machine);
        for (form, _, description, pmu) in FORMS.into_iter().filter(|form| form.1 == kind) {
            self.add(form, &[], description.to_owned(), |lister| match pmu {
                "cpu" => resolve::first("cycles", machine)
                    .is_some_and(|found| lister.any_opens(found.event.encodings())),
                _ => machine.pmus().iter().any(|known| known.name == pmu),
            });
        }
    }
}
