//! The GROUP, FILTER and OUTPUT flags, shared by every command that prints a report.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use regex::Regex;

use crate::{
    bad_input,
    output::{Destination, Format, Layout, Sink},
    profile::{Filter, Grouping, View, find_event},
};

const GROUP: &str = "Group (they combine; none gives totals only)";
const FILTER: &str = "Filter";
const OUTPUT: &str = "Output";

#[derive(Clone, Debug, clap::Args)]
pub struct ViewFlags {
    /// A row for each call stack, user and kernel
    #[arg(long, help_heading = GROUP)]
    by_stack: bool,
    /// A row for each function, with its own and its inclusive values
    #[arg(long, help_heading = GROUP)]
    by_function: bool,
    /// A row for each innermost source line
    #[arg(long, help_heading = GROUP)]
    by_line: bool,
    /// A row for each executable or library
    #[arg(long, help_heading = GROUP)]
    by_module: bool,
    /// A row for each process
    #[arg(long, help_heading = GROUP)]
    by_process: bool,
    /// A row for each thread
    #[arg(long, help_heading = GROUP)]
    by_task: bool,
    /// A row for each thread name
    #[arg(long, help_heading = GROUP)]
    by_comm: bool,
    /// A row for each cgroup; alone, a tree
    #[arg(long, help_heading = GROUP)]
    by_cgroup: bool,
    /// A row for each CPU
    #[arg(long, help_heading = GROUP)]
    by_cpu: bool,
    /// A row for each cgroup that held the CPU during a runqueue-wait
    #[arg(long, help_heading = GROUP)]
    by_preemptor: bool,
    /// The callers and callees of the functions that match
    #[arg(long, visible_alias = "callees", value_name = "REGEX", help_heading = GROUP)]
    #[arg(conflicts_with_all = ["by_function", "focus"])]
    callers: Option<Regex>,

    /// Keep the threads and processes with this name
    #[arg(long, value_name = "NAME", help_heading = FILTER)]
    comm: Vec<String>,
    /// Keep the stacks with a frame that matches
    #[arg(long, value_name = "REGEX", help_heading = FILTER)]
    focus: Vec<Regex>,
    /// Drop the stacks with a frame that matches
    #[arg(long, value_name = "REGEX", help_heading = FILTER)]
    ignore: Vec<Regex>,
    /// Charge kernel frames to their user caller
    #[arg(long, help_heading = FILTER)]
    user_stacks: bool,

    /// The format of standard output, or of a file with no known extension [default: table]
    #[arg(short, long, value_enum, ignore_case = true, help_heading = OUTPUT)]
    format: Option<Format>,
    /// Write to a file: .txt, .json, .csv, .folded, .html or .pb.gz; repeatable
    #[arg(short, long = "output", value_name = "FILE", help_heading = OUTPUT)]
    outputs: Vec<PathBuf>,
    /// How many rows a table shows; 0 for all
    #[arg(long, value_name = "N", default_value_t = 20, help_heading = OUTPUT)]
    top: usize,
    /// The event that orders the rows, and that folded stacks hold [default: the first]
    #[arg(long, value_name = "EVENT", help_heading = OUTPUT)]
    sort: Option<String>,
    /// Order functions by their inclusive values
    #[arg(long, requires = "by_function", help_heading = OUTPUT)]
    inclusive: bool,
}

impl ViewFlags {
    /// What a session must count so that this view and its filters are not estimates.
    pub fn grouping(&self) -> Grouping {
        let formats = Grouping {
            stack: self.formats().any(Format::is_of_stacks),
            ..Grouping::default()
        };
        (self.view().grouping().union(self.filter().grouping())).union(formats)
    }

    /// Whether frames need their source lines. A recording may be viewed by line later.
    pub fn needs_lines(&self) -> bool {
        self.by_line || self.formats().any(|format| format == Format::Pprof)
    }

    /// Checks `--sort` and every output. No file changes until there is a report for it.
    pub fn open(&self, event_names: &[&str], intervals: bool) -> Result<Sink> {
        let layout = self.layout(event_names, intervals)?;
        Ok(Sink::new(layout, self.destinations(&[])?))
    }

    pub(super) fn layout(
        &self,
        event_names: &[impl AsRef<str>],
        intervals: bool,
    ) -> Result<Layout> {
        let sort = self.sort.as_ref().map(|name| find_event(event_names, name));
        Ok(Layout {
            view: View {
                sort: sort.transpose().context("cannot sort")?.unwrap_or(0),
                ..self.view()
            },
            filter: self.filter(),
            top: if self.top == 0 { usize::MAX } else { self.top },
            intervals,
        })
    }

    pub(super) fn view(&self) -> View {
        View {
            stack: self.by_stack,
            function: self.by_function,
            line: self.by_line,
            module: self.by_module,
            callers: self.callers.clone(),
            process: self.by_process,
            task: self.by_task,
            comm: self.by_comm,
            cgroup: self.by_cgroup,
            cpu: self.by_cpu,
            preemptor: self.by_preemptor,
            sort: 0,
            sort_inclusive: self.inclusive,
        }
    }

    pub(super) fn filter(&self) -> Filter {
        Filter {
            comms: self.comm.clone(),
            focus: self.focus.iter().chain(&self.callers).cloned().collect(),
            ignore: self.ignore.clone(),
            user_stacks: self.user_stacks,
            ..Filter::default()
        }
    }

    pub(super) fn formats(&self) -> impl Iterator<Item = Format> {
        let of_files = self.outputs.iter().filter_map(|path| Format::of_file(path));
        of_files.chain(self.format)
    }

    /// No output may replace one of `inputs`.
    pub(super) fn destinations(&self, inputs: &[PathBuf]) -> Result<Vec<(Format, Destination)>> {
        let mut outputs = Vec::new();
        for path in indexmap::IndexSet::<_>::from_iter(&self.outputs) {
            let is_it = |input: &PathBuf| {
                input
                    .canonicalize()
                    .is_ok_and(|it| path.canonicalize().is_ok_and(|path| path == it))
            };
            if path.is_file() && inputs.iter().any(is_it) {
                return Err(bad_input!(
                    "{} is being read: give --output another name",
                    path.display()
                ));
            }
            outputs.push(self.destination(path)?);
        }
        // `--format` goes to standard output unless a file took it.
        let default = outputs.is_empty().then_some(Format::Table);
        if let Some(format) = self.format.or(default)
            && outputs.iter().all(|(taken, _)| *taken != format)
        {
            outputs.push((format, Destination::stdout()?));
        }
        if (outputs.iter()).any(|(format, it)| *format == Format::Pprof && it.terminal().is_some())
        {
            return Err(bad_input!(
                "a recording is not for a terminal: give --output FILE.pb.gz, or a pipe"
            ));
        }
        Ok(outputs)
    }

    fn destination(&self, path: &Path) -> Result<(Format, Destination)> {
        if path == "-" || path == "/dev/stdout" {
            return Ok((self.format.unwrap_or(Format::Table), Destination::stdout()?));
        }
        let destination = Destination::file(path)?;
        let default = (!destination.is_regular_file()).then_some(Format::Table);
        let format = Format::of_file(path).or(self.format).or(default).ok_or_else(|| {
            bad_input!(
                "cannot tell the format of {}: end its name in .txt, .json, .csv, .folded, .html \
                 or .pb.gz, or give --format",
                path.display()
            )
        })?;
        Ok((format, destination))
    }
}
