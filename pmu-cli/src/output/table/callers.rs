//! A function between its callers and its callees.

use std::{
    cmp::Reverse,
    io::{self, Write},
    sync::Arc,
};

use indexmap::IndexMap;

use super::{
    Style,
    grid::{Column, Grid, Kind},
};
use crate::{
    output::{text, units},
    profile::{Key, Place, Row, Rows, Values, add_values},
};

/// With any other key, the rows are shown as they are.
pub fn fits(rows: &Rows) -> bool {
    rows.keys == [Key::Caller, Key::Function, Key::Callee]
}

pub fn write(rows: &Rows, top: usize, style: Style, out: &mut impl Write) -> io::Result<()> {
    let all: Vec<&Row> = rows.rows.iter().collect();
    let mut lines: Vec<(Option<Values>, String)> = Vec::new();
    for (index, function) in parts(rows, &all, |it| &it.function, "", top)
        .into_iter()
        .enumerate()
    {
        lines.extend((index > 0).then(Default::default));
        let callers = parts(rows, &function.rows, |it| &it.caller, "[no caller]", top);
        let callees = parts(rows, &function.rows, |it| &it.callee, "[its own code]", top);
        let line = |prefix| move |it: Part| (Some(it.values), format!("{prefix}{}", it.name));
        lines.extend(callers.into_iter().map(line("  from ")));
        lines.push(line("")(function));
        lines.extend(callees.into_iter().map(line("    in ")));
    }
    let mut columns = Vec::new();
    for (column, event) in rows.profile.events.iter().enumerate() {
        let cells = |cell: &dyn Fn(u64) -> String| -> Vec<String> {
            let cell = |values: &Values| cell(values[column].amount);
            (lines
                .iter()
                .map(|it| it.0.as_ref().map(cell).unwrap_or_default()))
            .collect()
        };
        let total = rows.totals[column].amount;
        columns.push(Column::new(
            &event.name,
            Kind::Number,
            cells(&|it| units::amount(event, it)),
        ));
        columns.push(Column::new(
            "%",
            Kind::Number,
            cells(&|it| units::share(it, total)),
        ));
    }
    let names = lines.into_iter().map(|(_, name)| name);
    columns.push(Column::new(
        "callers, function, callees",
        Kind::Function,
        names,
    ));
    Grid::new(columns, style).write(out)
}

struct Part<'a> {
    name: String,
    values: Values,
    rows: Vec<&'a Row>,
}

/// Sums `chosen` by one name of their places: the `top` names, and one part for the rest.
fn parts<'a>(
    rows: &Rows,
    chosen: &[&'a Row],
    key: fn(&Place) -> &Option<Arc<str>>,
    nameless: &str,
    top: usize,
) -> Vec<Part<'a>> {
    let empty = |name| Part {
        name,
        values: rows.profile.zeros(),
        rows: Vec::new(),
    };
    let mut parts = IndexMap::new();
    for &row in chosen {
        let name = key(&row.place).as_deref().unwrap_or(nameless);
        let part = parts
            .entry(name)
            .or_insert_with(|| empty(text::safe(name).into_owned()));
        add_values(&mut part.values, &row.values);
        part.rows.push(row);
    }
    let mut parts: Vec<Part> = parts.into_values().collect();
    parts.sort_by_key(|part| Reverse(part.values[rows.view.sort].amount));
    if parts.len() > top {
        let mut rest = empty(format!("[{} more]", parts.len() - top));
        parts
            .drain(top..)
            .for_each(|part| add_values(&mut rest.values, &part.values));
        parts.push(rest);
    }
    parts
}
