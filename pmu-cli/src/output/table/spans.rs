//! Spans in a table: calls beside each row, and distributions under the first few.

use std::{
    io::{self, Write},
    sync::Arc,
};

use super::{
    Ink, Style,
    body::{Need, Numbers},
    grid::{Column, Grid, Kind},
    keys,
};
use crate::{
    output::{json, text, units},
    profile::{EventInfo, Histogram, Key, Row, Rows, Span, Table},
};

/// How many spans get their distributions shown.
const IN_DETAIL: usize = 3;
const LONGEST_BAR: usize = 40;

/// Calls belong to an owner, not to its stacks, so rows of code get none of these.
pub fn columns(rows: &Rows, shown: &[&Row]) -> Vec<Numbers> {
    if rows.view.grouping().stack {
        return Vec::new();
    }
    let column = |title, need, cell: &dyn Fn(&Span) -> Option<String>| {
        let cells = shown.iter().map(|row| row.calls.as_deref().and_then(cell));
        let column = Column::new(title, Kind::Number, cells.map(Option::unwrap_or_default));
        (!column.is_blank()).then_some(Numbers { column, need })
    };
    let wall = |share| move |it: &Span| Some(units::duration(it.wall.quantile(share)? as f64));
    let longest = |it: &Span| (it.wall.count > 0).then(|| units::duration(it.wall.max as f64));
    let unfinished = |it: &Span| (it.unfinished > 0).then(|| units::count(it.unfinished));
    let columns = [
        column("calls", Need::Always, &|it| {
            Some(units::count(it.wall.count))
        }),
        column("unfinished", Need::Always, &unfinished),
        column("wall p50", Need::Detail, &wall(0.5)),
        column("p99", Need::Detail, &wall(0.99)),
        column("max", Need::Detail, &longest),
    ];
    columns.into_iter().flatten().collect()
}

pub fn write(rows: &Rows, top: usize, style: Style, out: &mut impl Write) -> io::Result<()> {
    let mut seen = Table::default();
    let spans: Vec<(&Row, &Arc<Span>)> = (rows.rows.iter())
        .filter_map(|row| Some((row, row.calls.as_ref()?)))
        .filter(|(_, calls)| seen.insert(Arc::as_ptr(calls)))
        .take(IN_DETAIL.min(top))
        .collect();
    for &(row, calls) in &spans {
        writeln!(out)?;
        style.paragraph(out, Ink::Bold, &title(rows, row, calls))?;
        if calls.wall.count == 0 {
            continue;
        }
        statistics(&rows.profile.events, calls, style).write(out)?;
        writeln!(out)?;
        histogram(&EventInfo::wall(), &calls.wall, style).write(out)?;
        let event = &rows.profile.events[rows.view.sort];
        let per_call = &calls.per_call[rows.view.sort];
        if spans.len() == 1 && event.was_counted() && per_call.max > 0 {
            writeln!(out)?;
            histogram(event, per_call, style).write(out)?;
        }
    }
    Ok(())
}

fn title(rows: &Rows, row: &Row, calls: &Span) -> String {
    let part = |&key: &Key| match key {
        Key::Span | Key::Cgroup | Key::Comm | Key::Preemptor => Some(keys::cell(rows, row, key)),
        Key::Pid | Key::Tid | Key::Cpu => {
            Some(format!("{} {}", key.name(), keys::cell(rows, row, key)))
        }
        _ => None,
    };
    let owner: Vec<String> = rows.keys.iter().filter_map(part).collect();
    let plural = if calls.wall.count == 1 { "" } else { "s" };
    let mut title = format!(
        "{}: {} call{plural}",
        owner.join(", "),
        units::count(calls.wall.count)
    );
    if calls.unfinished > 0 {
        title += &format!(", and {} unfinished", units::count(calls.unfinished));
    }
    title
}

fn statistics(events: &[EventInfo], calls: &Span, style: Style) -> Grid {
    let wall = EventInfo::wall();
    let lines = || {
        [(&wall, &calls.wall)]
            .into_iter()
            .chain(events.iter().zip(&calls.per_call))
    };
    let names = lines().map(|(event, _)| text::safe(&event.name).into_owned());
    let mut columns = vec![Column::new("per call", Kind::Text(text::Cut::Start), names)];
    for (index, title) in json::STATISTICS.into_iter().enumerate() {
        let cells = lines().map(|(event, histogram)| {
            let number = json::statistics(event, histogram)[index].as_f64();
            number.map_or(units::UNKNOWN.to_owned(), |it| {
                units::quantity(it, &event.unit)
            })
        });
        columns.push(Column::new(title, Kind::Number, cells));
    }
    let cost = |event: &EventInfo| {
        Some(units::quantity(
            event.probe_cost? * event.scale,
            &event.unit,
        ))
    };
    let costs = lines().map(|(event, _)| cost(event).unwrap_or_default());
    columns
        .extend(Some(Column::new("probe cost", Kind::Number, costs)).filter(|it| !it.is_blank()));
    Grid::new(columns, style)
}

/// The least value of each bar: 0, 1, 2, 5, 10, 20 and so on.
fn edges() -> Vec<u64> {
    let powers = (0..19).flat_map(|power| [1, 2, 5].map(|it| it * 10u64.pow(power)));
    [0].into_iter().chain(powers).collect()
}

fn histogram(event: &EventInfo, histogram: &Histogram, style: Style) -> Grid {
    let edges = edges();
    let mut counts = vec![0u64; edges.len()];
    for (&bucket, &count) in &histogram.buckets {
        // Buckets round down, which must not put a call of 10 ms among those under 10 ms.
        let value = bucket.saturating_add(bucket >> 7).min(histogram.max);
        let bar = &mut counts[edges.partition_point(|&edge| edge <= value) - 1];
        *bar = bar.saturating_add(count);
    }
    let first = counts.iter().position(|&count| count > 0).unwrap_or(0);
    let last = counts.iter().rposition(|&count| count > 0).unwrap_or(0);
    let bars: Vec<(u64, u64)> = (first..=last).map(|at| (edges[at], counts[at])).collect();
    // An empty stretch is one line, from its least value.
    let bars = || bars.chunk_by(|a, b| a.1 == 0 && b.1 == 0).map(|run| run[0]);
    let greatest = counts.iter().copied().max().unwrap_or(0) as f64;
    let longest = LONGEST_BAR.min(style.wrap_width().saturating_sub(36)) as f64;
    let bar = |(_, count): (u64, u64)| match (longest * count as f64 / greatest).round() as usize {
        // The rare slow call is the one that is looked for.
        0 if count > 0 => "▏".to_owned(),
        length => "█".repeat(length),
    };
    let title = format!("{} from", text::fit(&event.name, 16, text::Cut::Start));
    let columns = vec![
        Column::new(
            &title,
            Kind::Number,
            bars().map(|(edge, _)| units::amount(event, edge)),
        ),
        Column::new(
            "calls",
            Kind::Number,
            bars().map(|(_, count)| units::count(count)),
        ),
        Column::new("", Kind::Label, bars().map(bar)),
    ];
    Grid::new(columns, style)
}
