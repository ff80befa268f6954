//! Why a name matches nothing on this machine.

use anyhow::{Error, Result, anyhow};

use crate::event::{Machine, generic, metric, portable, suggest, syntax::Spec};

pub fn error(spec: &Spec<'_>, machine: &dyn Machine) -> Result<Error> {
    let (name, rest) = spec
        .text
        .split_at(spec.text.find(['/', ':']).unwrap_or(spec.text.len()));
    let has_slashes = rest.starts_with('/');
    let cores = machine.core_pmus();
    let this_cpu = machine.cpu_in_words();
    if portable::find(name).is_some() {
        return Ok(anyhow!(
            "{name} is not on this CPU ({this_cpu}), and no other event stands in for it; `pmutrace list vec-` shows what it has"
        ));
    }
    if metric::builtin_names().any(|known| metric::same_name(known, name)) {
        return Ok(spec.place.error(format_args!(
            "{name} is a metric; ask for it with -M {name}"
        )));
    }
    if ["user_time", "system_time"].contains(&name) {
        return Ok(spec.place.error(format_args!("perf takes {name} from getrusage, not from a counter; use cpu-clock, or cycles:u and cycles:k")));
    }
    let tables = generic::HARDWARE.iter().chain(generic::SOFTWARE);
    let spellings = tables.flat_map(|(spellings, _)| spellings.iter().copied());
    let cache_names: Vec<_> = generic::cache_names().collect();
    let mut known: Vec<&str> = spellings
        .chain(generic::SCHEDULER.map(|own| own.0))
        .collect();
    known.extend(
        cache_names
            .iter()
            .map(String::as_str)
            .chain(portable::ALL.iter().map(|event| event.name)),
    );
    for pmu in machine.pmus() {
        known.extend(
            pmu.aliases
                .iter()
                .map(String::as_str)
                .chain(has_slashes.then(|| pmu.family())),
        );
    }
    let mut fallback = "`pmutrace list` shows what this machine has".to_owned();
    for pmu in cores {
        let table = machine.vendor_table(pmu)?;
        if let Some(event) = table.named(name).first() {
            return Ok(anyhow!(
                "{name} is an event of the {} PMU, which is not in sysfs: a virtual machine has none, and on a host its driver must be loaded",
                event.pmu
            ));
        }
        if table.events().is_empty() && name.contains(['.', '_']) {
            fallback = format!(
                "no vendor table is built in for this CPU ({this_cpu}); --event-dir reads the maker's JSON"
            );
        }
        known.extend(table.events().iter().map(|event| event.name.as_str()));
    }
    known.extend(
        machine
            .tracepoint_names()
            .unwrap_or_default()
            .iter()
            .map(String::as_str),
    );
    let what = if has_slashes { "PMU or event" } else { "event" };
    Ok(spec.place.error(format_args!(
        "unknown {what} `{name}`{}",
        suggest::advice(name, known, &fallback)
    )))
}
