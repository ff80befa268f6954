//! Opens each CPU's perf events: its buffer, its counters, and the events that take stacks.

use std::{
    io,
    os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd},
    sync::Arc,
};

use anyhow::Result;
use perf_event_open_sys::bindings as perf;
use pmu_common::Reading;

use super::{
    Maps, Programs,
    attrs::{counting_attr, sampling_attr, twins_fit},
};
use crate::{
    event::{Encoding, Rate, generic::TYPE_SOFTWARE},
    host::counters::open_error,
    session::blueprint::{Blueprint, Nature, PerfEvent},
    sys::{
        bpf::Map,
        mapped::Ring,
        perf_control,
        perf_event::{self, perf_event_attr},
    },
};

/// What is needed to open a CPU's events, now or when it comes online.
pub struct PerfEvents {
    blueprint: Arc<Blueprint>,
    maps: Arc<Maps>,
    /// For each of the blueprint's perf events.
    samplers: Vec<Option<Arc<OwnedFd>>>,
    /// Whether there are counters to spare. Throttling stops an event that takes stacks, but not its twin.
    has_twins: bool,
    follows_mappings: bool,
}

pub struct CpuEvents {
    pub cpu: u32,
    pub buffer: OwnedFd,
    pub ring: Ring,
    /// The ids of events that both count and take stacks, with their index among the events.
    pub throttleable: Vec<(u64, usize)>,
    counters: Vec<Open>,
    samplers: Vec<OwnedFd>,
}

struct Open {
    fd: OwnedFd,
    event: usize,
    last: Reading,
}

impl CpuEvents {
    /// What an event's counters on this CPU have counted since this was last called for it.
    pub fn take_reading(&mut self, event: usize) -> Reading {
        let mut sum = Reading::default();
        for open in self.counters.iter_mut().filter(|open| open.event == event) {
            let now = perf_control::read(&open.fd).unwrap_or(open.last);
            let last = std::mem::replace(&mut open.last, now);
            sum.count += now.count.saturating_sub(last.count);
            sum.enabled += now.enabled.saturating_sub(last.enabled);
            sum.running += now.running.saturating_sub(last.running);
        }
        sum
    }
}

impl PerfEvents {
    pub fn new(
        blueprint: Arc<Blueprint>,
        programs: &mut Programs,
        follows_mappings: bool,
    ) -> Result<Self> {
        let load = |event: &PerfEvent| {
            event
                .sampler
                .map(|sampler| programs.load("on_overflow", sampler.hook, None))
                .transpose()
        };
        let samplers = blueprint
            .perf_events
            .iter()
            .map(load)
            .collect::<Result<_>>()?;
        Ok(Self {
            has_twins: twins_fit(&blueprint),
            blueprint,
            maps: programs.maps.clone(),
            samplers,
            follows_mappings,
        })
    }

    /// A CPU that is not measured gets only a buffer, for what tasks map and start there.
    pub fn open(&self, cpu: u32, is_measured: bool) -> Result<CpuEvents> {
        let (buffer, ring) = self.open_buffer(cpu)?;
        let mut events = CpuEvents {
            cpu,
            buffer,
            ring,
            throttleable: Vec::new(),
            counters: Vec::new(),
            samplers: Vec::new(),
        };
        let mut leaders = Vec::new();
        for (plan, program) in self.blueprint.perf_events.iter().zip(&self.samplers) {
            for encoding in plan
                .encodings
                .iter()
                .filter(|encoding| encoding.is_on(cpu))
                .filter(|encoding| is_measured || encoding.uncore)
            {
                self.open_event(
                    plan,
                    encoding,
                    program.as_deref(),
                    &mut events,
                    &mut leaders,
                )
                .map_err(|error| {
                    open_error(&self.blueprint.events[plan.event].name, encoding, &error)
                })?;
            }
        }
        // A group starts as one, once it is whole.
        for fd in events
            .counters
            .iter()
            .rev()
            .map(|open| &open.fd)
            .chain(&events.samplers)
        {
            perf_control::enable(fd)?;
        }
        Ok(events)
    }

    fn open_event(
        &self,
        plan: &PerfEvent,
        encoding: &Encoding,
        program: Option<&OwnedFd>,
        events: &mut CpuEvents,
        leaders: &mut Vec<(usize, usize)>,
    ) -> io::Result<()> {
        let is_hardware = matches!(plan.nature, Nature::Hardware { .. });
        let sampler = plan.sampler.map(|sampler| sampler.rate).zip(program);
        let is_apart = plan.nature == Nature::Clock || (is_hardware && self.has_twins);
        let cpu = events.cpu as i32;
        if let Some((rate, program)) = sampler.filter(|_| is_apart) {
            let mut attr = sampling_attr(encoding, rate);
            // The kernel limits overflows for each tick. An idle CPU has no ticks, so its clock would
            // be throttled, and then miss the start of whatever wakes there.
            if plan.nature == Nature::Clock {
                attr.set_exclude_idle(1);
            }
            let fd = perf_event::open(&attr, -1, cpu, None)?;
            perf_control::set_program(&fd, program)?;
            perf_control::set_output(&fd, &events.buffer)?;
            events.samplers.push(fd);
        }
        if plan.nature == Nature::Clock {
            return Ok(());
        }
        let sampler = sampler.filter(|_| !is_apart);
        let attr = sampler.map_or_else(
            || counting_attr(encoding),
            |(rate, _)| sampling_attr(encoding, rate),
        );
        let group = self.blueprint.events[plan.event]
            .group
            .filter(|_| is_hardware);
        let leader = group
            .and_then(|group| leaders.iter().rfind(|(id, _)| *id == group.id))
            .map(|&(_, at)| events.counters[at].fd.as_fd());
        let (fd, leads) = match open_member(attr, cpu, leader) {
            Err(_) if leader.is_some() && group.is_some_and(|group| group.weak) => {
                (open_member(attr, cpu, None)?, true)
            }
            opened => (opened?, leader.is_none()),
        };
        leaders.extend(
            group
                .filter(|_| leads)
                .map(|group| (group.id, events.counters.len())),
        );
        if let Some((_, program)) = sampler {
            perf_control::set_program(&fd, program)?;
            if is_hardware {
                perf_control::set_output(&fd, &events.buffer)?;
                events
                    .throttleable
                    .push((perf_control::id(&fd)?, plan.event));
            }
        }
        if let Some(counter) = plan.counter {
            place(
                self.maps.get("COUNTERS"),
                counter as u32 * self.blueprint.config.cpus + events.cpu,
                &fd,
            )?;
        }
        events.counters.push(Open {
            fd,
            event: plan.event,
            last: Reading::default(),
        });
        Ok(())
    }

    fn open_buffer(&self, cpu: u32) -> Result<(OwnedFd, Ring)> {
        let encoding = Encoding {
            pmu: "software".into(),
            kind: TYPE_SOFTWARE,
            config: perf::PERF_COUNT_SW_BPF_OUTPUT.into(),
            ..Encoding::default()
        };
        let mut attr = sampling_attr(&encoding, Rate::Period(1));
        attr.sample_type |= u64::from(perf::PERF_SAMPLE_RAW);
        attr.set_disabled(0);
        attr.set_watermark(1);
        if self.follows_mappings {
            attr.set_mmap(1);
            attr.set_mmap2(1);
            attr.set_comm(1);
            attr.set_comm_exec(1);
            attr.set_task(1);
        }
        let mut size = self.blueprint.sizes.buffer;
        loop {
            attr.wakeup_watermark = size / 4;
            let fd = perf_event::open(&attr, -1, cpu as i32, None)
                .map_err(|error| open_error("any event", &encoding, &error))?;
            match Ring::map(&fd, size as usize) {
                Ok(ring) => {
                    return Ok(place(self.maps.get("RECORDS"), cpu, &fd).map(|()| (fd, ring))?);
                }
                // Without CAP_IPC_LOCK, only so much may be locked.
                Err(_) if size as usize > rustix::param::page_size() => size /= 2,
                Err(error) => anyhow::bail!(
                    "cannot map a perf buffer: {error}; raise `ulimit -l` or kernel.perf_event_mlock_kb, or add CAP_IPC_LOCK"
                ),
            }
        }
    }
}

fn place(map: &Map, index: u32, event: &OwnedFd) -> io::Result<()> {
    map.set(&index, &event.as_raw_fd().to_ne_bytes())
}

fn open_member(
    mut attr: perf_event_attr,
    cpu: i32,
    leader: Option<BorrowedFd>,
) -> io::Result<OwnedFd> {
    if leader.is_some() {
        attr.set_pinned(0);
        attr.set_exclusive(0);
    }
    perf_event::open(&attr, -1, cpu, leader)
}
