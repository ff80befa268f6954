//! Files each record and map entry where it belongs.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use pmu_common::{Counter, Reading, Slot, Tally, TallyKey, WALL, kind};

use super::{
    Sums, Who,
    names::Names,
    record::{self, Message, Record},
    stacks::StackBook,
};
use crate::{
    profile::{Grouping, reconcile},
    session::{Request, kernel::CpuEvents},
    unwind::Change,
};

/// Samples that wait for their call to end. Beyond this the oldest calls are given up.
const MOST_HELD: usize = 1 << 18;

#[derive(Default)]
pub struct Losses {
    pub counts: BTreeMap<&'static str, u64>,
    /// Events whose counter was stopped for a while.
    pub throttled: BTreeSet<usize>,
}

impl Losses {
    pub fn add(&mut self, cause: &'static str, count: u64) {
        *self.counts.entry(cause).or_default() += count;
    }
}

pub struct Inbox {
    grouping: Grouping,
    counters: Vec<Counter>,
    pub sums: Sums,
    pub names: Names,
    pub stacks: StackBook,
    pub losses: Losses,
    pub samples: u64,
    /// The records that the kernel lost, less those of the programs, which count their own.
    pub unexplained_losses: i64,
    /// A map was full.
    pub has_spilled: bool,
    /// Where counters' times cannot be read in the kernel: the clock that stands in for them, and
    /// the readings that wait for their CPU's times.
    stand_in_clock: Option<usize>,
    untimed: HashMap<(Slot, usize), Reading>,
    held: indexmap::IndexMap<u64, HashMap<TallyKey, Tally>>,
    held_count: usize,
}

impl Inbox {
    pub fn new(request: &Request, counters: &[Counter], stand_in_clock: Option<usize>) -> Self {
        Self {
            grouping: request.grouping,
            counters: counters.to_vec(),
            sums: Sums::default(),
            names: Names::new(),
            stacks: StackBook::new(request.unwind),
            losses: Losses::default(),
            samples: 0,
            unexplained_losses: 0,
            has_spilled: false,
            stand_in_clock,
            untimed: HashMap::default(),
            held: indexmap::IndexMap::new(),
            held_count: 0,
        }
    }

    pub fn record(&mut self, from: &CpuEvents, record: Record) {
        match record {
            Record::Program(messages) => self.messages(from.cpu, messages),
            Record::Change(change) => self.stacks.unwinder.apply(change),
            Record::Lost(count) => {
                self.unexplained_losses += count as i64;
                if self.unexplained_losses > 0 {
                    self.losses.add(
                        "mappings",
                        std::mem::take(&mut self.unexplained_losses) as u64,
                    );
                    self.stacks.unwinder.apply(Change::Lost);
                }
            }
            Record::Throttled(id) => {
                self.losses.add("throttles", 1);
                self.losses.throttled.extend(
                    from.throttleable
                        .iter()
                        .filter(|it| it.0 == id)
                        .map(|it| it.1),
                );
            }
        }
    }

    pub fn messages(&mut self, cpu: u32, mut bytes: &[u8]) {
        while let Some(message) = record::message(&mut bytes) {
            self.message(cpu, message);
        }
    }

    fn message(&mut self, cpu: u32, message: Message) {
        match message {
            Message::Readings(record, readings) => {
                self.has_spilled = true;
                let readings = readings
                    .chunks_exact(size_of::<Reading>())
                    .map(bytemuck::pod_read_unaligned);
                self.readings(&record.slot, &readings.collect::<Vec<_>>());
            }
            Message::Tally(record) if record.call != 0 => {
                self.hold(record.call, record.key, record.tally)
            }
            Message::Tally(record) => {
                let is_streamed =
                    record.key.slot.kind == kind::SAMPLED && record.key.stack >> 63 == 0;
                self.has_spilled |= !is_streamed;
                self.tally(&record.key, record.tally);
            }
            Message::Verdict(verdict) => {
                let samples = self.held.swap_remove(&verdict.call).unwrap_or_default();
                self.held_count -= samples.len();
                for (key, tally) in samples.into_iter().filter(|_| verdict.keep != 0) {
                    self.tally(&key, tally);
                }
            }
            Message::Task(record, arguments) => self.names.hear_task(&record, arguments),
            Message::Cgroup(record, name) => self.names.hear_cgroup(&record, name),
            Message::Piece(header, bytes) => self.stacks.add_piece(cpu, header, bytes),
            Message::Stack(record, frames) => self.stacks.complete(cpu, &record, frames),
        }
    }

    fn hold(&mut self, call: u64, mut key: TallyKey, tally: Tally) {
        key.slot.epoch = 0;
        let samples = self.held.entry(call).or_default();
        self.held_count += usize::from(!samples.contains_key(&key));
        add(samples.entry(key).or_default(), tally);
        if self.held_count > MOST_HELD {
            for (_, samples) in self.held.drain(..self.held.len().div_ceil(2)) {
                self.held_count -= samples.len();
                self.losses.add("samples", samples.len() as u64);
            }
        }
    }

    pub fn readings(&mut self, slot: &Slot, readings: &[Reading]) {
        let who = Who::new(slot, 0, self.grouping);
        for (counter, reading) in self.counters.iter().zip(readings) {
            match self.stand_in_clock {
                Some(clock) if counter.read == pmu_common::read::COUNT => {
                    let timed = Reading {
                        count: reading.count,
                        enabled: readings[clock].count,
                        running: 0,
                    };
                    reconcile::add(
                        self.untimed
                            .entry((Slot { epoch: 0, ..*slot }, counter.event as usize))
                            .or_default(),
                        &timed,
                    );
                }
                _ => self.sums.count(who, counter.event as u16, reading),
            }
        }
    }

    /// Gives readings without times the running share of their CPU's counter.
    pub fn time_readings(&mut self, mut times: impl FnMut(u32, usize) -> Reading) {
        let mut shares = HashMap::default();
        for ((slot, event), mut reading) in self.untimed.drain() {
            let cpu = u32::from(slot.cpu.saturating_sub(1));
            let share = *shares
                .entry((cpu, event))
                .or_insert_with(|| reconcile::running_share(&times(cpu, event)));
            reading.running = if share < 1.0 {
                (reading.enabled as f64 * share) as u64
            } else {
                reading.enabled
            };
            self.sums
                .count(Who::new(&slot, 0, self.grouping), event as u16, &reading);
        }
    }

    pub fn tally(&mut self, key: &TallyKey, tally: Tally) {
        let (who, event) = (
            Who::new(&key.slot, key.preemptor, self.grouping),
            key.slot.event,
        );
        let amount = Reading {
            count: tally.weight,
            ..Reading::default()
        };
        match key.slot.kind {
            kind::COUNTED => self.sums.count(who, event, &amount),
            kind::SAMPLED | kind::EXACT => {
                let is_exact = key.slot.kind == kind::EXACT;
                if is_exact {
                    self.sums.count(who.counted(self.grouping), event, &amount);
                }
                if let Some(stack) = self.stacks.find(key.stack) {
                    let ledger = if is_exact {
                        &mut self.sums.exact
                    } else {
                        &mut self.sums.sampled
                    };
                    add(ledger.entry((who, event, stack)).or_default(), tally);
                    self.samples += tally.hits;
                } else if key.stack != 0 {
                    self.losses.add("samples", tally.hits);
                }
            }
            kind::RUNNING => {
                let times = Reading {
                    count: 0,
                    enabled: tally.hits,
                    running: tally.weight,
                };
                reconcile::add(self.sums.span_times.entry(event).or_default(), &times);
            }
            call_kind => {
                let calls = self.sums.calls.entry(who).or_default();
                match call_kind {
                    kind::BEGUN => calls.begun += tally.weight,
                    kind::FAST => calls.fast += tally.weight,
                    _ if event == WALL => calls.wall.record_alike(tally.hits, tally.weight),
                    _ => calls
                        .values
                        .entry(event)
                        .or_default()
                        .record_alike(tally.hits, tally.weight),
                }
            }
        }
    }

    pub fn start_generation(&mut self, generation: u64) {
        for key in self.held.values().flat_map(HashMap::keys) {
            self.stacks.find(key.stack);
        }
        (self.names.generation, self.stacks.generation) = (generation, generation);
        self.stacks.forget_old();
    }
}

fn add(sum: &mut Tally, tally: Tally) {
    sum.weight = sum.weight.saturating_add(tally.weight);
    sum.hits += tally.hits;
}
