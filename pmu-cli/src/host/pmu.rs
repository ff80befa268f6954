//! The PMUs in /sys/bus/event_source/devices.

use std::{fs, path::Path};

use anyhow::{Context, Result};

use crate::event::{Alias, Format, Pmu, Scope};

/// Files beside an alias that say more about it.
const ALIAS_NOTES: [&str; 4] = [".scale", ".unit", ".per-pkg", ".snapshot"];

pub fn scan(devices: &Path) -> Vec<Pmu> {
    let mut pmus: Vec<_> = names_in(devices)
        .into_iter()
        .filter_map(|name| read(devices, name))
        .collect();
    pmus.sort_by_cached_key(|pmu| (pmu.family().to_owned(), pmu.name.len(), pmu.name.clone()));
    pmus
}

fn read(devices: &Path, name: String) -> Option<Pmu> {
    let folder = devices.join(&name);
    let text = |file: &str| fs::read_to_string(folder.join(file)).ok();
    let (scope, cpus) = if let Some(cpus) = text("cpus") {
        (Scope::Core, super::cpus::parse_list(&cpus))
    } else if name == "cpu" {
        (Scope::Core, None)
    } else if let Some(cpus) = text("cpumask") {
        (Scope::Uncore, super::cpus::parse_list(&cpus))
    } else if name.starts_with("uncore_") {
        (Scope::Uncore, Some(vec![0]))
    } else {
        (Scope::Task, None)
    };
    // A type of core whose CPUs are all off has nothing to count on.
    if scope == Scope::Core && cpus.as_ref().is_some_and(Vec::is_empty) {
        return None;
    }
    let mut aliases = names_in(&folder.join("events"));
    aliases.retain(|alias| !ALIAS_NOTES.iter().any(|note| alias.ends_with(note)));
    Some(Pmu {
        kind: text("type")?.trim().parse().ok()?,
        name,
        scope,
        cpus,
        aliases,
        assumed: false,
    })
}

pub fn formats(folder: &Path) -> Vec<Format> {
    let folder = folder.join("format");
    let read = |name: &String| Format::parse(name, &fs::read_to_string(folder.join(name)).ok()?);
    names_in(&folder).iter().filter_map(read).collect()
}

pub fn alias(folder: &Path, name: &str) -> Result<Alias> {
    let path = |suffix: &str| folder.join(format!("events/{name}{suffix}"));
    let text = |suffix: &str| fs::read_to_string(path(suffix)).map(|text| text.trim().to_owned());
    let scale = text(".scale").map_or(Ok(1.0), |scale| scale.parse());
    Ok(Alias {
        terms: text("").with_context(|| format!("cannot read {}", path("").display()))?,
        scale: scale.with_context(|| format!("{} is not a number", path(".scale").display()))?,
        unit: text(".unit").unwrap_or_default(),
    })
}

fn names_in(folder: &Path) -> Vec<String> {
    let mut names: Vec<_> = super::files::names_in(folder).collect();
    names.sort_unstable();
    names
}
