//! What a name means on one PMU: by the vendor's table, else by sysfs, else by its generic id.

use anyhow::{Context, Result};

use super::{Resolved, terms};
use crate::event::{
    Encoding, Kind, Machine, Origin, Pmu, Scope, Source, generic, hardware, portable,
    syntax::{self, Term},
    vendor::{self, VendorEvent},
};

/// The event `name` on this PMU with the `typed` terms applied, if the PMU has it.
pub fn named(
    pmu: &Pmu,
    name: &str,
    typed: &[Term<'_>],
    machine: &dyn Machine,
) -> Result<Option<Resolved>> {
    let lookup = Lookup {
        pmu,
        name,
        typed,
        machine,
    };
    let generic = generic::hardware(name);
    // No built-in table has a generic name or an event of `msr`, so these never load one.
    let table = match pmu.scope == Scope::Task || generic.is_some() && !machine.has_event_dir() {
        true => None,
        false => Some(machine.vendor_table(pmu)?),
    };
    let generic = generic.filter(|_| pmu.scope == Scope::Core);
    let mut resolved = if let Some(event) = table.and_then(|table| table.find(name, pmu)) {
        lookup.vendor(event)?
    } else if let Some(alias) = pmu
        .aliases
        .iter()
        .find(|alias| alias.eq_ignore_ascii_case(name))
    {
        lookup.sysfs(alias)?
    } else if let Some(generic) = &generic {
        lookup.generic(generic)?
    } else if let Some(table) = table
        && let Some(resolved) = lookup.derived(table)?
    {
        resolved
    } else {
        return Ok(None);
    };
    if let Some(generic) = generic {
        resolved.kind = if generic.kind == generic::TYPE_CACHE {
            Kind::Cache
        } else {
            Kind::Hardware
        };
        resolved.description = generic.description;
    }
    Ok(Some(resolved))
}

/// The event with this code, and the `typed` terms on top.
pub fn raw(pmu: &Pmu, config: u64, typed: &[Term<'_>], machine: &dyn Machine) -> Result<Resolved> {
    let mut encoding = Encoding {
        config,
        ..blank(pmu)
    };
    terms::apply(typed, machine.formats(pmu), &mut encoding)?;
    let description = format!("The event with this code on the {} PMU", pmu.family());
    Ok(Resolved::new(
        "",
        Source::Counter(vec![encoding]),
        Kind::Raw,
        Origin::Typed,
        &description,
    ))
}

fn blank(pmu: &Pmu) -> Encoding {
    let uncore = pmu.scope == Scope::Uncore;
    Encoding {
        pmu: pmu.name.clone(),
        cpus: pmu.cpus.clone(),
        uncore,
        kind: pmu.kind,
        ..Encoding::default()
    }
}

struct Lookup<'a> {
    pmu: &'a Pmu,
    name: &'a str,
    typed: &'a [Term<'a>],
    machine: &'a dyn Machine,
}

impl Lookup<'_> {
    fn vendor(&self, event: &VendorEvent) -> Result<Resolved> {
        let mut resolved = self.stored(&[&event.terms], Kind::Vendor, Origin::Vendor)?;
        if !event.description.is_empty() {
            resolved.description.clone_from(&event.description);
        }
        let (scale, unit) = event.scale_and_unit();
        (resolved.event.scale, resolved.event.unit) = (scale, unit.to_owned());
        resolved
            .allowed_counters
            .push((self.pmu.name.clone(), event.counters.clone()));
        Ok(resolved)
    }

    fn sysfs(&self, alias: &str) -> Result<Resolved> {
        let alias = self.machine.alias(self.pmu, alias)?;
        let mut resolved = self.stored(&[&alias.terms], Kind::Pmu, Origin::Sysfs)?;
        (resolved.event.scale, resolved.event.unit) = (alias.scale, alias.unit);
        Ok(resolved)
    }

    fn generic(&self, generic: &generic::Generic) -> Result<Resolved> {
        if let Some(term) = self
            .typed
            .iter()
            .find(|term| terms::field(&[], term.key).is_none())
        {
            return Err(term.place.error("a generic id has no fields to set; start from the CPU's own code, as in cpu/event=0x3c,cmask=1/"));
        }
        let hybrid = self.machine.core_pmus().len() > 1;
        let config = generic.config
            | if hybrid {
                u64::from(self.pmu.kind) << 32
            } else {
                0
            };
        let mut encoding = Encoding {
            kind: generic.kind,
            config,
            ..blank(self.pmu)
        };
        terms::apply(self.typed, &[], &mut encoding)?;
        Ok(Resolved::new(
            "",
            Source::Counter(vec![encoding]),
            Kind::Hardware,
            Origin::Generic,
            "",
        ))
    }

    /// The events that pmutrace derives from the vendor's: the portable ones, and those of `slots`.
    fn derived(&self, table: &vendor::VendorTable) -> Result<Option<Resolved>> {
        let Some(cpu) = self
            .machine
            .cpu(self.pmu)
            .filter(|_| self.pmu.scope == Scope::Core)
        else {
            return Ok(None);
        };
        if let Some((parts, description)) =
            portable::find(self.name).and_then(|event| event.on(self.pmu, cpu, table))
        {
            return Ok(Some(Resolved {
                description,
                ..self.stored(&parts, Kind::Vendor, Origin::Pmutrace)?
            }));
        }
        let of_slots = hardware::SLOTS_EVENTS
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(self.name));
        let of_slots = of_slots.filter(|_| table.find("topdown.slots", self.pmu).is_some());
        of_slots
            .map(|(_, terms)| self.stored(&[terms], Kind::Pmu, Origin::Vendor))
            .transpose()
    }

    fn stored(&self, parts: &[&str], kind: Kind, origin: Origin) -> Result<Resolved> {
        let mut encodings = Vec::new();
        for part in parts {
            let context = || format!("the {} PMU cannot encode {}", self.pmu.name, self.name);
            let mut encoding = self.encode(part).with_context(context)?;
            terms::apply(self.typed, self.machine.formats(self.pmu), &mut encoding)?;
            encodings.push(encoding);
        }
        let code = || format!("{}/{}/", self.pmu.family(), parts.join(" + "));
        let description = vendor::note(self.name).map_or_else(code, String::from);
        Ok(Resolved::new(
            "",
            Source::Counter(encodings),
            kind,
            origin,
            &description,
        ))
    }

    /// A stored term whose value is `?` must be among the typed ones.
    fn encode(&self, stored: &str) -> Result<Encoding> {
        let (_, stored) = terms::Settings::take(&syntax::bare_terms(stored)?)?;
        let (open, given): (Vec<_>, Vec<_>) =
            stored.into_iter().partition(|term| term.value == Some("?"));
        let is_typed = |term: &Term<'_>| {
            self.typed
                .iter()
                .any(|typed| typed.key.eq_ignore_ascii_case(term.key))
        };
        if let Some(term) = open.iter().find(|term| !is_typed(term)) {
            return Err(term
                .place
                .error(format_args!("add the term {}=VALUE", term.key)));
        }
        let mut encoding = blank(self.pmu);
        terms::apply(&given, self.machine.formats(self.pmu), &mut encoding)?;
        Ok(encoding)
    }
}
