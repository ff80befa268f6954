//! A header, then one line a row. Without a grouping the one row is the totals.

use std::io::{self, Write};

use serde_json::Value as Json;

use super::{json, text, units};
use crate::profile::{Cell, EventInfo, Row, Rows, Value};

/// `timed` gives each line its interval's start and duration.
pub fn write(rows: &Rows, header: bool, timed: bool, out: impl Write) -> io::Result<()> {
    let profile = rows.profile;
    let mut out = Lines::new(out);
    if header {
        out.write(titles(rows, timed).iter().map(|title| as_text(title)))?;
    }
    let time = [
        units::timestamp(profile.start_ns),
        profile.duration_ns.to_string(),
    ];
    let time = || time.iter().filter(|_| timed).cloned();
    let data = |values: &[Value]| -> Vec<Json> {
        let pairs = profile.events.iter().zip(values);
        pairs
            .map(|(event, it)| units::datum(event, it.amount))
            .collect()
    };
    if rows.keys.is_empty() {
        let metrics = rows.total_metrics().into_iter().map(Json::from);
        out.write(time().chain(data(&rows.totals).into_iter().chain(metrics).map(field)))?;
    }
    for row in &rows.rows {
        let mut numbers = data(&row.values);
        numbers.extend(data(&row.inclusive));
        numbers.extend(rows.metrics(&row.values).into_iter().map(Json::from));
        if let Some(calls) = &row.calls {
            numbers.extend([calls.wall.count.into(), calls.unfinished.into()]);
            numbers.extend(json::statistics(&EventInfo::wall(), &calls.wall));
            for (event, histogram) in profile.events.iter().zip(&calls.per_call) {
                numbers.extend(json::statistics(event, histogram));
            }
        } else if profile.has_spans() {
            let statistics = json::STATISTICS.len() * (profile.events.len() + 1);
            numbers.extend([0.into(), 0.into()]);
            numbers.resize(numbers.len() + statistics, Json::Null);
        }
        out.write(
            time()
                .chain(keys(rows, row))
                .chain(numbers.into_iter().map(field)),
        )?;
    }
    out.finish()
}

fn titles(rows: &Rows, timed: bool) -> Vec<String> {
    let events = rows.profile.event_names();
    let time = ["start", "duration_ns"].into_iter().filter(|_| timed);
    let keys = time.chain(rows.keys.iter().map(|key| key.name()));
    let mut titles: Vec<String> = keys.chain(events.clone()).map(str::to_owned).collect();
    if let Some(name) = rows.inclusive_name() {
        titles.extend(events.iter().map(|event| format!("{event} {name}")));
    }
    titles.extend(rows.profile.metrics.iter().map(|it| it.name.clone()));
    if rows.profile.has_spans() {
        titles.extend(["calls", "unfinished"].map(str::to_owned));
        for event in ["wall"].iter().chain(&events) {
            titles.extend(json::STATISTICS.map(|statistic| format!("{event} {statistic}")));
        }
    }
    titles
}

pub(super) struct Lines<W: Write>(csv::Writer<W>);

impl<W: Write> Lines<W> {
    pub fn new(out: W) -> Self {
        Self(csv::Writer::from_writer(out))
    }

    /// Keeps the kind of an I/O error, by which a closed pipe is told from a full disk.
    pub fn write(&mut self, fields: impl IntoIterator<Item = String>) -> io::Result<()> {
        (self.0.write_record(fields)).map_err(|error| match error.into_kind() {
            csv::ErrorKind::Io(error) => error,
            other => io::Error::other(format!("{other:?}")),
        })
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.0.flush()
    }
}

pub(super) fn keys(rows: &Rows, row: &Row) -> impl Iterator<Item = String> {
    rows.keys.iter().map(|&key| match rows.cell(row, key) {
        Cell::Unknown => String::new(),
        Cell::Number(number) => number.to_string(),
        Cell::Text(text) => as_text(text),
        Cell::Stack(stack) => as_text(&Vec::from_iter(rows.profile.names_of(stack)).join(";")),
    })
}

pub(super) fn field(datum: Json) -> String {
    match datum {
        Json::Null => String::new(),
        datum => datum.to_string(),
    }
}

/// Keeps a spreadsheet from running a name as a formula, and a terminal from acting on it.
pub(super) fn as_text(name: &str) -> String {
    let is_formula = name.trim_start().starts_with(['=', '+', '-', '@']);
    format!("{}{}", if is_formula { "'" } else { "" }, text::safe(name))
}
