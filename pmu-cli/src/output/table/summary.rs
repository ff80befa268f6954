//! The head of a table: what was measured, each event's total, and the metrics.

use std::io::{self, Write};

use super::{
    Ink, Style,
    grid::{Column, Grid, Kind},
};
use crate::{
    output::{text, units},
    profile::{EventInfo, Profile, Rows, Value},
};

/// Among more events than this, as from a glob, those that never happened share one line.
const MANY_EVENTS: usize = 12;

/// Such as `pid 4711 on web-3, 1.00 s from 2027-01-02T12:00:00.000Z`.
pub fn title(profile: &Profile) -> String {
    let mut title = profile.target.clone();
    if !profile.host.is_empty() {
        title += &format!(" on {}", profile.host);
    }
    if profile.duration_ns > 0 {
        title += &format!(", {}", units::duration(profile.duration_ns as f64));
    }
    if profile.start_ns != 0 {
        title += &format!(" from {}", units::timestamp(profile.start_ns));
    }
    title.trim_start_matches([' ', ',']).to_owned()
}

pub fn write(rows: &Rows, style: Style, out: &mut impl Write) -> io::Result<()> {
    let profile = rows.profile;
    style.paragraph(out, Ink::Bold, &title(profile))?;
    writeln!(out)?;

    let mut lines: Vec<[String; 4]> = Vec::new();
    let mut silent = 0;
    for (event, &total) in profile.events.iter().zip(&rows.totals) {
        if total.amount == 0 && event.was_counted() && profile.events.len() > MANY_EVENTS {
            silent += 1;
        } else {
            lines.push(event_line(event, total, profile.duration_ns));
        }
    }
    if silent > 0 {
        let name = format!("each of {silent} other events");
        lines.push(["0".to_owned(), name, String::new(), String::new()]);
    }
    for (metric, value) in profile.metrics.iter().zip(rows.total_metrics()) {
        let name = text::safe(&metric.name).into_owned();
        lines.push([
            units::metric(metric, value),
            name,
            String::new(),
            String::new(),
        ]);
    }
    let kinds = [
        Kind::Number,
        Kind::Text(text::Cut::Middle),
        Kind::Number,
        Kind::Text(text::Cut::End),
    ];
    let columns = (kinds.into_iter().enumerate())
        .map(|(at, kind)| Column::new("", kind, lines.iter().map(|line| line[at].clone())))
        .filter(|column| !column.is_blank());
    Grid::new(columns.collect(), style).write(out)
}

fn event_line(event: &EventInfo, total: Value, duration_ns: u64) -> [String; 4] {
    let name = text::safe(&event.name).into_owned();
    let Some(number) = event.in_unit(total.amount) else {
        return ["not counted".to_owned(), name, String::new(), String::new()];
    };
    let per_second = number * 1e9 / duration_ns as f64;
    let rate = match &*event.unit {
        _ if duration_ns == 0 => String::new(),
        "ns" if event.name.contains("clock") => {
            format!("{} CPUs", units::decimal(per_second / 1e9))
        }
        "ns" => format!("{}/s", units::duration(per_second.round())),
        "" => format!("{}/s", units::compact(per_second)),
        unit => format!("{} {}/s", units::compact(per_second), text::safe(unit)),
    };
    let mut remarks = Vec::new();
    if event.running < 0.9995 {
        remarks.push(format!("running {:.1}%", event.running * 100.0));
    }
    if total.samples > 0 {
        let plural = if total.samples == 1 { "" } else { "s" };
        remarks.push(format!("{} sample{plural}", units::count(total.samples)));
    }
    if let Some(idle) = event.idle.filter(|&idle| idle > 0) {
        remarks.push(format!("{} more when idle", units::amount(event, idle)));
    }
    let bound = if event.lower_bound { "≥ " } else { "" };
    let amount = units::amount(event, total.amount);
    [format!("{bound}{amount}"), name, rate, remarks.join(", ")]
}
