//! Turns a delta into a profile: scales the counts, and shares each among its stacks.

use std::sync::Arc;

use foldhash::HashMap;
use pmu_common::{IDLE, Reading, Tally};
use smallvec::smallvec;

use super::{
    Ends, Request,
    blueprint::{Blueprint, Nature, PerfEvent},
    collect::{Delta, Named, Who},
};
use crate::{
    event::Source,
    profile::{
        Entry, EventInfo, Grouping, Owner, OwnerId, Profile, Span, StackId, Value, reconcile,
    },
};

type Share = (Who, u32, Tally);

struct Assembler<'a> {
    profile: &'a mut Profile,
    blueprint: &'a Blueprint,
    named: &'a Named,
    span_names: Vec<Arc<str>>,
    owners: HashMap<Who, OwnerId>,
    entries: HashMap<(OwnerId, Option<StackId>), usize>,
    /// Hits that should each have had a stack, and have none.
    shortfall: u64,
}

/// The entries keep the delta's own numbers for their stacks, to be named later.
pub fn assemble(profile: &mut Profile, mut delta: Delta, request: &Request, blueprint: &Blueprint) {
    let grouping = request.grouping;
    count_spans(&mut delta, request.plan.events.len());
    let mut all = vec![Reading::default(); blueprint.events.len()];
    for (&(_, event), reading) in &delta.sums.counted {
        reconcile::add(&mut all[usize::from(event)], reading);
    }
    profile.events = (0..request.plan.events.len())
        .map(|index| describe(index, &all, &delta, request, blueprint))
        .collect();
    profile.lost = delta
        .losses
        .counts
        .iter()
        .map(|(&cause, &count)| (cause.to_owned(), count))
        .collect();

    let (mut sampled, mut exact) = (
        by_counted_key(&delta.sums.sampled, grouping),
        by_counted_key(&delta.sums.exact, grouping),
    );
    let span_names = blueprint
        .span_names
        .iter()
        .map(|name| name.as_str().into())
        .collect();
    let mut assembler = Assembler {
        profile,
        blueprint,
        named: &delta.named,
        span_names,
        owners: HashMap::default(),
        entries: HashMap::default(),
        shortfall: 0,
    };
    for (key @ &(who, event), reading) in &delta.sums.counted {
        let event = usize::from(event);
        let total = reconcile::scaled(reading, &all[event]);
        match assembler.profile.events.get_mut(event) {
            None => {}
            Some(EventInfo {
                idle: Some(idle), ..
            }) if who.owner.process == IDLE => *idle += total,
            Some(_) => assembler.share(who, event, total, sampled.remove(key), exact.remove(key)),
        }
    }
    assembler.add_spans(&delta);
    // The programs counted those that they could not send, but not those that the kernel hid from them.
    let shortfall = assembler.shortfall;
    profile
        .lost
        .entry("samples".to_owned())
        .and_modify(|lost| *lost = shortfall.max(*lost));
    for (event, &source) in blueprint
        .counted_as
        .iter()
        .enumerate()
        .filter(|&(event, &source)| event != source)
    {
        profile
            .entries
            .iter_mut()
            .for_each(|entry| entry.values[event] = entry.values[source]);
    }
}

/// A span's total is the sum of its calls. One whose value is unknown is taken to be like the others.
fn count_spans(delta: &mut Delta, events: usize) {
    for (&who, calls) in &delta.sums.calls {
        for (&event, values) in calls
            .values
            .iter()
            .filter(|&(&event, _)| usize::from(event) < events)
        {
            let reading = Reading {
                count: values.sum,
                enabled: calls.wall.count,
                running: values.count,
            };
            let count = reconcile::scaled(&reading, &reading);
            delta.sums.counted.entry((who, event)).or_default().count += count;
        }
    }
}

fn describe(
    index: usize,
    all: &[Reading],
    delta: &Delta,
    request: &Request,
    blueprint: &Blueprint,
) -> EventInfo {
    let event = &blueprint.events[index];
    let uncore = blueprint
        .perf_events
        .iter()
        .any(|it| it.event == index && it.nature == Nature::Uncore);
    let has_idle = request.target.is_machine()
        && request.spans.is_empty()
        && matches!(event.source, Source::Counter(_))
        && !uncore;
    // From Linux 6.16, throttling one event stops its whole group.
    let shares_counters = |&other: &usize| {
        other == index || (event.group.is_some() && blueprint.events[other].group == event.group)
    };
    EventInfo {
        name: event.name.clone(),
        unit: event.unit.clone(),
        scale: event.scale,
        running: reconcile::running_share(
            delta
                .sums
                .span_times
                .get(&(index as u16))
                .unwrap_or(&all[index]),
        ),
        idle: has_idle.then_some(0),
        lower_bound: delta.losses.throttled.iter().any(shares_counters),
        uncore,
        ..EventInfo::default()
    }
}

fn by_counted_key(
    ledger: &HashMap<(Who, u16, u32), Tally>,
    grouping: Grouping,
) -> HashMap<(Who, u16), Vec<Share>> {
    let mut shares: HashMap<_, Vec<_>> = HashMap::default();
    for (&(who, event, stack), &tally) in ledger {
        shares
            .entry((who.counted(grouping), event))
            .or_default()
            .push((who, stack, tally));
    }
    shares
}

impl Assembler<'_> {
    /// Shares one counted total among its stacks. What they do not cover stays with the key.
    fn share(
        &mut self,
        who: Who,
        event: usize,
        total: u64,
        sampled: Option<Vec<Share>>,
        exact: Option<Vec<Share>>,
    ) {
        let is_partial = |it: &PerfEvent| it.event == event && it.samples_one_mode();
        let keeps_weights = exact.is_some()
            || (self.blueprint.exact[event] && !self.profile.spanned)
            || self.blueprint.perf_events.iter().any(is_partial);
        let shares = exact.or(sampled).unwrap_or_default();
        let weights: Vec<u64> = shares.iter().map(|(.., tally)| tally.weight).collect();
        let covered = weights
            .iter()
            .fold(0u64, |sum, &weight| sum.saturating_add(weight));
        let amounts = if keeps_weights && covered <= total {
            Some(weights)
        } else {
            reconcile::apportion(total, &weights)
        };
        let mut rest = total;
        for ((who, stack, tally), amount) in shares.into_iter().zip(amounts.unwrap_or_default()) {
            self.add(
                who,
                Some(stack),
                event,
                Value {
                    amount,
                    samples: tally.hits,
                },
            );
            rest -= amount;
        }
        self.add(
            who,
            None,
            event,
            Value {
                amount: rest,
                samples: 0,
            },
        );
        if self.blueprint.exact[event] && keeps_weights {
            self.shortfall += rest;
        }
    }

    fn add(&mut self, who: Who, stack: Option<StackId>, event: usize, value: Value) {
        if value.amount == 0 {
            return;
        }
        let owner = self.owner(who);
        let entries = &mut self.profile.entries;
        let index = *self.entries.entry((owner, stack)).or_insert_with(|| {
            entries.push(Entry {
                owner,
                stack,
                values: smallvec![Value::default(); self.profile.events.len()],
            });
            entries.len() - 1
        });
        let sum = &mut entries[index].values[event];
        sum.amount += value.amount;
        sum.samples += value.samples;
    }

    fn owner(&mut self, who: Who) -> OwnerId {
        *self.owners.entry(who).or_insert_with(|| {
            let (named, ids) = (self.named, who.owner);
            let owner = Owner {
                cgroup: named.cgroups.get(&ids.cgroup).cloned(),
                process: named.processes.get(&ids.process).cloned(),
                thread: named
                    .threads
                    .get(if ids.process == IDLE {
                        &IDLE
                    } else {
                        &ids.thread
                    })
                    .cloned(),
                cpu: who.cpu.checked_sub(1).map(u32::from),
                preemptor: named
                    .cgroups
                    .get(&who.preemptor)
                    .map(|cgroup| cgroup.as_ref().into()),
                span: who
                    .span
                    .checked_sub(1)
                    .map(|span| self.span_names[usize::from(span)].clone()),
                slice: None,
            };
            self.profile.owners.insert_full(owner).0 as OwnerId
        })
    }

    fn add_spans(&mut self, delta: &Delta) {
        let events = self.profile.events.len();
        let mut spans = indexmap::IndexMap::new();
        let empty = |owner| Span {
            owner,
            unfinished: 0,
            wall: Default::default(),
            per_call: vec![Default::default(); events],
        };
        for (&who, calls) in delta
            .sums
            .calls
            .iter()
            .filter(|(_, calls)| calls.wall.count > 0)
        {
            let span = spans
                .entry(self.owner(who))
                .or_insert_with_key(|&owner| empty(owner));
            span.wall.merge(&calls.wall);
            for (histogram, &source) in span.per_call.iter_mut().zip(&self.blueprint.counted_as) {
                calls
                    .values
                    .get(&(source as u16))
                    .into_iter()
                    .for_each(|values| histogram.merge(values));
            }
        }
        for &(who, open) in &delta.unfinished {
            spans
                .entry(self.owner(who))
                .or_insert_with_key(|&owner| empty(owner))
                .unfinished += open;
        }
        self.profile.spans = spans.into_values().collect();
    }
}

/// What only the finished numbers show to be worth saying.
pub fn notes(profile: &Profile, request: &Request, blueprint: &Blueprint) -> Vec<String> {
    let mut notes = Vec::new();
    if blueprint.stand_in_clock.is_some() && profile.events.iter().any(|event| event.running < 1.0)
    {
        notes.push("This kernel refuses bpf_perf_event_read_value, so multiplexed counts are scaled for each CPU, and rows are estimates.".to_owned());
    }
    if profile
        .lost
        .get("tail_calls")
        .is_some_and(|&count| count > 0)
    {
        let callees = request.spans.iter().filter_map(|span| {
            if let Ends::Function(sites) = &span.ends {
                Some(&sites.tail_calls)
            } else {
                None
            }
        });
        let callees: Vec<_> = callees.flatten().map(String::as_str).collect();
        notes.push(format!("Some calls ended at a tail call to {}, whose time is left out; put the span on that function, or on the caller.", callees.join(", ")));
    }
    notes
}
