//! One JSON document a report, on one line.

use std::io::{self, Write};

use serde::{Serialize, Serializer, ser::SerializeMap};
use serde_json::{Value as Json, json};

use super::{caveats, units};
use crate::profile::{Cell, EventInfo, Histogram, Profile, Row, Rows, Span, Value};

const VERSION: u32 = 1;

/// Serializes as an array, without holding its items.
pub(super) struct List<I>(pub I);

impl<I: Iterator<Item: Serialize> + Clone> Serialize for List<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.clone())
    }
}

/// Serializes pairs as an object, without holding them.
pub(super) struct Object<I>(pub I);

impl<K: Serialize, V: Serialize, I: Iterator<Item = (K, V)> + Clone> Serialize for Object<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.clone())
    }
}

#[derive(Serialize)]
pub(super) struct Document<Rows> {
    #[serde(flatten)]
    pub head: Json,
    pub rows: Rows,
}

impl<Rows: Serialize> Document<Rows> {
    pub fn write(&self, mut out: impl Write) -> io::Result<()> {
        serde_json::to_writer(&mut out, self)?;
        writeln!(out)
    }
}

pub fn write(rows: &Rows, out: impl Write) -> io::Result<()> {
    let document = Document {
        head: head(rows),
        rows: List(rows.rows.iter().map(|row| JsonRow { rows, row })),
    };
    document.write(out)
}

/// All of a report but its rows.
pub(super) fn head(rows: &Rows) -> Json {
    let profile = rows.profile;
    let events = profile.events.iter().zip(&rows.totals);
    let mut lost = profile.lost.clone();
    lost.entry("samples".to_owned()).or_default();
    json!({
        "version": VERSION,
        "start": units::timestamp(profile.start_ns),
        "duration_ns": profile.duration_ns,
        "host": profile.host,
        "target": profile.target,
        "events": List(events.map(|(info, &total)| event(info, total))),
        "metrics": metrics(profile, rows.total_metrics()),
        "estimated": profile.estimated || rows.is_estimated(),
        "lost": lost,
        "notes": caveats::notes(rows),
    })
}

fn event(event: &EventInfo, total: Value) -> Json {
    let mut json = json!({
        "name": event.name,
        "unit": event.unit,
        "total": units::datum(event, total.amount),
        "running": event.running,
        "samples": total.samples,
    });
    if let Some(idle) = event.idle {
        json["idle"] = units::datum(event, idle);
    }
    if event.lower_bound {
        json["lower_bound"] = true.into();
    }
    if let Some(cost) = event.probe_cost {
        json["probe_cost"] = (cost * event.scale).into();
    }
    json
}

pub(super) fn metrics(profile: &Profile, values: Vec<Option<f64>>) -> impl Serialize {
    Object(profile.metrics.iter().map(|it| &it.name).zip(values))
}

pub(super) fn values<'a>(events: &'a [EventInfo], values: &'a [Value]) -> impl Serialize {
    let pairs = events.iter().zip(values);
    Object(pairs.map(|(event, value)| (&event.name, units::datum(event, value.amount))))
}

pub(super) fn write_keys<M: SerializeMap>(
    rows: &Rows,
    row: &Row,
    map: &mut M,
) -> Result<(), M::Error> {
    for &key in &rows.keys {
        let name = key.name();
        match rows.cell(row, key) {
            Cell::Unknown if key.is_cgroup_name() => {}
            Cell::Unknown => map.serialize_entry(name, &Json::Null)?,
            Cell::Number(number) => map.serialize_entry(name, &number)?,
            Cell::Text(text) => map.serialize_entry(name, text)?,
            Cell::Stack(stack) => map.serialize_entry(name, &List(rows.profile.names_of(stack)))?,
        }
    }
    Ok(())
}

struct JsonRow<'a> {
    rows: &'a Rows<'a>,
    row: &'a Row,
}

impl Serialize for JsonRow<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { rows, row } = *self;
        let events = &rows.profile.events;
        let mut map = serializer.serialize_map(None)?;
        write_keys(rows, row, &mut map)?;
        map.serialize_entry("values", &values(events, &row.values))?;
        if let Some(name) = rows.inclusive_name() {
            map.serialize_entry(name, &values(events, &row.inclusive))?;
        }
        map.serialize_entry("metrics", &metrics(rows.profile, rows.metrics(&row.values)))?;
        if rows.profile.has_spans() {
            let calls = row.calls.as_deref();
            map.serialize_entry("calls", &calls.map_or(0, |it| it.wall.count))?;
            map.serialize_entry("unfinished", &calls.map_or(0, |it| it.unfinished))?;
            map.serialize_entry("per_call", &per_call(events, calls))?;
        }
        map.end()
    }
}

fn per_call(events: &[EventInfo], calls: Option<&Span>) -> Json {
    let none = Histogram::default();
    let wall = EventInfo::wall();
    let of_event = |(column, event)| (event, calls.map_or(&none, |it| &it.per_call[column]));
    let all = events.iter().enumerate().map(of_event);
    all.chain([(&wall, calls.map_or(&none, |it| &it.wall))])
        .map(|(event, histogram): (&EventInfo, _)| {
            let statistics = STATISTICS.into_iter().zip(statistics(event, histogram));
            (event.name.clone(), statistics.collect::<Json>())
        })
        .collect()
}

pub(super) const STATISTICS: [&str; 6] = ["min", "mean", "p50", "p90", "p99", "max"];

/// In the order of [`STATISTICS`], and in the event's unit.
pub(super) fn statistics(event: &EventInfo, histogram: &Histogram) -> [Json; 6] {
    let Some(mean) = histogram.mean().filter(|_| event.was_counted()) else {
        return Default::default();
    };
    let datum = |amount| units::datum(event, amount);
    let quantile = |share| histogram.quantile(share).map_or(Json::Null, datum);
    [
        datum(histogram.min),
        (mean * event.scale).into(),
        quantile(0.5),
        quantile(0.9),
        quantile(0.99),
        datum(histogram.max),
    ]
}
