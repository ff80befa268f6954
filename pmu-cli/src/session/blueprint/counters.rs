//! Events that `perf_event_open` counts: how each is read, and where its stacks come from.

use anyhow::Result;
use pmu_common::{Counter, Hook, MAX_COUNTERS, by, kernel_stack, read, role};

use super::{Blueprint, Host};
use crate::{
    bad_input,
    event::{
        Encoding, Event, Rate, Source,
        generic::{TYPE_BREAKPOINT, TYPE_SOFTWARE, TYPE_TRACEPOINT},
    },
    session::Request,
};

const TASK_CLOCK: u64 = 1;
const CONTEXT_SWITCHES: u64 = 3;
const CGROUP_SWITCHES: u64 = 11;
/// A timer that fires more often than this leaves a CPU little else to do.
const SHORTEST_CLOCK_PERIOD_NS: u64 = 50_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nature {
    /// Counted by reading the time, and sampled by a timer.
    Clock,
    /// Counted by the kernel, which can show a program every hit.
    Software,
    /// Counted by the kernel, which cannot.
    Traced,
    /// On a counter that it may have to share.
    Hardware { can_sample: bool },
    /// Not any task's; user space reads it.
    Uncore,
}

impl Nature {
    fn of(encoding: &Encoding) -> Self {
        match encoding.kind {
            TYPE_SOFTWARE if encoding.config <= TASK_CLOCK => Self::Clock,
            TYPE_SOFTWARE | TYPE_BREAKPOINT => Self::Software,
            TYPE_TRACEPOINT => Self::Traced,
            _ if encoding.uncore => Self::Uncore,
            _ => Self::Hardware {
                can_sample: !encoding.count_only,
            },
        }
    }

    fn can_sample(self) -> bool {
        matches!(
            self,
            Self::Clock | Self::Software | Self::Hardware { can_sample: true }
        )
    }
}

pub struct PerfEvent {
    pub event: usize,
    pub encodings: Vec<Encoding>,
    pub nature: Nature,
    /// Its place among the counters that programs read.
    pub counter: Option<usize>,
    pub sampler: Option<Sampler>,
}

impl PerfEvent {
    /// A clock's `:u` or `:k` holds for its samples, but not for its count.
    pub fn samples_one_mode(&self) -> bool {
        let is_filtered = |it: &Encoding| it.exclude_user || it.exclude_kernel;
        self.nature == Nature::Clock && self.encodings.iter().any(is_filtered)
    }
}

#[derive(Clone, Copy)]
pub struct Sampler {
    pub hook: Hook,
    /// How often the event itself overflows.
    pub rate: Rate,
}

impl Blueprint {
    pub(super) fn add_counters(&mut self, request: &Request, host: &Host) -> Result<()> {
        for event in 0..self.events.len() {
            self.add_counter(request, host, event)?;
        }
        for clock in self.perf_events.iter().filter(|it| it.samples_one_mode()) {
            let name = &self.events[clock.event].name;
            self.notes.push(format!("The total of {name} is the time in both modes, as in perf stat. Only its stacks keep to one mode, and the rest is [not sampled]."));
        }
        let is_hardware = |it: &PerfEvent| matches!(it.nature, Nature::Hardware { .. });
        let has_hardware = self.perf_events.iter().any(is_hardware);
        self.config.reads_are_cheap = (!has_hardware).into();
        if !host.reads_times && has_hardware {
            self.stand_in_clock = Some(self.add_clock(request, host)?);
            self.config.counted |= by::SHARD;
        }
        let mut followers = Vec::new();
        for index in 0..self.perf_events.len() {
            let PerfEvent {
                event,
                nature,
                counter,
                ..
            } = self.perf_events[index];
            let rate = self
                .rate(request, event)
                .filter(|_| event < request.plan.events.len());
            match rate.filter(|_| nature != Nature::Uncore) {
                Some(_)
                    if counter.is_some()
                        && (!nature.can_sample() || self.leader_of(index).is_some()) =>
                {
                    followers.push(index)
                }
                None if counter.is_some() || nature == Nature::Uncore => {}
                _ => self.add_sampler(request, host, index),
            }
        }
        followers
            .into_iter()
            .try_for_each(|index| self.follow(request, host, index))
    }

    fn add_counter(&mut self, request: &Request, host: &Host, event: usize) -> Result<()> {
        let encodings = match &self.events[event].source {
            Source::Counter(encodings) => encodings.clone(),
            _ => Vec::new(),
        };
        let nature = encodings.first().map(Nature::of);
        let is_software = |config| {
            encodings
                .iter()
                .any(|it| (it.kind, it.config) == (TYPE_SOFTWARE, config) && !it.exclude_kernel)
        };
        let how = match nature {
            // These fire just after the switch's hook, so a reading there would blame the next task.
            _ if is_software(CONTEXT_SWITCHES) => read::SWITCHES,
            _ if is_software(CGROUP_SWITCHES) => read::NEVER,
            None | Some(Nature::Uncore) => read::NEVER,
            Some(Nature::Clock) => read::CLOCK,
            Some(Nature::Hardware { .. }) if host.reads_times => read::TIMED,
            Some(_) => read::COUNT,
        };
        let index = self.config.counter_count as usize;
        // A span keeps a running total of every event, in the events' order.
        if how != read::NEVER || !request.spans.is_empty() {
            let Some(counter) = self.config.counters.get_mut(index) else {
                return Err(bad_input!(
                    "one run can read {MAX_COUNTERS} counters (tracepoints and probes take none); split the events over several runs"
                ));
            };
            *counter = Counter {
                read: how,
                event: event as u32,
            };
            self.config.counter_count += 1;
        }
        if let Some(nature) = nature {
            let counter = (how != read::NEVER).then_some(index);
            self.perf_events.push(PerfEvent {
                event,
                encodings,
                nature,
                counter,
                sampler: None,
            });
        }
        Ok(())
    }

    /// The index among the counters of a clock, which is added if the request has none.
    fn add_clock(&mut self, request: &Request, host: &Host) -> Result<usize> {
        if let Some(counter) = self
            .perf_events
            .iter()
            .find(|it| it.nature == Nature::Clock)
            .and_then(|it| it.counter)
        {
            return Ok(counter);
        }
        let encoding = Encoding {
            pmu: "software".into(),
            kind: TYPE_SOFTWARE,
            ..Encoding::default()
        };
        let source = Source::Counter(vec![encoding]);
        self.counted_as.push(self.events.len());
        self.exact.push(false);
        self.events.push(Event {
            name: "cpu-clock".into(),
            unit: "ns".into(),
            scale: 1.0,
            source,
            group: None,
            rate: None,
        });
        self.add_counter(request, host, self.events.len() - 1)?;
        Ok(self.config.counter_count as usize - 1)
    }

    /// The leader of the event's `{}` group, if it is another event and can take stacks.
    fn leader_of(&self, index: usize) -> Option<usize> {
        let group = self.events[self.perf_events[index].event]
            .group
            .filter(|group| group.leader_samples)?;
        let first = self
            .events
            .iter()
            .position(|event| event.group.is_some_and(|it| it.id == group.id))?;
        let leader = self.perf_events.iter().position(|it| it.event == first)?;
        let can_lead = self.perf_events[leader].nature.can_sample()
            && self.perf_events[leader].counter.is_some();
        (leader != index && can_lead).then_some(leader)
    }

    fn add_sampler(&mut self, request: &Request, host: &Host, index: usize) {
        let PerfEvent {
            event,
            nature,
            counter,
            ..
        } = self.perf_events[index];
        let mut hook = self.hit_hook(request, event, kernel_stack::WHOLE);
        hook.counter = counter.unwrap_or_default() as u32;
        let name = &self.events[event].name;
        let rate = match (nature, self.rate(request, event).unwrap_or(request.rate)) {
            // The kernel's own pacing follows bursts badly, so the program sees every hit.
            (Nature::Software, _) => Rate::Period(1),
            (Nature::Clock, rate) => {
                let period = match rate {
                    Rate::Frequency(frequency) => 1_000_000_000 / u64::from(frequency),
                    Rate::Period(period) => period,
                };
                if period < SHORTEST_CLOCK_PERIOD_NS {
                    self.notes.push(format!("A stack of {name} was taken every 50 µs, the shortest period that leaves the CPUs usable."));
                }
                Rate::Period(period.max(SHORTEST_CLOCK_PERIOD_NS))
            }
            (_, Rate::Frequency(frequency)) if frequency > host.max_frequency => {
                self.notes.push(format!("Stacks of {name} were taken at {} Hz, the limit in kernel.perf_event_max_sample_rate.", host.max_frequency));
                Rate::Frequency(host.max_frequency)
            }
            (_, rate) => rate,
        };
        if nature != Nature::Software {
            (hook.role, hook.frequency, self.exact[event]) = (role::OVERFLOW, 1, false);
            hook.stream = request.spans.is_empty().into();
        } else if counter.is_some() {
            hook.role = role::SAMPLE;
        }
        self.perf_events[index].sampler = Some(Sampler { hook, rate });
    }

    /// Has the counter read whenever another takes a stack.
    fn follow(&mut self, request: &Request, host: &Host, index: usize) -> Result<()> {
        let overflows = |it: &PerfEvent| {
            it.sampler
                .is_some_and(|sampler| sampler.hook.role == role::OVERFLOW)
        };
        let leader = match self
            .leader_of(index)
            .or_else(|| self.perf_events.iter().position(overflows))
        {
            Some(leader) => leader,
            None => {
                let counter = Some(self.add_clock(request, host)?);
                let clock = self
                    .perf_events
                    .iter()
                    .position(|it| it.counter == counter)
                    .unwrap_or_default();
                self.add_sampler(request, host, clock);
                clock
            }
        };
        let [follower, leader_name] =
            [index, leader].map(|it| &self.events[self.perf_events[it].event].name);
        self.notes.push(format!("{follower} was read when {leader_name} took a stack, so a stack's share includes what ran just before it."));
        if let (Some(counter), Some(sampler)) = (
            self.perf_events[index].counter,
            &mut self.perf_events[leader].sampler,
        ) {
            sampler.hook.followers |= 1 << counter;
        }
        Ok(())
    }
}
