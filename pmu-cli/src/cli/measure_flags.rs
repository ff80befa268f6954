//! The MEASURE flags, shared by every command that starts a session.

use std::{path::PathBuf, time::Duration};

use anyhow::Result;

use super::{
    time::{parse_duration, parse_positive_duration},
    values::{Pids, all_pids, parse_folder, parse_pids},
};
use crate::{
    bad_input,
    event::{self, Event, Plan, Rate},
    host::{self, Catalog, counters},
    profile::Grouping,
    session::{Request, Span, Target, Unwind},
};

const OVERVIEW: [&str; 5] = [
    "cycles",
    "instructions",
    "cache-misses",
    "cpu-clock",
    "runqueue-wait",
];

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Measure")]
pub struct MeasureFlags {
    /// An event in perf's syntax; repeat it, or give a comma list [default: cycles, else cpu-clock]
    #[arg(short, long = "event", value_name = "SPEC")]
    pub events: Vec<String>,
    /// A built-in metric, or NAME=EXPRESSION over events
    #[arg(short = 'M', long = "metric", value_name = "NAME")]
    pub metrics: Vec<String>,
    /// A running process, with the threads and children that it starts later
    #[arg(short, long = "pid", value_name = "PID", num_args = 1.., value_parser = parse_pids)]
    pub pids: Vec<Pids>,
    /// A cgroup and all below it: as in /proc/PID/cgroup, or a path under the cgroup mount
    #[arg(long = "cgroup", value_name = "PATH")]
    pub cgroups: Vec<PathBuf>,
    /// Only these CPUs, such as 0,2-5
    #[arg(short = 'C', long = "cpu", value_name = "LIST")]
    pub cpus: Option<String>,
    /// How long to measure, such as 10, 500ms or 5m [default: until the target ends, or Ctrl-C]
    #[arg(short, long, value_name = "TIME", value_parser = parse_positive_duration)]
    pub duration: Option<Duration>,
    /// One report for each interval; in a recording, its time resolution
    #[arg(short = 'I', long, value_name = "TIME", value_parser = parse_positive_duration)]
    pub interval: Option<Duration>,
    /// Stacks a second on each CPU [default: 999 for a command or pid, else 99]
    #[arg(short = 'F', long, value_name = "HZ", value_parser = clap::value_parser!(u32).range(1..))]
    pub freq: Option<u32>,
    /// Take a stack every N events; 1 takes that of every fault, tracepoint or probe hit
    #[arg(short = 'c', long, value_name = "N", conflicts_with = "freq", value_parser = clap::value_parser!(u64).range(1..1 << 63))]
    pub period: Option<u64>,
    /// How to follow user stacks
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    pub unwind: Unwind,
    /// Count only inside spans, and for each: uprobe:PATH:SYMBOL, syscall:NAME or START..END
    #[arg(long = "span", value_name = "SPEC")]
    pub spans: Vec<String>,
    /// Keep only the spans that took longer than this
    #[arg(long, value_name = "TIME", requires = "spans", value_parser = parse_duration)]
    pub slower_than: Option<Duration>,
    /// A folder of separate debug files
    #[arg(long = "debug-dir", value_name = "DIR", value_parser = parse_folder)]
    pub debug_dirs: Vec<PathBuf>,
    /// A folder of perfmon or pmu-events JSON, for newer CPUs
    #[arg(long, value_name = "DIR")]
    pub event_dir: Option<PathBuf>,
}

/// What a command measures when no event or metric is named.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DefaultEvents {
    /// `cycles` where it opens, else `cpu-clock`.
    One,
    /// Those of the usual five that open, with stacks for the first.
    Overview,
}

impl MeasureFlags {
    /// Checks the flags against this host. The request has no command.
    pub fn request(&self, defaults: DefaultEvents, grouping: Grouping) -> Result<Request> {
        self.request_for(None, defaults, grouping)
    }

    /// `command` is measured unless a pid or cgroup is.
    pub fn request_for(
        &self,
        command: Option<String>,
        defaults: DefaultEvents,
        mut grouping: Grouping,
    ) -> Result<Request> {
        grouping.process |= grouping.thread;
        let target = Target {
            command: command.filter(|_| self.pids.is_empty() && self.cgroups.is_empty()),
            pids: all_pids(&self.pids),
            cgroups: self.cgroups.clone(),
            cpus: self.cpus.as_deref().map(cpu_list).transpose()?,
        };
        let catalog = Catalog::of_this_host(self.event_dir.as_deref());
        let uses_defaults = self.events.is_empty() && self.metrics.is_empty();
        let events = if uses_defaults {
            default_events(defaults, &catalog)
        } else {
            self.events.clone()
        };
        let mut plan = event::plan(&events, &self.metrics, &catalog)?;
        // A metric such as `duration_time` brings none.
        if plan.events.is_empty() {
            let events = [events, default_events(defaults, &catalog)].concat();
            plan = event::plan(&events, &self.metrics, &catalog)?;
        }
        check_opens(&plan)?;
        if target.is_machine() && grouping == Grouping::default() && self.spans.is_empty() {
            plan.events.extend(plan.incidental.drain(..).filter(opens));
        }
        let mut spans: Vec<Span> = Vec::new();
        for text in &self.spans {
            for spec in event::span::parse(text, &catalog)? {
                if spans.iter().all(|span| span.name != spec.name) {
                    spans.push(Span::locate(spec)?);
                }
            }
        }
        let frequency = self
            .freq
            .unwrap_or(if target.follows_tasks() { 999 } else { 99 });
        Ok(Request {
            plan,
            target,
            grouping,
            rate: self.period.map_or(Rate::Frequency(frequency), Rate::Period),
            first_stacks_only: uses_defaults && defaults == DefaultEvents::Overview,
            unwind: self.unwind,
            spans,
            slower_than: self.slower_than,
            debug_dirs: self.debug_dirs.clone(),
            lines: true,
            frugal: false,
        })
    }
}

fn cpu_list(text: &str) -> Result<Vec<u32>> {
    let cpus = host::cpus::parse_list(text).filter(|cpus| !cpus.is_empty());
    let cpus =
        cpus.ok_or_else(|| bad_input!("`{text}` is not a list of CPUs; write it like 0,2-5"))?;
    let possible = host::cpus::possible()?;
    match cpus.iter().find(|cpu| !possible.contains(cpu)) {
        Some(cpu) => Err(bad_input!(
            "this machine has no CPU {cpu}; its highest is {}",
            possible.last().unwrap_or(&0)
        )),
        None => Ok(cpus),
    }
}

fn default_events(defaults: DefaultEvents, catalog: &Catalog) -> Vec<String> {
    let is_available = |name: &String| {
        let plan = event::plan(std::slice::from_ref(name), &[], catalog);
        name == "cpu-clock" || plan.is_ok_and(|plan| plan.events.iter().all(opens))
    };
    let (names, most) = match defaults {
        DefaultEvents::One => (&["cycles", "cpu-clock"][..], 1),
        DefaultEvents::Overview => (&OVERVIEW[..], OVERVIEW.len()),
    };
    names
        .iter()
        .map(|&name| name.to_owned())
        .filter(is_available)
        .take(most)
        .collect()
}

fn opens(event: &Event) -> bool {
    event.encodings().iter().all(counters::opens)
}

/// Says that a machine has no counters before anything that would need more privilege.
fn check_opens(plan: &Plan) -> Result<()> {
    for event in &plan.events {
        if let Some(encoding) = event.encodings().iter().find(|it| it.has_core_type())
            && counters::why_no_counters().is_some()
        {
            return Err(counters::open_error(
                &event.name,
                encoding,
                &std::io::ErrorKind::NotFound.into(),
            ));
        }
    }
    Ok(())
}
