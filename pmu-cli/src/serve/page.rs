//! The page at `/`: the cgroup tree of a window, above its flame graph.

use std::time::Duration;

use super::query::Query;
use crate::{
    live::{Column, name_in_tree},
    output::{caveats, table::known_name, text, units},
    profile::{Branch, Cell, Key, Profile, Rows, View},
};

const MAX_ROWS: usize = 2000;

fn escape(name: &str) -> String {
    html_escape::encode_quoted_attribute(&text::safe(name)).into_owned()
}

pub fn render(profile: &Profile, query: &Query) -> String {
    let view = View {
        cgroup: true,
        ..View::default()
    };
    let rows = Rows::new(profile, &view);
    let columns = Column::all(profile, &view);
    let tree = rows.tree();
    let line = |branch| line(&rows, &columns, branch, query);
    let heading = |column: &Column| format!("<th>{}", escape(&column.title));
    let hidden =
        (tree.len() > MAX_ROWS).then(|| format!("The first {MAX_ROWS} cgroups are shown."));
    let notes = (hidden.into_iter().chain(caveats::losses(profile))).chain(caveats::notes(&rows));
    let seconds = |time: Duration| format!("{}s", time.as_secs_f64());
    format!(
        include_str!("page.html"),
        host = escape(&profile.host),
        target = escape(&profile.target),
        duration = units::duration(profile.duration_ns as f64),
        start = units::timestamp(profile.start_ns),
        last = query.last.map(seconds).unwrap_or_default(),
        ago = seconds(query.ago),
        cgroup = escape(query.cgroups.first().map_or("", |path| path)),
        everything = escape(&query.link(&[] as &[&str])),
        link = escape(&query.link(&query.cgroups)),
        headings = String::from_iter(columns.iter().map(heading)),
        rows = String::from_iter(tree.iter().take(MAX_ROWS).map(line)),
        notes = String::from_iter(notes.map(|note| format!("<p>{}</p>", escape(&note)))),
    )
}

fn line(rows: &Rows, columns: &[Column], branch: &Branch, query: &Query) -> String {
    let row = &rows.rows[branch.row];
    let name = match (&row.who.cgroup, rows.cell(row, Key::Cgroup)) {
        (Some(cgroup), _) => format!(
            "<a href=\"?{}\">{}</a> <small>{}</small>",
            escape(&query.link(&[&cgroup.path])),
            escape(name_in_tree(&cgroup.path, branch.depth)),
            escape(&known_name(cgroup)),
        ),
        (None, Cell::Text(remainder)) => escape(remainder),
        (None, _) => String::new(),
    };
    let figures = Column::figures(columns, rows, &row.inclusive, &[]);
    let cells =
        (columns.iter().zip(figures)).map(|(it, figure)| format!("<td>{}", it.format(figure)));
    let (indent, cells) = (branch.depth as f32 + 0.6, String::from_iter(cells));
    format!("<tr><td style=\"padding-left:{indent}rem\">{name}{cells}\n")
}
