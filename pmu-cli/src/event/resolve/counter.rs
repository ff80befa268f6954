//! Events on a PMU: `NAME`, `NAME/TERMS/` and `PMU/TERMS/`.

use anyhow::Result;
use indexmap::IndexMap;

use super::{Resolved, definition, terms};
use crate::event::{
    Format, Machine, Pmu, Scope, Source, generic, suggest,
    syntax::{self, Spec, Term},
};

/// Empty for an unknown name.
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
        if let Some(resolved) = definition::named(pmu, name, terms, machine)? {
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
            found.push((
                pmu,
                definition::raw(
                    &Pmu {
                        kind,
                        ..pmu.clone()
                    },
                    code,
                    terms,
                    machine,
                )?,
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
            found.push((pmu, definition::raw(pmu, 0, terms, machine)?));
            continue;
        };
        let term = fields.remove(at);
        if let Some(resolved) = definition::named(pmu, name, &fields, machine)? {
            found.push((pmu, resolved));
        } else if let Some(config) = syntax::raw_code(name) {
            found.push((pmu, definition::raw(pmu, config, &fields, machine)?));
        } else {
            missing = Some((pmu, name, term));
        }
    }
    if found.is_empty()
        && let Some((pmu, name, term)) = missing
    {
        let fields = machine.formats(pmu).iter().map(|format| &format.name);
        let fallback = format!("`pmutrace list {}` shows its events", pmu.family());
        let vendor = machine
            .vendor_table(pmu)?
            .events()
            .iter()
            .filter(|event| event.is_on(pmu));
        let known = pmu
            .aliases
            .iter()
            .chain(fields)
            .chain(vendor.map(|event| &event.name));
        let advice = suggest::advice(name, known, &fallback);
        return Err(term.place.error(format_args!(
            "{} has no event or term `{name}`{advice}",
            pmu.name
        )));
    }
    Ok(found)
}

/// The event that a term names: `cpu/NAME/`, or `cpu/event=NAME/`.
fn event_name<'a>(term: &Term<'a>, formats: &[Format]) -> Option<&'a str> {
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
        let Some(sum) = families.get_mut(&family) else {
            families.insert(family, resolved);
            continue;
        };
        sum.allowed_counters.append(&mut resolved.allowed_counters);
        if let (Source::Counter(sum), Source::Counter(more)) =
            (&mut sum.event.source, resolved.event.source)
        {
            sum.extend(more);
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
