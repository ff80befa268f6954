//! `CATEGORY:NAME`, with globs.

use anyhow::Result;

use super::Resolved;
use crate::event::{
    Encoding, Kind, Machine, Origin, Source, generic, glob, modifiers::LETTERS, suggest,
    syntax::Spec, syscall,
};

pub fn resolve(
    spec: &Spec<'_>,
    category: &str,
    name: &str,
    machine: &dyn Machine,
) -> Result<Vec<Resolved>> {
    let pattern = format!("{category}:{name}");
    let is_glob = glob::is_pattern(&pattern);
    if !is_glob && let Some(found) = exact(spec, spec.text, &pattern, machine)? {
        return Ok(vec![found]);
    }
    if generic::hardware(category)
        .or_else(|| generic::software(category))
        .is_some()
    {
        let mut place = spec.place;
        place.at += category.len() + 1;
        return Err(place.error(format_args!(
            "expected modifiers, from the letters {LETTERS}"
        )));
    }
    // System calls are attached by number, so they work even where tracefs does not list them.
    let from_table: Vec<String>;
    let names = match machine.tracepoint_names() {
        Ok(names) if names.iter().any(|name| name.starts_with("syscalls:")) => names,
        _ if category.eq_ignore_ascii_case("syscalls") => {
            let both = |call: syscall::Syscall| {
                ["enter", "exit"].map(|end| format!("syscalls:sys_{end}_{}", call.traced_as))
            };
            from_table = syscall::all().flat_map(both).collect();
            &from_table
        }
        Err(error) if !is_glob => {
            return Err(spec
                .place
                .error(format_args!("no tracepoint `{pattern}` is known; {error}")));
        }
        names => names?,
    };
    let suffix = &spec.text[pattern.len()..];
    let mut found = Vec::new();
    for full in names.iter().filter(|full| glob::matches(&pattern, full)) {
        let shown = if is_glob {
            &format!("{full}{suffix}")
        } else {
            spec.text
        };
        found.extend(exact(spec, shown, full, machine)?);
    }
    if found.is_empty() {
        let advice = suggest::advice(
            &pattern,
            names,
            "`pmutrace list --kind tracepoint` shows them",
        );
        return Err(spec
            .place
            .error(format_args!("no tracepoint matches `{pattern}`{advice}")));
    }
    Ok(found)
}

fn exact(
    spec: &Spec<'_>,
    shown: &str,
    full: &str,
    machine: &dyn Machine,
) -> Result<Option<Resolved>> {
    let (category, name) = full.split_once(':').unwrap_or_default();
    let new = |source| {
        Ok(Some(Resolved::new(
            shown,
            source,
            Kind::Tracepoint,
            Origin::Tracefs,
            &describe(full),
        )))
    };
    // The kernel counts a system call whatever the modifiers say.
    if let Some((call, exit)) = system_call(full)
        && let Some(call) = syscall::find(call)
    {
        return new(Source::Syscall {
            number: call.number,
            exit,
        });
    }
    let Some(tracepoint) = machine.tracepoint(category, name)? else {
        return Ok(None);
    };
    // Only a perf event can leave out the hits in kernel mode.
    if tracepoint.attachable && !spec.modifiers.excludes('k') {
        return new(Source::Tracepoint {
            category: category.to_owned(),
            name: name.to_owned(),
        });
    }
    let Some(config) = tracepoint.id else {
        anyhow::bail!("{shown} needs its id from tracefs, which takes root");
    };
    let pmu = "tracepoint".to_owned();
    new(Source::Counter(vec![Encoding {
        pmu,
        kind: generic::TYPE_TRACEPOINT,
        config,
        ..Encoding::default()
    }]))
}

/// The call's name, and whether this is its exit.
fn system_call(full: &str) -> Option<(&str, bool)> {
    match full.strip_prefix("syscalls:sys_")?.split_once('_')? {
        ("enter", call) => Some((call, false)),
        ("exit", call) => Some((call, true)),
        _ => None,
    }
}

pub fn describe(full: &str) -> String {
    let (category, name) = full.split_once(':').unwrap_or_default();
    match system_call(full) {
        Some((call, false)) => format!("Entries to the {call} system call"),
        Some((call, true)) => format!("Returns from the {call} system call"),
        None => format!("Hits of {name} in the kernel's {category} code"),
    }
}
