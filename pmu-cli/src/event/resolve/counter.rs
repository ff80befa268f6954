//! Events on a PMU: `NAME`, `NAME/TERMS/` and `PMU/TERMS/`.

use anyhow::{Context, Result};
use indexmap::IndexMap;

use super::{Resolved, terms};
use crate::event::{
    Encoding, Kind, Machine, Origin, Pmu, Scope, Source, generic, suggest,
    syntax::{self, Spec, Term},
};

pub fn resolve(
    spec: &Spec<'_>,
    name: &str,
    terms: &[Term<'_>],
    machine: &dyn Machine,
) -> Result<Vec<Resolved>> {
    let has_slashes = spec.text[name.len()..].starts_with('/');
    let pmus = if has_slashes {
        named_pmus(name, machine)
    } else {
        Vec::new()
    };
    let found = match pmus.is_empty() {
        true => by_event_name(name, terms, machine)?,
        false => by_pmu_name(&pmus, terms, machine)?,
    };
    if found.is_empty() {
        return Err(unknown(spec, name, has_slashes, machine));
    }
    Ok(merge(spec, name, !pmus.is_empty(), found))
}

fn named_pmus<'a>(name: &str, machine: &'a dyn Machine) -> Vec<&'a Pmu> {
    let pmus = machine.pmus().iter();
    if let Some(exact) = pmus.clone().find(|pmu| pmu.name.eq_ignore_ascii_case(name)) {
        return vec![exact];
    }
    let is_cpu = name.eq_ignore_ascii_case("cpu");
    pmus.filter(|pmu| pmu.answers_to(name) || is_cpu && pmu.scope == Scope::Core)
        .collect()
}

fn by_event_name<'a>(
    name: &str,
    terms: &[Term<'_>],
    machine: &'a dyn Machine,
) -> Result<Vec<(&'a Pmu, Resolved)>> {
    let mut found = Vec::new();
    for pmu in machine.pmus() {
        if let Some(resolved) = on_pmu(pmu, Some(name), terms, machine)? {
            found.push((pmu, resolved));
        }
    }
    // `read` or `rdac` may be some PMU's event, so a raw code comes last.
    if found.is_empty()
        && let Some(code) = syntax::raw_code(name)
    {
        let cores = machine.core_pmus();
        for &pmu in &cores {
            let kind = if cores.len() > 1 {
                pmu.kind
            } else {
                generic::TYPE_RAW
            };
            let encoding = Encoding {
                kind,
                config: code,
                ..blank(pmu)
            };
            found.push((
                pmu,
                finish(Definition::typed(encoding), pmu, terms, machine)?,
            ));
        }
    }
    Ok(found)
}

fn by_pmu_name<'a>(
    pmus: &[&'a Pmu],
    terms: &[Term<'_>],
    machine: &dyn Machine,
) -> Result<Vec<(&'a Pmu, Resolved)>> {
    let mut found = Vec::new();
    let mut missing = None;
    for &pmu in pmus {
        let formats = machine.formats(pmu);
        let mut fields = terms.to_vec();
        let event = terms
            .iter()
            .enumerate()
            .find_map(|(at, term)| Some((at, event_name(term, formats)?)));
        let Some((at, name)) = event else {
            found.extend(on_pmu(pmu, None, terms, machine)?.map(|resolved| (pmu, resolved)));
            continue;
        };
        let term = fields.remove(at);
        if let Some(resolved) = on_pmu(pmu, Some(name), &fields, machine)? {
            found.push((pmu, resolved));
        } else if let Some(config) = syntax::raw_code(name) {
            let definition = Definition::typed(Encoding {
                config,
                ..blank(pmu)
            });
            found.push((pmu, finish(definition, pmu, &fields, machine)?));
        } else {
            missing = Some((pmu, name, term));
        }
    }
    if found.is_empty()
        && let Some((pmu, name, term)) = missing
    {
        let fields = machine.formats(pmu).iter().map(|format| &format.name);
        let fallback = format!("`pmutrace list {}` shows its events", pmu.family());
        let advice = suggest::advice(name, pmu.aliases.iter().chain(fields), &fallback);
        return Err(term.place.error(format_args!(
            "{} has no event or term `{name}`{advice}",
            pmu.name
        )));
    }
    Ok(found)
}

/// The event that a term names: `cpu/NAME/`, or `cpu/event=NAME/`.
fn event_name<'a>(term: &Term<'a>, formats: &[crate::event::Format]) -> Option<&'a str> {
    match term.value {
        None => terms::field(formats, term.key)
            .is_none()
            .then_some(term.key),
        Some(value) => {
            let is_name = !value.starts_with(|c: char| c.is_ascii_digit());
            (is_name && term.key.eq_ignore_ascii_case("event")).then_some(value)
        }
    }
}

/// What a name means on one PMU, before the typed terms.
struct Definition {
    encoding: Encoding,
    kind: Kind,
    origin: Origin,
    description: String,
    unit: String,
    scale: f64,
}

impl Definition {
    fn typed(encoding: Encoding) -> Self {
        let description = format!("The event with this code on the {} PMU", encoding.pmu);
        Self {
            encoding,
            kind: Kind::Raw,
            origin: Origin::Typed,
            description,
            unit: String::new(),
            scale: 1.0,
        }
    }
}

fn blank(pmu: &Pmu) -> Encoding {
    Encoding {
        pmu: pmu.name.clone(),
        cpus: pmu.cpus.clone(),
        uncore: pmu.scope == Scope::Uncore,
        kind: pmu.kind,
        ..Encoding::default()
    }
}

fn on_pmu(
    pmu: &Pmu,
    name: Option<&str>,
    terms: &[Term<'_>],
    machine: &dyn Machine,
) -> Result<Option<Resolved>> {
    let definition = match name {
        Some(name) => define(pmu, name, terms, machine)?,
        None => Some(Definition::typed(blank(pmu))),
    };
    definition
        .map(|definition| finish(definition, pmu, terms, machine))
        .transpose()
}

fn define(
    pmu: &Pmu,
    name: &str,
    typed: &[Term<'_>],
    machine: &dyn Machine,
) -> Result<Option<Definition>> {
    let generic = generic::hardware(name).filter(|_| pmu.scope == Scope::Core);
    let mut definition = Definition::typed(blank(pmu));
    if let Some(alias) = pmu
        .aliases
        .iter()
        .find(|alias| alias.eq_ignore_ascii_case(name))
    {
        let alias = machine.alias(pmu, alias)?;
        encode(&alias.terms, typed, pmu, &mut definition.encoding, machine)
            .with_context(|| format!("cannot use {}/{name}/ as sysfs defines it", pmu.name))?;
        definition.description = format!("The {} PMU's {}", pmu.family(), alias.terms);
        (definition.kind, definition.origin) = (Kind::Pmu, Origin::Sysfs);
        (definition.unit, definition.scale) = (alias.unit, alias.scale);
    } else if let Some(generic) = &generic {
        let hybrid = machine.core_pmus().len() > 1;
        definition.encoding.kind = generic.kind;
        definition.encoding.config =
            generic.config | if hybrid { u64::from(pmu.kind) << 32 } else { 0 };
        definition.origin = Origin::Generic;
    } else {
        return Ok(None);
    }
    if let Some(generic) = generic {
        definition.kind = if generic.kind == generic::TYPE_CACHE {
            Kind::Cache
        } else {
            Kind::Hardware
        };
        definition.description = generic.description;
    }
    Ok(Some(definition))
}

/// Applies stored terms. One whose value is `?` must be among the typed ones.
fn encode(
    stored: &str,
    typed: &[Term<'_>],
    pmu: &Pmu,
    encoding: &mut Encoding,
    machine: &dyn Machine,
) -> Result<()> {
    let (_, stored) = terms::Settings::take(&syntax::bare_terms(stored)?)?;
    for term in stored {
        if term.value != Some("?") {
            terms::apply(&term, machine.formats(pmu), encoding)?;
        } else if !typed
            .iter()
            .any(|given| given.key.eq_ignore_ascii_case(term.key))
        {
            return Err(term
                .place
                .error(format_args!("add the term {}=VALUE", term.key)));
        }
    }
    Ok(())
}

fn finish(
    mut definition: Definition,
    pmu: &Pmu,
    typed: &[Term<'_>],
    machine: &dyn Machine,
) -> Result<Resolved> {
    for term in typed {
        if definition.origin == Origin::Generic && terms::field(&[], term.key).is_none() {
            return Err(term.place.error("a generic event has no fields to set; start from the CPU's own code, as in cpu/event=0x3c,cmask=1/"));
        }
        terms::apply(term, machine.formats(pmu), &mut definition.encoding)?;
    }
    let source = Source::Counter(vec![definition.encoding]);
    let mut resolved = Resolved::new(
        "",
        source,
        definition.kind,
        definition.origin,
        &definition.description,
    );
    if !definition.unit.is_empty() {
        resolved.event.unit = definition.unit;
    }
    resolved.event.scale = definition.scale;
    Ok(resolved)
}

/// Sums the cores, and the boxes of each other family of PMUs.
fn merge(
    spec: &Spec<'_>,
    name: &str,
    names_pmu: bool,
    mut found: Vec<(&Pmu, Resolved)>,
) -> Vec<Resolved> {
    found.sort_by_key(|(pmu, _)| pmu.scope != Scope::Core);
    let mut families: IndexMap<Option<&str>, Resolved> = IndexMap::new();
    for (pmu, mut resolved) in found {
        let family = (pmu.scope != Scope::Core).then(|| pmu.family());
        match (
            families.get_mut(&family).map(|sum| &mut sum.event.source),
            &mut resolved.event.source,
        ) {
            (Some(Source::Counter(sum)), Source::Counter(encodings)) => sum.append(encodings),
            _ => drop(families.insert(family, resolved)),
        }
    }
    let (several, on_cores) = (families.len() > 1, families.contains_key(&None));
    let named = families.into_iter().map(|(family, mut resolved)| {
        let suffix = &spec.text[name.len()..];
        resolved.event.name = match family.filter(|_| several) {
            None => spec.text.to_owned(),
            Some(family) if names_pmu => format!("{family}{suffix}"),
            Some(family) => match suffix.strip_prefix('/') {
                Some(terms) => format!("{family}/{name},{terms}"),
                None => format!("{family}/{name}/{}", suffix.trim_start_matches(':')),
            },
        };
        resolved.incidental = on_cores && family.is_some() && !names_pmu;
        resolved
    });
    named.collect()
}

fn unknown(spec: &Spec<'_>, name: &str, has_slashes: bool, machine: &dyn Machine) -> anyhow::Error {
    let tables = generic::HARDWARE.iter().chain(generic::SOFTWARE);
    let spellings = tables.flat_map(|(spellings, _)| spellings.iter().copied());
    let mut known: Vec<String> = spellings
        .chain(generic::SCHEDULER.map(|own| own.0))
        .map(String::from)
        .collect();
    known.extend(generic::cache_names());
    for pmu in machine.pmus() {
        known.extend(
            pmu.aliases
                .iter()
                .cloned()
                .chain(has_slashes.then(|| pmu.name.clone())),
        );
    }
    known.extend_from_slice(machine.tracepoint_names().unwrap_or_default());
    let advice = suggest::advice(name, known, "`pmutrace list` shows what this machine has");
    let what = if has_slashes { "PMU or event" } else { "event" };
    spec.place
        .error(format_args!("unknown {what} `{name}`{advice}"))
}
