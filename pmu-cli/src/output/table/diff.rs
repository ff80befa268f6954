//! A comparison for people: the totals' changes, then the rows that changed most.

use std::io::{self, Write};

use super::{
    Ink, Style,
    body::{self, Need, Numbers},
    grid::{Column, Grid, Kind},
    keys, summary,
};
use crate::{
    output::{diff::Comparison, text, units},
    profile::{Change, EventInfo, Row, Rows},
};

const LEGEND: &str = "A change marked ~ is within the noise.";

pub fn write(
    comparison: &Comparison,
    top: usize,
    style: Style,
    mut out: impl Write,
) -> io::Result<()> {
    let Comparison { diff, rows, .. } = comparison;
    let out = &mut out;
    for (label, run) in [("Before:", &diff.before), ("After: ", &diff.after)] {
        style.paragraph(out, Ink::Bold, &format!("{label} {}", summary::title(run)))?;
    }
    writeln!(out)?;
    totals(comparison, style).write(out)?;
    let mut notes = vec![LEGEND.to_owned()];
    if !rows.keys.is_empty() {
        writeln!(out)?;
        let shown: Vec<&Row> = rows.rows.iter().take(top).collect();
        let rest = body::rest(rows, &shown);
        let numbers = numbers(
            comparison,
            &shown,
            (shown.len() < rows.rows.len()).then_some(&rest),
        );
        notes.extend(body::write_lines(
            rows,
            &shown,
            numbers,
            keys::columns(rows, &shown),
            style,
            out,
        )?);
    }
    notes.extend(comparison.caveats());
    super::write_caveats(None, &notes, style, out)
}

const TITLES: [&str; 4] = ["before", "after", "change", "%"];

fn cells(event: &EventInfo, change: Option<Change>) -> [String; 4] {
    let Some(change) = change else {
        return TITLES.map(|_| units::UNKNOWN.to_owned());
    };
    let quantity = |number| units::quantity(number, &event.unit);
    let sign = match change.delta() {
        0.0 => "",
        ..0.0 => "-",
        _ => "+",
    };
    let percent = match change.percent() {
        f64::INFINITY => "new".to_owned(),
        percent => format!("{sign}{:.1}%", percent.abs()),
    };
    [
        quantity(change.before),
        quantity(change.after),
        format!("{sign}{}", quantity(change.delta().abs())),
        format!("{}{percent}", if change.significant { "" } else { "~ " }),
    ]
}

fn totals(comparison: &Comparison, style: Style) -> Grid {
    let diff = comparison.diff;
    let mut lines: Vec<([String; 4], &str)> = (diff.events().iter().enumerate())
        .map(|(index, event)| (cells(event, diff.total_change(index)), &*event.name))
        .collect();
    let [before, after] = comparison.sides.each_ref().map(Rows::total_metrics);
    for (index, metric) in diff.before.metrics.iter().enumerate() {
        let [before, after] = [before[index], after[index]].map(|it| units::metric(metric, it));
        lines.push(([before, after, String::new(), String::new()], &metric.name));
    }
    let numbers = (TITLES.iter().enumerate()).map(|(at, title)| {
        Column::new(title, Kind::Number, lines.iter().map(|it| it.0[at].clone()))
    });
    let names = lines.iter().map(|(_, name)| text::safe(name).into_owned());
    let names = Column::new("total", Kind::Text(text::Cut::Middle), names);
    Grid::new(numbers.chain([names]).collect(), style)
}

fn numbers(
    comparison: &Comparison,
    shown: &[&Row],
    rest: Option<&Vec<crate::profile::Value>>,
) -> Vec<Numbers> {
    let diff = comparison.diff;
    let (sort, inclusive) = (diff.view.sort, diff.view.sort_inclusive);
    let values = shown.iter().map(|row| {
        if inclusive {
            &*row.inclusive
        } else {
            &*row.values
        }
    });
    let values: Vec<_> = values
        .chain(rest.filter(|_| !inclusive).map(Vec::as_slice))
        .collect();
    let mut numbers = Vec::new();
    let others = (0..diff.events().len()).filter(|&event| event != sort);
    for event in [sort].into_iter().chain(others) {
        let info = &diff.events()[event];
        let lines: Vec<_> = (values.iter())
            .map(|it| cells(info, comparison.change(it, event)))
            .collect();
        let name = format!(
            "Δ {}{}",
            if inclusive { "inclusive " } else { "" },
            info.name
        );
        let columns: &[(usize, &str, Need)] = match event == sort {
            true => &[
                (0, "before", Need::Detail),
                (1, "after", Need::Detail),
                (2, &name, Need::Always),
                (3, "%", Need::Always),
            ],
            false => &[(2, &name, Need::Event), (3, "%", Need::Detail)],
        };
        numbers.extend(columns.iter().map(|&(at, title, need)| {
            let column = Column::new(title, Kind::Number, lines.iter().map(|it| it[at].clone()));
            Numbers { column, need }
        }));
    }
    let metrics: Vec<_> = values.iter().map(|it| comparison.metrics(it)).collect();
    for (index, metric) in diff.before.metrics.iter().enumerate() {
        let cell = |sides: &[Vec<_>; 2]| {
            sides
                .each_ref()
                .map(|it| units::metric(metric, it[index]))
                .join(" → ")
        };
        let column = Column::new(&metric.name, Kind::Number, metrics.iter().map(cell));
        numbers.push(Numbers {
            column,
            need: Need::Event,
        });
    }
    numbers
}
