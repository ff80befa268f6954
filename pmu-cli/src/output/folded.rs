//! One `frame;frame;frame value` line a stack.

use std::io::{self, Write};

use super::{text, units};
use crate::profile::{Cell, Key, NOT_SAMPLED, Profile, Row, Rows, View};

/// The part of `view` that folded stacks can show: its owners become the outermost frames.
pub fn view(view: &View) -> View {
    View {
        stack: true,
        function: false,
        line: false,
        module: false,
        callers: None,
        ..view.clone()
    }
}

pub fn write(rows: &Rows, mut out: impl Write) -> io::Result<()> {
    let column = rows.view.sort;
    let event = &rows.profile.events[column];
    let stacks = Stacks::new(rows.profile);
    for row in &rows.rows {
        let amount = row.values[column].amount;
        if amount > 0 && event.was_counted() {
            stacks.write(rows, row, &mut out)?;
            writeln!(out, " {}", units::datum(event, amount))?;
        }
    }
    Ok(())
}

/// Writes a row's stack. Each frame's name is made safe once.
pub(super) struct Stacks(Vec<String>);

impl Stacks {
    pub fn new(profile: &Profile) -> Self {
        Self(profile.frames.iter().map(|it| frame(&it.name)).collect())
    }

    pub fn write(&self, rows: &Rows, row: &Row, out: &mut impl Write) -> io::Result<()> {
        for &key in &rows.keys {
            match rows.cell(row, key) {
                _ if key.is_cgroup_name() || key == Key::Cmdline => {}
                Cell::Number(number) => write!(out, "{} {number};", key.name())?,
                Cell::Text(text) => write!(out, "{};", frame(text))?,
                Cell::Unknown | Cell::Stack(_) => {}
            }
        }
        let Some(stack) = row.stack else {
            return out.write_all(NOT_SAMPLED.as_bytes());
        };
        for (depth, &frame) in rows.profile.stacks[stack as usize].iter().enumerate() {
            if depth > 0 {
                out.write_all(b";")?;
            }
            out.write_all(self.0[frame as usize].as_bytes())?;
        }
        Ok(())
    }
}

fn frame(name: &str) -> String {
    text::safe(name).replace(';', ":")
}
