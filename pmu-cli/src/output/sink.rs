//! Sends each report to every output that the user asked for.

use std::{
    cell::LazyCell,
    fs::File,
    io::{self, BufWriter, ErrorKind},
};

use anyhow::{Result, anyhow};

use super::{Destination, Format, caveats, csv, flamegraph, folded, json, table, text};
use crate::{
    profile::{Filter, Profile, Rows, Table, View},
    recording, say,
};

/// What reports show, whatever their format.
pub struct Layout {
    pub view: View,
    pub filter: Filter,
    /// How many rows a table shows.
    pub top: usize,
    /// There is a report for each interval.
    pub intervals: bool,
}

pub struct Sink {
    layout: Layout,
    outputs: Outputs,
    /// The run so far, for the formats that are written once.
    whole: Option<Profile>,
    reports: u64,
    /// Notes already said on standard error.
    said: Table<String>,
}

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

    fn any(&self, wanted: impl Fn(Format) -> bool) -> bool {
        self.open.iter().any(|(format, _)| wanted(*format))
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
        match self.failures.is_empty() {
            true => Ok(()),
            false => Err(anyhow!(self.failures.join("; "))),
        }
    }
}

impl Sink {
    pub fn new(layout: Layout, outputs: Vec<(Format, Destination)>) -> Self {
        Self {
            layout,
            outputs: Outputs::new(outputs),
            whole: None,
            reports: 0,
            said: Table::default(),
        }
    }

    /// Whether a format other than `table` goes to standard output.
    pub fn takes_stdout(&self) -> bool {
        (self.outputs.open.iter()).any(|(format, it)| it.is_stdout() && *format != Format::Table)
    }

    /// Whether every reader has left, so that measuring on is of no use.
    pub fn is_closed(&self) -> bool {
        self.outputs.open.is_empty()
    }

    /// Takes the one report, or the next interval's. It fails only when no output is left.
    pub fn write(&mut self, mut profile: Profile) -> Result<()> {
        self.layout.filter.apply(&mut profile);
        self.stream(&profile);
        self.reports += 1;
        if self.outputs.any(Format::is_of_stacks) {
            let keeps_time = |format| matches!(format, Format::Pprof | Format::Flamegraph);
            if self.layout.intervals && self.outputs.any(keeps_time) {
                profile = profile.into_slice();
            }
            match &mut self.whole {
                Some(whole) => whole.merge(&profile),
                None => self.whole = Some(profile),
            }
        }
        match self.is_closed() && !self.outputs.failures.is_empty() {
            true => Err(anyhow!(self.outputs.failures.join("; "))),
            false => Ok(()),
        }
    }

    fn stream(&mut self, profile: &Profile) {
        let Layout {
            view,
            top,
            intervals,
            ..
        } = &self.layout;
        let first = self.reports == 0;
        let rows = LazyCell::new(|| Rows::new(profile, view));
        let streams = |format: Format| !format.is_of_stacks();
        self.outputs
            .write(streams, |format, style, out| match format {
                Format::Json => json::write(&rows, out),
                Format::Csv => csv::write(&rows, first, *intervals, out),
                _ => table::write(&rows, *top, first, style, out),
            });
        if self.outputs.hide_caveats() && self.outputs.any(streams) {
            say_caveats(&rows, &mut self.said);
        }
    }

    pub fn finish(mut self) -> Result<()> {
        if let Some(whole) = self.whole.take() {
            let view = folded::view(&self.layout.view);
            let rows = LazyCell::new(|| Rows::new(&whole, &view));
            self.outputs
                .write(Format::is_of_stacks, |format, _, out| match format {
                    Format::Folded => folded::write(&rows, out),
                    Format::Flamegraph => flamegraph::write(&whole, view.sort, out),
                    _ => recording::write(&whole, out),
                });
            if self.outputs.hide_caveats() && self.outputs.open.iter().all(|it| it.0.is_of_stacks())
            {
                say_caveats(&Rows::totals_only(&whole, &view), &mut self.said);
            }
        }
        self.outputs.finish()
    }
}

fn say_caveats(rows: &Rows, said: &mut Table<String>) {
    let notes = caveats::notes(rows).into_iter();
    let new = notes.filter(|note| said.insert(note.clone()));
    for caveat in caveats::losses(rows.profile).into_iter().chain(new) {
        say!("{}", text::safe(&caveat));
    }
}
