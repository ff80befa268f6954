//! `pmutrace explain`: where an event or metric comes from, and its encoding or formula.

use std::{fmt::Write, process::ExitCode};

use anyhow::Result;
use serde_json::{Value, json};

use super::{
    machine_flags::MachineFlags,
    print::{print, print_json},
};
use crate::{
    event::{
        Kind, Origin,
        explain::{self, EncodingFacts, EventFacts, Explanation, MetricFacts},
    },
    host::{Catalog, counters},
};

#[derive(clap::Args)]
pub struct ExplainFlags {
    /// An event as -e takes it, or a metric as -M does
    #[arg(value_name = "EVENT|METRIC")]
    name: String,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    machine: MachineFlags,
}

pub fn run(flags: &ExplainFlags) -> Result<ExitCode> {
    let catalog = flags.machine.catalog()?;
    let name = flags.name.trim();
    match (explain::explain(name, &catalog)?, flags.json) {
        (Explanation::Events(events), true) => print_json(&events_json(name, &events))?,
        (Explanation::Metrics(facts), true) => print_json(&metric_json(name, &facts))?,
        (Explanation::Events(events), false) => {
            let texts: Result<Vec<_>> = events
                .iter()
                .map(|event| event_text(event, &catalog))
                .collect();
            print(&texts?.join("\n"))?;
        }
        (Explanation::Metrics(facts), false) => print(&metric_text(name, &facts)?)?,
    }
    Ok(ExitCode::SUCCESS)
}

/// Always one object: the encodings of every match, each naming its event.
fn events_json(name: &str, events: &[EventFacts]) -> Value {
    let first = events.first().map(|event| &event.resolved);
    json!({
        "name": name,
        "kind": first.map(|first| first.kind),
        "source": first.map(|first| first.origin),
        "description": first.map(|first| &first.description),
        "unit": first.map(|first| &first.event.unit),
        "scale": first.map(|first| first.event.scale),
        "encodings": events.iter().flat_map(|event| &event.encodings).collect::<Vec<_>>(),
    })
}

fn metric_json(name: &str, facts: &MetricFacts) -> Value {
    let (name, formula) = match &facts.metrics[..] {
        [only] => (only.name.as_str(), only.formula.clone()),
        several => {
            let each: Vec<_> = several
                .iter()
                .map(|metric| format!("{} = {}", metric.name, metric.formula))
                .collect();
            (name, each.join("; "))
        }
    };
    json!({
        "name": name,
        "kind": Kind::Metric,
        "source": Origin::Pmutrace,
        "description": facts.description,
        "formula": formula,
        "events": facts.events.keys().collect::<Vec<_>>(),
        "metrics": facts.metrics,
    })
}

fn metric_text(name: &str, facts: &MetricFacts) -> Result<String> {
    let name = name.split('=').next().unwrap_or(name).trim();
    let mut text = format!("{name}: metric\n  {}.\n\n", facts.description);
    for metric in &facts.metrics {
        let unit = if metric.unit.is_empty() {
            ""
        } else {
            &format!(" ({})", metric.unit)
        };
        writeln!(text, "  {}{unit} = {}", metric.name, metric.formula)?;
    }
    text.push('\n');
    let width = facts.events.keys().map(String::len).max().unwrap_or(0);
    for (event, description) in &facts.events {
        writeln!(text, "  {event:width$}  {description}")?;
    }
    Ok(text)
}

fn event_text(facts: &EventFacts, catalog: &Catalog) -> Result<String> {
    let (resolved, event) = (&facts.resolved, &facts.resolved.event);
    let mut rows = vec![
        ("counts", resolved.description.clone()),
        (
            "kind",
            format!("{}: {}", resolved.kind.name(), resolved.kind.meaning()),
        ),
        ("source", resolved.origin.meaning().to_owned()),
    ];
    if event.scale != 1.0 || !event.unit.is_empty() {
        let scale = if event.scale == 1.0 {
            ""
        } else {
            &format!("{:e} ", event.scale)
        };
        rows.push(("unit", format!("{scale}{} a count", event.unit)));
    }
    if resolved.incidental {
        rows.push((
            "measured",
            "only for a whole machine's totals, as an entry of its own".to_owned(),
        ));
    }
    let same = |a: &EncodingFacts, b: &EncodingFacts| {
        a.encoding.uncore && (a.config, a.config1) == (b.config, b.config1)
    };
    for boxes in facts.encodings.chunk_by(same) {
        rows.extend(encoding_rows(boxes));
        if catalog.is_this_host() && !event.encodings().is_empty() {
            let encoding = &boxes[0].encoding;
            let result = counters::try_open(encoding)
                .map_err(|error| counters::cause(&event.name, encoding, &error));
            rows.push((
                "opens here",
                result.map_or_else(|cause| format!("no: {cause}"), |()| "yes".to_owned()),
            ));
        }
    }
    let mut text = format!("{}\n", event.name);
    for (label, value) in rows {
        let gap = if label == "pmu" { "\n" } else { "" };
        writeln!(
            text,
            "{gap}  {label:10}  {}",
            value.replace('\n', &format!("\n{:14}", ""))
        )?;
    }
    Ok(text)
}

/// `boxes` are PMUs that differ only in their number.
fn encoding_rows(boxes: &[EncodingFacts]) -> Vec<(&'static str, String)> {
    let first = &boxes[0];
    let mut pmu = match boxes {
        [_, .., last] => format!(
            "{} to {}, {} boxes summed",
            first.pmu,
            last.pmu,
            boxes.len()
        ),
        _ => first.pmu.clone(),
    };
    if let Some(cpus) = &first.cpus {
        let ranges = cpus.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
            [low, .., high] => format!("{low}-{high}"),
            _ => run[0].to_string(),
        });
        pmu += &format!(", on CPUs {}", ranges.collect::<Vec<_>>().join(","));
    }
    if first.assumed {
        pmu += " (not in sysfs; its usual type and layout are assumed)";
    }
    let mut attribute = vec![format!("type={} config={:#x}", first.kind, first.config.0)];
    let words = [
        ("config1", first.config1.0),
        ("config2", first.config2.0),
        ("config3", first.config3.0),
    ];
    attribute.extend(
        words
            .iter()
            .filter(|word| word.1 != 0)
            .map(|(name, value)| format!("{name}={value:#x}")),
    );
    let numbers = [
        ("bp_type", first.bp_type),
        ("precise_ip", first.precise_ip.into()),
    ];
    attribute.extend(
        numbers
            .iter()
            .filter(|number| number.1 != 0)
            .map(|(name, value)| format!("{name}={value}")),
    );
    let flags = [
        ("exclude_user", first.exclude_user),
        ("exclude_kernel", first.exclude_kernel),
        ("exclude_hv", first.exclude_hv),
        ("exclude_idle", first.exclude_idle),
        ("exclude_host", first.exclude_host),
        ("exclude_guest", first.exclude_guest),
        ("pinned", first.pinned),
        ("exclusive", first.exclusive),
    ];
    attribute.extend(
        flags
            .iter()
            .filter(|flag| flag.1)
            .map(|flag| flag.0.to_owned()),
    );
    let scope = match first.scope {
        "thread" => "thread: it counts for the task that runs",
        _ if first.encoding.uncore => &format!(
            "{}: it belongs to no task, so it has totals only",
            first.scope
        ),
        _ => "core: it includes the sibling thread's work",
    };
    let rows = [
        ("pmu", pmu),
        ("fields", first.fields.clone()),
        ("attribute", attribute.join(" ")),
        ("counter", first.counter.clone()),
        ("scope", scope.to_owned()),
        (
            "can sample",
            if first.can_sample { "yes" } else { "no" }.to_owned(),
        ),
    ];
    rows.into_iter()
        .filter(|(_, value)| !value.is_empty())
        .collect()
}
