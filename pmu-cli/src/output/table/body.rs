//! The rows of a table: the top ones, and one line for the rest.

use std::io::{self, Write};

use super::{
    Style,
    grid::{self, Column, Grid, Kind},
    keys, spans, stack,
};
use crate::{
    output::{text, units},
    profile::{Row, Rows, Value, add_values},
};

/// More events than this are not readable side by side, even with no terminal to fit.
const MAX_EVENTS: usize = 12;
/// The room that events and metrics leave for names, and that which lesser columns leave.
const ROOM_FOR_NAMES: usize = 26;
const AMPLE_ROOM_FOR_NAMES: usize = 48;

/// Returns a note if there was no room for some events or metrics.
pub fn write(
    rows: &Rows,
    top: usize,
    style: Style,
    out: &mut impl Write,
) -> io::Result<Option<String>> {
    let (shown, keys) = match rows.is_tree() {
        true => keys::tree(rows, top),
        false => {
            let shown: Vec<&Row> = rows.rows.iter().take(top).collect();
            let columns = keys::columns(rows, &shown);
            (shown, columns)
        }
    };
    let mut own: Vec<&[Value]> = shown.iter().map(|row| &*row.values).collect();
    let rest = rest(rows, &shown);
    own.extend((shown.len() < rows.rows.len()).then_some(&*rest));
    write_lines(rows, &shown, numbers(rows, &shown, &own), keys, style, out)
}

/// `numbers` have one more line than `shown`, if there are more rows.
pub fn write_lines(
    rows: &Rows,
    shown: &[&Row],
    mut numbers: Vec<Numbers>,
    mut keys: Vec<Column>,
    style: Style,
    out: &mut impl Write,
) -> io::Result<Option<String>> {
    if shown.len() < rows.rows.len() {
        keys::add_rest(&mut keys, rows.rows.len() - shown.len());
    }
    let hidden = fit(&mut numbers, &keys, style.width.unwrap_or(usize::MAX));

    let columns = numbers.into_iter().map(|it| it.column).chain(keys);
    let grid = Grid::new(columns.collect(), style);
    grid.write_titles(out)?;
    for (index, row) in shown.iter().enumerate() {
        grid.write_row(index, out)?;
        stack::write_callers(rows.profile, row.stack, grid.last_offset(), style, out)?;
    }
    if shown.len() < rows.rows.len() {
        grid.write_row(shown.len(), out)?;
    }
    Ok((!hidden.is_empty()).then(|| {
        let names = text::fit(&hidden.join(", "), 200, text::Cut::End).into_owned();
        format!("No room for {names}: use --sort, or --format csv.")
    }))
}

/// The sum of the rows that are not shown.
pub fn rest(rows: &Rows, shown: &[&Row]) -> Vec<Value> {
    let mut sum = rows.profile.zeros();
    shown
        .iter()
        .for_each(|row| add_values(&mut sum, &row.values));
    let less = |(total, shown): (&Value, Value)| Value {
        amount: total.amount - shown.amount,
        samples: total.samples - shown.samples,
    };
    rows.totals.iter().zip(sum).map(less).collect()
}

/// The order in which columns give way on a narrow terminal, the last first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    Always,
    Metric,
    Event,
    Detail,
    Extra,
}

pub struct Numbers {
    pub column: Column,
    pub need: Need,
}

fn numbers(rows: &Rows, shown: &[&Row], own: &[&[Value]]) -> Vec<Numbers> {
    let profile = rows.profile;
    let sort = rows.view.sort;
    let mut numbers = spans::columns(rows, shown);
    let mut add = |title: &str, need, cells: Vec<String>| {
        let column = Column::new(title, Kind::Number, cells);
        numbers.extend((!column.is_blank()).then_some(Numbers { column, need }));
    };
    let many = profile.events.len() > MAX_EVENTS;
    let mut others: Vec<usize> = (0..profile.events.len())
        .filter(|&event| event != sort && !(many && rows.totals[event].amount == 0))
        .collect();
    if many {
        others.sort_by_key(|&event| std::cmp::Reverse(rows.totals[event].amount));
    }
    let inclusive: Vec<&[Value]> = shown.iter().map(|row| &*row.inclusive).collect();
    for column in [sort].into_iter().chain(others) {
        let (event, total) = (&profile.events[column], rows.totals[column].amount);
        let amounts = |of: &[&[Value]]| {
            of.iter()
                .map(|it| units::amount(event, it[column].amount))
                .collect()
        };
        let shares = |of: &[&[Value]]| {
            of.iter()
                .map(|it| units::share(it[column].amount, total))
                .collect()
        };
        let need = |otherwise| {
            if column == sort {
                Need::Always
            } else {
                otherwise
            }
        };
        let bound = if event.lower_bound { "≥ " } else { "" };
        let title = format!("{bound}{}", text::fit(&event.name, 32, text::Cut::Start));
        add(&title, need(Need::Event), amounts(own));
        add(
            "%",
            if rows.is_tree() {
                Need::Extra
            } else {
                need(Need::Extra)
            },
            shares(own),
        );
        if let Some(name) = rows.inclusive_name() {
            add(name, need(Need::Detail), amounts(&inclusive));
            add("%", need(Need::Extra), shares(&inclusive));
        }
    }
    // A cgroup's line stands for its subtree: most inner cgroups have nothing of their own.
    let basis = if rows.is_tree() { &inclusive } else { own };
    let metrics: Vec<_> = basis.iter().map(|values| rows.metrics(values)).collect();
    for (index, metric) in profile.metrics.iter().enumerate() {
        let cells = metrics.iter().map(|row| units::metric(metric, row[index]));
        add(&metric.name, Need::Metric, cells.collect());
    }
    numbers
}

/// Drops columns until the rest fit, and returns the events and metrics among them.
fn fit(numbers: &mut Vec<Numbers>, keys: &[Column], room: usize) -> Vec<String> {
    let mut hidden = Vec::new();
    let mut events = 1;
    numbers.retain(|it| {
        events += usize::from(it.need == Need::Event);
        let kept = events <= MAX_EVENTS || it.need < Need::Event;
        hidden.extend((!kept && it.need == Need::Event).then(|| it.column.title.clone()));
        kept
    });
    let width = |column: &Column| column.width() + grid::GAP;
    let (ids, names): (Vec<_>, Vec<_>) = keys.iter().partition(|it| it.kind == Kind::Number);
    let [ids, names] = [ids, names].map(|columns| columns.into_iter().map(width).sum::<usize>());
    while let Some(last) = (0..numbers.len()).max_by_key(|&at| numbers[at].need) {
        let for_names = match numbers[last].need {
            Need::Always => break,
            Need::Metric | Need::Event | Need::Detail => ROOM_FOR_NAMES,
            Need::Extra => AMPLE_ROOM_FOR_NAMES,
        };
        let used: usize = numbers.iter().map(|it| width(&it.column)).sum();
        if used + ids + names.min(for_names) - grid::GAP <= room {
            break;
        }
        let Numbers { column, need } = numbers.remove(last);
        if need <= Need::Event {
            hidden.insert(0, column.title);
        }
    }
    hidden
}
