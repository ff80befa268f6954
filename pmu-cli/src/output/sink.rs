//! Sends each report to every output that the user asked for.

use std::cell::LazyCell;

use anyhow::Result;

use super::{
    Destination, Format, caveats, csv, flamegraph, folded, json, outputs::Outputs, table, text,
};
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
        self.outputs.take_stdout()
    }

    /// Whether every reader has left, so that measuring on is of no use.
    pub fn is_closed(&self) -> bool {
        self.outputs.are_closed()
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
        match self.is_closed() {
            true => self.outputs.check(),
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
            if self.outputs.hide_caveats() && !self.outputs.any(|it| !it.is_of_stacks()) {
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
