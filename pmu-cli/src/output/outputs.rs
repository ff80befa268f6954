//! Several destinations at once, each with its format.

use std::{
    fs::File,
    io::{self, BufWriter, ErrorKind},
};

use anyhow::{Result, ensure};

use super::{Destination, Format, table};
use crate::say;

/// The outputs that still take reports, and why others stopped.
pub(super) struct Outputs {
    open: Vec<(Format, Destination)>,
    failures: Vec<String>,
}

impl Outputs {
    pub fn new(open: Vec<(Format, Destination)>) -> Self {
        Self {
            open,
            failures: Vec::new(),
        }
    }

    /// Whether losses and notes must go to standard error: CSV and folded stacks have no place for
    /// them, and nobody may open a file until it is too late to measure again.
    pub fn hide_caveats(&self) -> bool {
        let shows_them = |format| matches!(format, Format::Table | Format::Json);
        !(self.open.iter()).any(|(format, it)| it.is_stdout() && shows_them(*format))
    }

    pub fn any(&self, wanted: impl Fn(Format) -> bool) -> bool {
        self.open.iter().any(|(format, _)| wanted(*format))
    }

    /// Whether a format other than `table` goes to standard output.
    pub fn take_stdout(&self) -> bool {
        (self.open.iter()).any(|(format, it)| it.is_stdout() && *format != Format::Table)
    }

    pub fn are_closed(&self) -> bool {
        self.open.is_empty()
    }

    /// An error if any output has failed.
    pub fn check(&self) -> Result<()> {
        ensure!(self.failures.is_empty(), self.failures.join("; "));
        Ok(())
    }

    /// One output's failure does not cost the others, and a reader that left is no failure.
    pub fn write(
        &mut self,
        wanted: impl Fn(Format) -> bool,
        mut report: impl FnMut(Format, table::Style, &mut BufWriter<&File>) -> io::Result<()>,
    ) {
        self.open.retain_mut(|(format, destination)| {
            if !wanted(*format) {
                return true;
            }
            let style = table::Style::of(destination);
            let result = destination.append(|out| report(*format, style, out));
            if let Err(error) = &result
                && error.kind() != ErrorKind::BrokenPipe
            {
                (self.failures).push(format!("cannot write {destination}: {error}"));
            }
            result.is_ok()
        });
    }

    pub fn finish(self) -> Result<()> {
        for (_, destination) in self.open.iter().filter(|(_, it)| it.is_regular_file()) {
            say!("Wrote {destination}");
        }
        self.check()
    }
}
