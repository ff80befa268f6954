//! Aligned columns, fitted to a width.

use std::io::{self, Write};

use super::{Ink, Style};
use crate::output::text::{self, Cut};

pub const GAP: usize = 2;
/// No column of text is squeezed below this.
const NARROWEST: usize = 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Aligned right, and never cut.
    Number,
    /// Aligned left, and never cut.
    Label,
    Text(Cut),
    Function,
    /// Text that gives way before all other.
    Aside,
}

pub struct Column {
    pub title: String,
    pub kind: Kind,
    pub cells: Vec<String>,
}

impl Column {
    pub fn new(title: &str, kind: Kind, cells: impl IntoIterator<Item = String>) -> Self {
        Self {
            title: text::safe(title).into_owned(),
            kind,
            cells: cells.into_iter().collect(),
        }
    }

    pub fn width(&self) -> usize {
        let cells = self.cells.iter().chain([&self.title]);
        cells.map(|cell| text::width(cell)).max().unwrap_or(0)
    }

    pub fn is_blank(&self) -> bool {
        self.cells.iter().all(String::is_empty)
    }
}

pub struct Grid {
    columns: Vec<Column>,
    widths: Vec<usize>,
    style: Style,
}

impl Grid {
    pub fn new(columns: Vec<Column>, style: Style) -> Self {
        let mut widths: Vec<usize> = columns.iter().map(Column::width).collect();
        if let Some(room) = style.width {
            widths
                .iter_mut()
                .for_each(|width| *width = room.min(*width));
            // When text can give no more the line runs over: a number is never cut.
            while widths.iter().map(|width| width + GAP).sum::<usize>() > room + GAP {
                let slack = |&index: &usize| match columns[index].kind {
                    Kind::Number | Kind::Label => 0,
                    _ if widths[index] <= NARROWEST => 0,
                    Kind::Aside => widths[index] * 3,
                    _ => widths[index],
                };
                match (0..columns.len())
                    .max_by_key(slack)
                    .filter(|it| slack(it) > 0)
                {
                    Some(widest) => widths[widest] -= 1,
                    None => break,
                }
            }
        }
        Self {
            columns,
            widths,
            style,
        }
    }

    /// Where the last column begins.
    pub fn last_offset(&self) -> usize {
        self.widths.iter().rev().skip(1).map(|it| it + GAP).sum()
    }

    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        self.write_titles(out)?;
        let rows = self.columns.iter().map(|it| it.cells.len()).max();
        (0..rows.unwrap_or(0)).try_for_each(|row| self.write_row(row, out))
    }

    pub fn write_titles(&self, out: &mut impl Write) -> io::Result<()> {
        match self.line(|column| &column.title) {
            line if line.is_empty() => Ok(()),
            line => self.style.line(out, Ink::Bold, &line),
        }
    }

    pub fn write_row(&self, row: usize, out: &mut impl Write) -> io::Result<()> {
        let line = self.line(|column| column.cells.get(row).map_or("", String::as_str));
        writeln!(out, "{line}")
    }

    fn line<'a>(&'a self, cell: impl Fn(&'a Column) -> &'a str) -> String {
        let mut line = String::new();
        for (column, &width) in self.columns.iter().zip(&self.widths) {
            let cell = match column.kind {
                Kind::Function => text::fit_function(cell(column), width),
                Kind::Text(cut) => text::fit(cell(column), width, cut),
                _ => text::fit(cell(column), width, Cut::End),
            };
            let padding = " ".repeat(width.saturating_sub(text::width(&cell)));
            match column.kind {
                Kind::Number => line.extend([&padding, &*cell]),
                _ => line.extend([&*cell, &padding]),
            }
            line.extend([" "; GAP]);
        }
        line.trim_end().to_owned()
    }
}
