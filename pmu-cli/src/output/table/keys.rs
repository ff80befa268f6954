//! The columns that say what each row is about, flat or as a cgroup tree.

use super::grid::{Column, Kind};
use crate::{
    output::{
        text::{self, Cut},
        units,
    },
    profile::{Cell, Cgroup, Key, Row, Rows},
};

pub fn columns(rows: &Rows, shown: &[&Row]) -> Vec<Column> {
    let column = |&key: &Key| {
        let cells = shown.iter().map(|row| cell(rows, row, key));
        let kind = match key {
            Key::Unit => return Some(names(shown)).filter(|it| !it.is_blank()),
            Key::PreemptorName if shown.iter().all(|row| rows.cell(row, key) == Cell::Unknown) => {
                return None;
            }
            Key::PreemptorName => Kind::Text(Cut::Middle),
            Key::Container | Key::Pod | Key::Namespace => return None,
            // Beside code, a command line only takes its room.
            Key::Cmdline if rows.view.grouping().stack => return None,
            Key::Cmdline => Kind::Aside,
            Key::Pid | Key::Tid | Key::Cpu => Kind::Number,
            Key::Comm => Kind::Text(Cut::End),
            Key::Span | Key::Cgroup | Key::Preemptor | Key::Module | Key::Line => {
                Kind::Text(Cut::Start)
            }
            Key::Caller | Key::Function | Key::Callee | Key::Stack => Kind::Function,
        };
        let title = match key {
            Key::Stack => "stack, innermost first",
            Key::PreemptorName => "its name",
            _ => key.name(),
        };
        Some(Column::new(title, kind, cells))
    };
    rows.keys.iter().filter_map(column).collect()
}

/// For a stack, its innermost frame.
pub fn cell(rows: &Rows, row: &Row, key: Key) -> String {
    let text = match rows.cell(row, key) {
        Cell::Unknown => "",
        Cell::Number(number) => return number.to_string(),
        Cell::Text(text) => text,
        Cell::Stack(stack) => rows.profile.names_of(stack).next_back().unwrap_or_default(),
    };
    text::safe(text).into_owned()
}

/// Says in the last column that can hold it how many rows the last line sums.
pub fn add_rest(columns: &mut [Column], count: usize) {
    let is_text = |column: &Column| !matches!(column.kind, Kind::Number | Kind::Aside);
    let place = columns.iter().rposition(is_text).unwrap_or(0);
    let label = format!("[{} more]", units::count(count as u64));
    columns[place].cells.push(label);
}

fn names(shown: &[&Row]) -> Column {
    let name = |row: &&Row| {
        row.who
            .cgroup
            .as_deref()
            .map(known_name)
            .unwrap_or_default()
    };
    Column::new("name", Kind::Text(Cut::Middle), shown.iter().map(name))
}

/// What people call a cgroup, unless its path already says so.
pub fn known_name(cgroup: &Cgroup) -> String {
    text::safe(&cgroup.known_name().unwrap_or_default()).into_owned()
}

/// The `top` cgroups by their own values, with their ancestors, in the order of the tree.
pub fn tree<'a>(rows: &'a Rows, top: usize) -> (Vec<&'a Row>, Vec<Column>) {
    let mut branches = rows.tree();
    let mut wanted: Vec<bool> = (0..rows.rows.len()).map(|row| row < top).collect();
    // From the last line up, a branch is its parent's last child until a sibling has been seen.
    let mut has_child = vec![false; rows.rows.len()];
    let mut is_last = vec![false; rows.rows.len()];
    for branch in branches.iter().rev() {
        if let Some(parent) = branch.parent.filter(|_| wanted[branch.row]) {
            wanted[parent] = true;
            is_last[branch.row] = !std::mem::replace(&mut has_child[parent], true);
        }
    }
    branches.retain(|branch| wanted[branch.row]);

    let mut rails: Vec<&str> = Vec::new();
    let labels = branches.iter().map(|branch| {
        let path = cell(rows, &rows.rows[branch.row], Key::Cgroup);
        if branch.depth == 0 {
            return path;
        }
        let (twig, rail) = if is_last[branch.row] {
            ("└ ", "  ")
        } else {
            ("├ ", "│ ")
        };
        rails.truncate(branch.depth - 1);
        let label = [
            &rails.concat(),
            twig,
            path.rsplit('/').next().unwrap_or_default(),
        ]
        .concat();
        rails.push(rail);
        label
    });
    let paths = Column::new("cgroup", Kind::Text(Cut::End), labels);
    let shown: Vec<&Row> = branches.iter().map(|it| &rows.rows[it.row]).collect();
    let names = Some(names(&shown)).filter(|it| !it.is_blank());
    (shown, [paths].into_iter().chain(names).collect())
}
