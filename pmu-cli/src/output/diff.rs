//! A comparison as JSON, CSV or folded stacks, and to every output.

use std::io::{self, Write};

use anyhow::Result;
use serde::{Serialize, Serializer, ser::SerializeMap};
use serde_json::{Value as Json, json};

use super::{
    Destination, Format, caveats, csv, flamegraph, folded,
    json::{self, Document, List, Object},
    outputs::Outputs,
    table, text, units,
};
use crate::{
    profile::{Change, Diff, Row, Rows, Value},
    say,
};

/// A diff's rows, with what each output needs of them.
pub(super) struct Comparison<'a> {
    pub diff: &'a Diff,
    pub rows: Rows<'a>,
    /// The totals before and after, which also evaluate each side's metrics.
    pub sides: [Rows<'a>; 2],
}

impl<'a> Comparison<'a> {
    fn new(diff: &'a Diff) -> Self {
        Self {
            diff,
            rows: diff.rows(&diff.view),
            sides: [&diff.before, &diff.after].map(|run| Rows::totals_only(run, &diff.view)),
        }
    }

    pub fn change(&self, values: &[Value], event: usize) -> Option<Change> {
        let sampled = self.diff.view.grouping().is_sampled(self.diff.both.counted);
        self.diff.change(values, event, sampled)
    }

    /// The metrics before, and after.
    pub fn metrics(&self, values: &[Value]) -> [Vec<Option<f64>>; 2] {
        let (before, after) = values.split_at(self.diff.events().len());
        [self.sides[0].metrics(before), self.sides[1].metrics(after)]
    }

    pub fn caveats(&self) -> Vec<String> {
        let mut all = Vec::new();
        for (label, side) in ["Before", "After"].iter().zip(&self.sides) {
            let caveats = caveats::losses(side.profile)
                .into_iter()
                .chain(caveats::notes(side));
            all.extend(caveats.map(|caveat| format!("{label}: {caveat}")));
        }
        all.extend(
            self.diff
                .left_out
                .iter()
                .map(|name| format!("{name} is in only one of the two, so it is not compared.")),
        );
        if self.diff.factor != 1.0 {
            let factor = units::decimal(self.diff.factor);
            all.push(format!(
                "The values after are normalized: multiplied by {factor}."
            ));
        }
        all
    }
}

pub fn write(diff: &Diff, top: usize, outputs: Vec<(Format, Destination)>) -> Result<()> {
    let mut outputs = Outputs::new(outputs);
    let comparison = Comparison::new(diff);
    outputs.write(
        |_| true,
        |format, style, out| match format {
            Format::Table => table::write_diff(&comparison, top, style, out),
            Format::Json => write_json(&comparison, out),
            Format::Csv => write_csv(&comparison, out),
            Format::Folded => write_folded(diff, out),
            Format::Flamegraph => flamegraph::write_diff(diff, &comparison.caveats(), out),
            Format::Pprof => Err(io::Error::other("a difference is not a recording")),
        },
    );
    if outputs.hide_caveats() {
        comparison
            .caveats()
            .iter()
            .for_each(|it| say!("{}", text::safe(it)));
    }
    outputs.finish()
}

/// A whole number where it is one.
fn datum(number: f64) -> Json {
    if number.fract() == 0.0 {
        (number as i64).into()
    } else {
        number.into()
    }
}

type Part = (&'static str, fn(Change) -> Json);
const PARTS: [Part; 4] = [
    ("before", |change| datum(change.before)),
    ("after", |change| datum(change.after)),
    ("values", |change| datum(change.delta())),
    ("significant", |change| change.significant.into()),
];
const DELTA: Part = PARTS[2];

fn metric_changes(diff: &Diff, [before, after]: [Vec<Option<f64>>; 2]) -> impl Serialize {
    let changes = before.into_iter().zip(after).map(|(a, b)| Some(b? - a?));
    json::metrics(&diff.before, changes.collect())
}

fn write_json(comparison: &Comparison, out: impl Write) -> io::Result<()> {
    let Comparison { diff, rows, sides } = comparison;
    let [before, after] = sides.each_ref().map(json::head);
    let mut head = after.clone();
    for event in 0..diff.events().len() {
        for (name, part) in PARTS {
            let name = if name == DELTA.0 { "total" } else { name };
            head["events"][event][name] = diff.total_change(event).map(part).into();
        }
    }
    for (cause, count) in &diff.before.lost {
        let lost_after = diff.after.lost.get(cause).unwrap_or(&0);
        head["lost"][cause] = count.saturating_add(*lost_after).into();
    }
    head["metrics"] = json!(metric_changes(
        diff,
        sides.each_ref().map(Rows::total_metrics)
    ));
    head["notes"] = comparison.caveats().into();
    head["factor"] = diff.factor.into();
    (head["before"], head["after"]) = (before, after);
    let rows = List(rows.rows.iter().map(|row| JsonRow { comparison, row }));
    Document { head, rows }.write(out)
}

struct JsonRow<'a> {
    comparison: &'a Comparison<'a>,
    row: &'a Row,
}

impl Serialize for JsonRow<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { comparison, row } = *self;
        let Comparison { diff, rows, .. } = comparison;
        let mut map = serializer.serialize_map(None)?;
        json::write_keys(rows, row, &mut map)?;
        let inclusive = rows
            .inclusive_name()
            .map(|name| ((name, DELTA.1), &row.inclusive));
        for ((name, part), values) in PARTS
            .map(|part| (part, &row.values))
            .into_iter()
            .chain(inclusive)
        {
            let events = diff.events().iter().enumerate();
            let parts = events
                .map(|(event, info)| (&info.name, comparison.change(values, event).map(part)));
            map.serialize_entry(name, &Object(parts))?;
        }
        map.serialize_entry(
            "metrics",
            &metric_changes(diff, comparison.metrics(&row.values)),
        )?;
        map.end()
    }
}

fn write_csv(comparison: &Comparison, out: impl Write) -> io::Result<()> {
    let Comparison { diff, rows, .. } = comparison;
    let mut out = csv::Lines::new(out);
    let titles = diff.events().iter().flat_map(|event| {
        ["before", "after", "change", "significant"]
            .map(|part| csv::as_text(&format!("{} {part}", event.name)))
    });
    out.write(
        rows.keys
            .iter()
            .map(|key| key.name().to_owned())
            .chain(titles),
    )?;
    let events = || 0..diff.events().len();
    let fields =
        |change: Option<Change>| PARTS.map(|(_, part)| csv::field(change.map(part).into()));
    if rows.keys.is_empty() {
        out.write(events().flat_map(|event| fields(diff.total_change(event))))?;
    }
    for row in &rows.rows {
        let changes = events().flat_map(|event| fields(comparison.change(&row.values, event)));
        out.write(csv::keys(rows, row).chain(changes))?;
    }
    out.finish()
}

/// `frame;frame before after`, as other tools take it for a differential flame graph.
fn write_folded(diff: &Diff, mut out: impl Write) -> io::Result<()> {
    let view = folded::view(&diff.view);
    let rows = diff.rows(&view);
    let stacks = folded::Stacks::new(&diff.both);
    for row in &rows.rows {
        let change = diff.change(&row.values, view.sort, true);
        if let Some(Change { before, after, .. }) = change.filter(|it| it.before + it.after > 0.0) {
            stacks.write(&rows, row, &mut out)?;
            writeln!(out, " {} {}", datum(before), datum(after))?;
        }
    }
    Ok(())
}
