//! Turns a request into what the kernel needs: constants, programs to attach, and events to open.

mod counters;
mod hits;
mod sizes;
mod spans;

use std::path::PathBuf;

use anyhow::Result;
use bytemuck::Zeroable;
pub use counters::{Nature, PerfEvent};
use pmu_common::{Config, Hook, MAX_EVENTS, MAX_TARGETS, by, kernel_stack, target};
pub use sizes::Sizes;

use super::{Request, Unwind};
use crate::{
    bad_input,
    event::{Event, Rate, Source},
    probe::UsdtSite,
};

/// What the blueprint has to know of the host.
pub struct Host {
    /// One more than the highest possible CPU number.
    pub cpus: u32,
    pub jiffies_per_second: u32,
    /// Whether programs can read a counter's enabled and running times.
    pub reads_times: bool,
    pub max_frequency: u32,
}

pub struct Blueprint {
    /// The request's, then any that only serve them.
    pub events: Vec<Event>,
    /// For each event, the one that counts for it: itself, or an earlier spelling.
    pub counted_as: Vec<usize>,
    /// Events whose every hit has its stack taken.
    pub exact: Vec<bool>,
    pub config: Box<Config>,
    pub sizes: Sizes,
    pub perf_events: Vec<PerfEvent>,
    pub attachments: Vec<Attachment>,
    /// The constants of the programs that follow tasks.
    pub scheduler: Hook,
    pub span_names: Vec<String>,
    /// The clock that stands in for enabled times, where programs cannot read those.
    pub stand_in_clock: Option<usize>,
    pub notes: Vec<String>,
}

pub struct Attachment {
    /// What it is for, in an error.
    pub label: String,
    pub program: &'static str,
    pub hook: Hook,
    pub point: Point,
}

pub enum Point {
    /// A tracepoint whose arguments have their types.
    Typed(&'static str),
    Tracepoint(String),
    Uprobes {
        path: PathBuf,
        sites: Vec<UsdtSite>,
    },
    Kprobe(String),
}

impl Point {
    fn in_file(path: PathBuf, offsets: impl IntoIterator<Item = u64>) -> Self {
        let sites = offsets.into_iter().map(|offset| UsdtSite {
            offset,
            semaphore: None,
        });
        Self::Uprobes {
            path,
            sites: sites.collect(),
        }
    }
}

impl Blueprint {
    pub fn new(request: &Request, host: &Host) -> Result<Self> {
        let events = request.plan.events.clone();
        if events.len() >= MAX_EVENTS {
            return Err(bad_input!(
                "{} events are too many: the limit is {}",
                events.len(),
                MAX_EVENTS - 1
            ));
        }
        if request.target.pids.len().max(request.target.cgroups.len()) > MAX_TARGETS {
            return Err(bad_input!(
                "the limit is {MAX_TARGETS} pids and {MAX_TARGETS} cgroups; measure a cgroup above them, or the whole machine with --by-cgroup"
            ));
        }
        let mut blueprint = Self {
            counted_as: (0..events.len()).collect(),
            exact: vec![false; events.len()],
            events,
            config: base_config(request, host),
            sizes: Sizes::default(),
            perf_events: Vec::new(),
            attachments: Vec::new(),
            scheduler: Hook::zeroed(),
            span_names: Vec::new(),
            stand_in_clock: None,
            notes: request.plan.notes.clone(),
        };
        blueprint.add_spans(request)?;
        blueprint.add_counters(request, host)?;
        blueprint.add_hits(request)?;
        blueprint.add_waits(request)?;
        blueprint.add_task_hooks(request);
        blueprint.config.events = blueprint.events.len() as u32;
        blueprint.sizes = Sizes::new(&blueprint, request);
        blueprint.config.buffer_bytes = blueprint.sizes.buffer.into();
        blueprint.config.reading_cells = blueprint.sizes.readings;
        blueprint.config.tally_cells = blueprint.sizes.tallies;
        blueprint.config.sent_mask = blueprint.sizes.sent_buckets - 1;
        if request.unwind != Unwind::Fp {
            blueprint.config.copy_limit = blueprint.sizes.stack_copy;
        }
        Ok(blueprint)
    }

    pub fn has_waits(&self) -> bool {
        self.config.off_cpu | self.config.runqueue_wait != 0
    }

    pub fn needs_survey(&self) -> bool {
        self.has_waits() || self.config.calls_in_advance != 0
    }

    /// How often the event's stack is taken, if at all.
    fn rate(&self, request: &Request, event: usize) -> Option<Rate> {
        let is_wanted = request.grouping.stack && (event == 0 || !request.first_stacks_only);
        is_wanted.then(|| self.events[event].rate.unwrap_or(request.rate))
    }

    /// The constants of a program that sees each hit of `event`.
    fn hit_hook(&mut self, request: &Request, event: usize, kernel_stack: u32) -> Hook {
        let mut hook = Hook {
            event: event as u32,
            kernel_stack,
            ..Hook::zeroed()
        };
        match self.rate(request, event) {
            Some(Rate::Frequency(frequency)) => hook.frequency = frequency,
            Some(Rate::Period(period)) => hook.period = period,
            None => {}
        }
        self.exact[event] = hook.period == 1;
        hook
    }

    fn add_waits(&mut self, request: &Request) -> Result<()> {
        for index in (0..self.events.len()).rev() {
            let source = &self.events[index].source;
            let first = self
                .events
                .iter()
                .position(|event| event.source == *source)
                .unwrap_or(index);
            match source {
                Source::OffCpu => self.config.off_cpu = first as u32 + 1,
                Source::RunqueueWait => self.config.runqueue_wait = first as u32 + 1,
                _ => continue,
            }
            self.counted_as[index] = first;
            self.scheduler = Hook {
                event: 0,
                ..self.hit_hook(request, index, kernel_stack::TRACED)
            };
            self.exact[index] = false;
        }
        if request.grouping.preemptor
            && (self.config.runqueue_wait == 0 || !request.spans.is_empty())
        {
            return Err(bad_input!(
                "--by-preemptor splits the wait for a CPU, outside spans; use it with `-e runqueue-wait`, and without --span"
            ));
        }
        Ok(())
    }

    /// Attaches only what the question needs.
    fn add_task_hooks(&mut self, request: &Request) {
        let config = &self.config;
        let has_slices = config.counter_count > 0 && config.span_slots == 0;
        let (follows_tasks, names_tasks) =
            (request.target.follows_tasks(), request.grouping.process);
        let has_cgroups = !request.target.cgroups.is_empty();
        let reads_at_switches = config
            .counters
            .iter()
            .any(|counter| counter.read != pmu_common::read::NEVER);
        let hooks = [
            (
                "on_fork",
                "sched_process_fork",
                follows_tasks || self.needs_survey(),
            ),
            (
                "on_rename",
                "task_rename",
                request.target.command.is_some() || names_tasks,
            ),
            ("on_exec", "sched_process_exec", names_tasks),
            (
                "on_exit",
                "sched_process_exit",
                follows_tasks || names_tasks,
            ),
            (
                "on_move",
                "cgroup_attach_task",
                has_slices && (has_cgroups || request.grouping.cgroup),
            ),
            ("on_mkdir", "cgroup_mkdir", has_cgroups),
            ("on_wakeup", "sched_wakeup", self.has_waits()),
            (
                "on_switch",
                "sched_switch",
                reads_at_switches || self.has_waits(),
            ),
        ];
        for (program, tracepoint, _) in hooks.into_iter().filter(|&(.., is_needed)| is_needed) {
            let (label, point) = (tracepoint.to_owned(), Point::Typed(tracepoint));
            self.attachments.push(Attachment {
                label,
                program,
                hook: self.scheduler,
                point,
            });
        }
    }
}

fn base_config(request: &Request, host: &Host) -> Box<Config> {
    let bits = |bits: &[(bool, u32)]| {
        bits.iter()
            .filter(|(is_set, _)| *is_set)
            .map(|(_, bit)| bit)
            .sum()
    };
    let grouping = request.grouping;
    Box::new(Config {
        is_arm64: cfg!(target_arch = "aarch64").into(),
        target: bits(&[
            (request.target.follows_tasks(), target::TASKS),
            (!request.target.cgroups.is_empty(), target::CGROUPS),
        ]),
        target_cgroups: request.target.cgroups.len() as u32,
        counted: bits(&[
            (grouping.cgroup, by::CGROUP),
            (grouping.process, by::PROCESS),
            (grouping.thread, by::THREAD),
            (grouping.cpu, by::CPU),
            (grouping.preemptor, by::PREEMPTOR),
            (!grouping.cgroup && !grouping.process, by::SHARD),
        ]),
        cpus: host.cpus,
        jiffies_per_second: host.jiffies_per_second,
        slower_than_ns: request.slower_than.map_or(0, |time| time.as_nanos() as u64),
        ..Config::zeroed()
    })
}
