//! The report for people: totals, the top rows, then what to know about them.

mod body;
mod callers;
mod diff;
mod grid;
mod keys;
mod spans;
mod stack;
mod summary;

use std::{
    env,
    io::{self, Write},
};

pub use self::keys::known_name;
pub(super) use self::{diff::write as write_diff, summary::title};
use super::{Destination, caveats, text};
use crate::profile::Rows;

/// Where stacks and sentences wrap when there is no terminal to fit.
const WRAP: usize = 120;

#[derive(Clone, Copy, Debug, Default)]
pub struct Style {
    /// Without a width, nothing is cut.
    pub width: Option<usize>,
    pub colour: bool,
}

#[derive(Clone, Copy)]
enum Ink {
    Bold = 1,
    Faint = 2,
    Yellow = 33,
}

impl Style {
    pub fn of(destination: &Destination) -> Self {
        let terminal = destination.terminal();
        let size = terminal.and_then(|it| rustix::termios::tcgetwinsize(it).ok());
        let from_terminal = size.map(|it| usize::from(it.ws_col)).filter(|&it| it > 0);
        let from_env = || env::var("COLUMNS").ok()?.trim().parse().ok();
        let width = from_terminal.or_else(|| from_env().filter(|_| destination.is_stdout()));
        Self {
            width: width.map(|width| width.clamp(40, 1000)),
            colour: terminal.is_some()
                && env::var_os("NO_COLOR").is_none_or(|it| it.is_empty())
                && env::var_os("TERM").is_some_and(|it| it != "dumb"),
        }
    }

    fn wrap_width(self) -> usize {
        self.width.unwrap_or(WRAP)
    }

    fn line(self, out: &mut impl Write, ink: Ink, line: &str) -> io::Result<()> {
        match self.colour {
            true => writeln!(out, "\x1b[{}m{line}\x1b[0m", ink as u8),
            false => writeln!(out, "{line}"),
        }
    }

    fn paragraph(self, out: &mut impl Write, ink: Ink, sentence: &str) -> io::Result<()> {
        let room = self.width.unwrap_or(usize::MAX);
        let lines = text::wrap(text::safe(sentence).split(' '), room);
        lines.iter().try_for_each(|line| self.line(out, ink, line))
    }
}

/// Shows the `top` rows. A report that is not the `first` is set off from the one before.
pub fn write(
    rows: &Rows,
    top: usize,
    first: bool,
    style: Style,
    mut out: impl Write,
) -> io::Result<()> {
    let out = &mut out;
    if !first {
        writeln!(out)?;
    }
    summary::write(rows, style, out)?;
    let mut notes = Vec::new();
    if !rows.keys.is_empty() {
        writeln!(out)?;
        if rows.rows.is_empty() {
            let what = if rows.profile.has_spans() {
                "No calls."
            } else {
                "No rows."
            };
            writeln!(out, "{what}")?;
        } else if callers::fits(rows) {
            callers::write(rows, top, style, out)?;
        } else {
            notes.extend(body::write(rows, top, style, out)?);
        }
        spans::write(rows, top, style, out)?;
    }
    notes.extend(caveats::notes(rows));
    write_caveats(caveats::losses(rows.profile), &notes, style, out)
}

fn write_caveats(
    losses: Option<String>,
    notes: &[String],
    style: Style,
    out: &mut impl Write,
) -> io::Result<()> {
    if losses.is_some() || !notes.is_empty() {
        writeln!(out)?;
    }
    (losses.iter().chain(notes)).try_for_each(|note| style.paragraph(out, Ink::Yellow, note))
}
