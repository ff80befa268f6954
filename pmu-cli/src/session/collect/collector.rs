//! Ends epochs, and takes what the programs have gathered out of the maps and buffers.

use std::{
    io,
    os::fd::{AsFd, BorrowedFd},
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Result;
use pmu_common::{Flush, Reading, Slot, TallyKey, cpu_state, loss};
use rustix::time::{ClockId, clock_gettime};

use super::{Losses, Named, Stacks, Sums, Who, buffers, inbox::Inbox, record, sums::OpenCalls};
use crate::{
    host::{btf::Btf, cpus},
    profile::reconcile,
    session::{
        Request, Target,
        blueprint::{Blueprint, Nature},
        kernel::{Attached, Control, CpuEvents, PerfEvents, Programs, Shared, Table, Taken},
    },
};

/// How long names and stacks stay marked as sent, and so about how long dead ones are kept.
const GENERATION: Duration = Duration::from_secs(30);
const CLOCK_STEP_NS: u64 = 1_000_000_000;
const CAUSES: [&str; loss::CAUSES] = [
    "samples",
    "owners",
    "counter_reads",
    "tasks",
    "calls",
    "tail_calls",
    "switches",
];
/// Stands for the CPU of a record that an iterator wrote.
const NO_CPU: u32 = u32::MAX;

/// Everything between two cuts.
#[derive(Default)]
pub struct Delta {
    pub start_ns: i64,
    pub duration_ns: u64,
    pub sums: Sums,
    pub named: Named,
    pub stacks: Stacks,
    pub losses: Losses,
    /// Calls that began and have not ended. Only the last delta has them.
    pub unfinished: Vec<(Who, u64)>,
}

pub struct Collector {
    blueprint: Arc<Blueprint>,
    target: Target,
    readings: Table<Slot>,
    tallies: Table<TallyKey>,
    shared: Arc<Shared>,
    control: Control,
    perf_events: PerfEvents,
    attached: Attached,
    cpus: Vec<CpuEvents>,
    inbox: Inbox,
    epoch: u8,
    generation_began: Instant,
    /// By the monotonic clock, and what turns that into the time of day.
    cut_ns: u64,
    to_wall_ns: i64,
    open_calls: OpenCalls,
}

fn now_ns(clock: ClockId) -> u64 {
    let now = clock_gettime(clock);
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}

impl Collector {
    /// Opens each CPU's events. Nothing counts yet.
    pub fn new(
        request: &Request,
        blueprint: Arc<Blueprint>,
        programs: &mut Programs,
        shared: Arc<Shared>,
        kernel: &Btf,
    ) -> Result<Self> {
        let perf_events = PerfEvents::new(blueprint.clone(), programs, request.grouping.stack)?;
        let cpus = cpus::online()?
            .into_iter()
            .map(|cpu| perf_events.open(cpu, request.target.has_cpu(cpu)))
            .collect::<Result<_>>()?;
        let counters = &blueprint.config.counters[..blueprint.config.counter_count as usize];
        Ok(Self {
            target: request.target.clone(),
            readings: Table::map(programs.maps.get("READINGS"), blueprint.sizes.readings)?,
            tallies: Table::map(programs.maps.get("TALLIES"), blueprint.sizes.tallies)?,
            shared,
            control: Control::load(programs, &blueprint, kernel)?,
            perf_events,
            attached: Attached::default(),
            cpus,
            inbox: Inbox::new(request, counters, blueprint.stand_in_clock),
            epoch: 0,
            generation_began: Instant::now(),
            cut_ns: 0,
            to_wall_ns: 0,
            open_calls: OpenCalls::default(),
            blueprint,
        })
    }

    /// The absolute path of the root of pmutrace's cgroup namespace, which `introduce` has announced.
    pub fn learn_namespace_root(&mut self) -> String {
        buffers::drain(&mut self.cpus, u64::MAX, |cpu, bytes| {
            record::parse(bytes)
                .into_iter()
                .for_each(|it| self.inbox.record(cpu, it))
        });
        let names = &mut self.inbox.names;
        names.namespace_root = names
            .absolute_path(self.shared.root_cgroup())
            .unwrap_or_else(|| "/".to_owned());
        names.namespace_root.clone()
    }

    pub fn start(&mut self, attached: Attached, watches_pids: bool) -> Result<()> {
        self.attached = attached;
        for &pid in self.target.pids.iter().filter(|_| watches_pids) {
            self.inbox.stacks.unwinder.watch(pid);
        }
        // What the counters did while the programs were loading is no part of the run.
        for cpu in &mut self.cpus {
            for plan in &self.blueprint.perf_events {
                cpu.take_reading(plan.event);
            }
        }
        self.cut_ns = now_ns(ClockId::Monotonic);
        self.to_wall_ns = now_ns(ClockId::Realtime) as i64 - self.cut_ns as i64;
        self.flush_all(true)?;
        let surveyed = self.control.survey()?;
        self.inbox.messages(NO_CPU, &surveyed);
        Ok(())
    }

    pub fn buffers(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.cpus.iter().map(|cpu| cpu.buffer.as_fd())
    }

    pub fn buffer_bytes(&self) -> u64 {
        self.cpus.iter().map(|cpu| cpu.ring.size() as u64).sum()
    }

    pub fn samples(&self) -> u64 {
        self.inbox.samples
    }

    pub fn read_buffers(&mut self) {
        let inbox = &mut self.inbox;
        let until_ns = now_ns(ClockId::Monotonic);
        inbox.unexplained_losses -= self.shared.take_refused() as i64;
        buffers::drain(&mut self.cpus, until_ns, |cpu, bytes| {
            if let Some(record) = record::parse(bytes) {
                inbox.record(cpu, record);
            }
        });
        self.shared.note_drain();
        inbox.names.describe_new_cgroups();
    }

    /// What has to be done now and then, cut or no cut.
    pub fn tend(&mut self) -> Result<()> {
        if self.generation_began.elapsed() >= GENERATION {
            // Sleepers' stacks are used once more, so that they are not forgotten.
            let (_, surveyed) = self.end_epoch(true, Control::survey)?;
            self.inbox.messages(NO_CPU, &surveyed);
            self.generation_began = Instant::now();
            self.inbox.start_generation(self.inbox.names.generation + 1);
            self.flush_all(true)?;
        } else if self.inbox.has_spilled {
            self.drain()?;
        }
        Ok(())
    }

    pub fn retire(&mut self) {
        self.inbox.stacks.unwinder.retire();
    }

    /// Charges each CPU's running slice.
    pub fn flush_all(&self, keeps_running: bool) -> Result<()> {
        self.cpus
            .iter()
            .try_for_each(|cpu| self.flush(cpu.cpu, keeps_running))
    }

    fn flush(&self, cpu: u32, keeps_running: bool) -> Result<()> {
        let state = match (keeps_running, self.target.has_cpu(cpu)) {
            (false, _) => cpu_state::STOPPED,
            (true, false) => cpu_state::WATCHING,
            (true, true) => cpu_state::COUNTING,
        };
        let arguments = Flush {
            state,
            epoch: self.epoch.into(),
            generation: self.inbox.names.generation,
        };
        self.control.flush(cpu, &arguments)
    }

    pub fn drain(&mut self) -> Result<()> {
        self.end_epoch(true, |_| Ok(())).map(drop)
    }

    /// Empties the tables. Gives the time at which the epoch ended, and what `at_its_end` gave.
    fn end_epoch<T>(
        &mut self,
        keeps_running: bool,
        at_its_end: impl FnOnce(&Control) -> io::Result<T>,
    ) -> Result<(u64, T)> {
        let (ended, begun) = (self.epoch, self.epoch.wrapping_add(1));
        let (mut readings, mut tallies) = (Taken::default(), Taken::default());
        // The new epoch gets the cells of the one before the last.
        self.readings.take(begun, true, &mut readings);
        self.tallies.take(begun, true, &mut tallies);
        let given = at_its_end(&self.control)?;
        self.epoch = begun;
        self.flush_all(keeps_running)?;
        let ended_ns = now_ns(ClockId::Monotonic);
        // A CPU that has stopped can be charged with a wait by one that has not.
        for epoch in [ended].into_iter().chain((!keeps_running).then_some(begun)) {
            self.readings.take(epoch, false, &mut readings);
            self.tallies.take(epoch, false, &mut tallies);
        }
        // A key's stack and names were sent before it was added to.
        self.read_buffers();
        for (slot, readings) in readings.iter() {
            self.inbox.readings(slot, readings);
        }
        for (key, tally) in tallies.iter() {
            self.inbox.tally(key, tally[0]);
        }
        self.inbox.has_spilled = false;
        Ok((ended_ns, given))
    }

    pub fn cut(&mut self, is_last: bool) -> Result<Delta> {
        let (ended_ns, surveyed) = self.end_epoch(!is_last, Control::survey)?;
        self.take_uncore();
        let cpus = &mut self.cpus;
        self.inbox.time_readings(|cpu, event| {
            cpus.iter_mut()
                .find(|it| it.cpu == cpu)
                .map_or_else(Reading::default, |it| it.take_reading(event))
        });

        self.inbox.messages(NO_CPU, &surveyed);
        self.take_losses();
        let sums = std::mem::take(&mut self.inbox.sums);
        self.open_calls.update(&sums);
        let unfinished = if is_last {
            self.open_calls.list()
        } else {
            Vec::new()
        };
        if is_last {
            self.inbox.stacks.forget_all();
        }
        let start_ns = std::mem::replace(&mut self.cut_ns, ended_ns);
        // A long run outlives steps of the clock. Without one, each delta starts where the last ended.
        let to_wall_ns = now_ns(ClockId::Realtime) as i64 - now_ns(ClockId::Monotonic) as i64;
        if to_wall_ns.abs_diff(self.to_wall_ns) > CLOCK_STEP_NS {
            self.to_wall_ns = to_wall_ns;
        }
        Ok(Delta {
            start_ns: start_ns as i64 + self.to_wall_ns,
            duration_ns: ended_ns - start_ns,
            named: self
                .inbox
                .names
                .of(sums.keys().chain(unfinished.iter().map(|(who, _)| who))),
            sums,
            stacks: self.inbox.stacks.take(),
            losses: std::mem::take(&mut self.inbox.losses),
            unfinished,
        })
    }

    /// Leaves the machine alone. It can take a while, so the last delta goes first.
    pub fn detach(&mut self) {
        self.cpus.clear();
        self.attached.detach();
    }

    fn take_uncore(&mut self) {
        for plan in self
            .blueprint
            .perf_events
            .iter()
            .filter(|plan| plan.nature == Nature::Uncore)
        {
            let mut sum = Reading::default();
            self.cpus
                .iter_mut()
                .for_each(|cpu| reconcile::add(&mut sum, &cpu.take_reading(plan.event)));
            self.inbox
                .sums
                .count(Who::default(), plan.event as u16, &sum);
        }
    }

    fn take_losses(&mut self) {
        let Inbox { losses, sums, .. } = &mut self.inbox;
        let lost = self.shared.take_lost();
        CAUSES
            .into_iter()
            .zip(lost)
            .for_each(|(cause, count)| losses.add(cause, count));
        losses.add("hits", self.attached.take_missed());
        ["mappings", "throttles", "hotplugs"]
            .into_iter()
            .for_each(|cause| losses.add(cause, 0));
        for event in 0..self.blueprint.events.len() {
            sums.count(
                Who::default(),
                event as u16,
                &self.shared.take_unowned(event),
            );
        }
    }

    /// A CPU's events stay off when it comes back, so they are opened anew.
    pub fn replug(&mut self, cpu: u32) -> Result<()> {
        if !cpus::online()?.contains(&cpu) {
            return Ok(());
        }
        self.flush(cpu, false)?;
        self.read_buffers();
        self.cpus.retain(|events| events.cpu != cpu);
        // It may be gone again already, and will then ring once more.
        self.cpus.extend(
            self.perf_events
                .open(cpu, self.target.has_cpu(cpu))
                .inspect_err(|error| log::debug!("{error:#}"))
                .ok(),
        );
        self.inbox.losses.add("hotplugs", 1);
        self.flush(cpu, true)
    }
}
