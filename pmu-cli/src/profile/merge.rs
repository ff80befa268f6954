//! Adding profiles together: intervals of one run, or recordings of several.

use std::{collections::BTreeMap, mem};

use foldhash::HashMap;

use super::*;

/// Notes that differ only by a figure would pile up for ever in a long run.
const MAX_NOTES: usize = 100;

impl Profile {
    /// Adds `other`, which is the later of the two. Events match by name and unit, durations
    /// add up, and the host and target stay. The time taken grows with `other` alone.
    pub fn merge(&mut self, other: &Self) {
        if self.events.is_empty() {
            *self = other.clone();
            return;
        }
        let columns = self.merge_header(other);
        let width = self.events.len();
        let frames: Vec<FrameId> = (other.frames.iter())
            .map(|frame| intern(&mut self.frames, frame.clone()))
            .collect();
        let stacks: Vec<StackId> = (other.stacks.iter())
            .map(|stack| stack.iter().map(|&frame| frames[frame as usize]).collect())
            .map(|stack| intern(&mut self.stacks, stack))
            .collect();
        let first_slice = self.slices.len() as u32;
        self.slices.extend_from_slice(&other.slices);
        let owners: Vec<OwnerId> = (other.owners.iter())
            .map(|owner| Owner {
                slice: owner.slice.map(|slice| first_slice + slice),
                ..owner.clone()
            })
            .map(|owner| intern(&mut self.owners, owner))
            .collect();

        // Compacting only when a list would have to grow keeps its cost constant for each entry.
        if self.entries.len() + other.entries.len() > self.entries.capacity() {
            self.compact_entries();
            self.entries.reserve(self.entries.len());
        }
        if self.spans.len() + other.spans.len() > self.spans.capacity() {
            self.compact_spans();
            self.spans.reserve(self.spans.len());
        }
        self.entries.extend(other.entries.iter().map(|entry| Entry {
            owner: owners[entry.owner as usize],
            stack: entry.stack.map(|stack| stacks[stack as usize]),
            values: spread(&entry.values, &columns, width),
        }));
        self.spans.extend(other.spans.iter().map(|span| Span {
            owner: owners[span.owner as usize],
            unfinished: span.unfinished,
            wall: span.wall.clone(),
            per_call: spread(&span.per_call, &columns, width),
        }));
    }

    /// Returns where each of `other`'s events is in `self`.
    fn merge_header(&mut self, other: &Self) -> Vec<usize> {
        let width = self.events.len();
        let weights = [self.duration_ns, other.duration_ns];
        let columns = merge_events(&mut self.events, &other.events, weights);
        if self.events.len() > width {
            for entry in &mut self.entries {
                entry.values.resize(self.events.len(), Value::default());
            }
            for span in &mut self.spans {
                span.per_call
                    .resize(self.events.len(), Histogram::default());
            }
        }
        for metric in &other.metrics {
            if self.metrics.iter().all(|known| known.name != metric.name) {
                self.metrics.push(metric.clone());
            }
        }
        self.start_ns = self.start_ns.min(other.start_ns);
        self.duration_ns = self.duration_ns.saturating_add(other.duration_ns);
        self.counted = Grouping {
            cgroup: self.counted.cgroup && other.counted.cgroup,
            process: self.counted.process && other.counted.process,
            thread: self.counted.thread && other.counted.thread,
            cpu: self.counted.cpu && other.counted.cpu,
            preemptor: self.counted.preemptor && other.counted.preemptor,
            stack: self.counted.stack || other.counted.stack,
        };
        self.estimated |= other.estimated;
        self.spanned |= other.spanned;
        add_missing(&mut self.cgroup_roots, &other.cgroup_roots);
        add_missing(&mut self.notes, &other.notes);
        self.notes.truncate(MAX_NOTES);
        merge_losses(&mut self.lost, &other.lost);
        columns
    }

    /// Leaves one entry for each owner and stack, in the place of the latest.
    pub fn compact_entries(&mut self) {
        let mut places = HashMap::<_, usize>::default();
        let mut entries: Vec<Entry> = Vec::new();
        for entry in mem::take(&mut self.entries).into_iter().rev() {
            let key = (entry.owner, entry.stack);
            let place = *places.entry(key).or_insert(entries.len());
            match entries.get_mut(place) {
                Some(known) => add_values(&mut known.values, &entry.values),
                None => entries.push(entry),
            }
        }
        entries.reverse();
        self.entries = entries;
    }

    fn compact_spans(&mut self) {
        let mut places = HashMap::<_, usize>::default();
        for span in mem::take(&mut self.spans) {
            let place = *places.entry(span.owner).or_insert(self.spans.len());
            match self.spans.get_mut(place) {
                Some(known) => known.merge(&span),
                None => self.spans.push(span),
            }
        }
    }

    /// Makes the whole profile one time slice, which stays apart when it is merged.
    pub fn into_slice(mut self) -> Self {
        if self.slices.is_empty() {
            self.slices.push(Slice {
                start_ns: self.start_ns,
                duration_ns: self.duration_ns,
                events: self.events.clone(),
                lost: self.lost.clone(),
            });
            let slice = Some(0);
            self.map_owners(|owner| Some(Owner { slice, ..owner }));
        }
        self
    }
}

impl Span {
    pub fn merge(&mut self, other: &Self) {
        self.unfinished = self.unfinished.saturating_add(other.unfinished);
        self.wall.merge(&other.wall);
        for (known, histogram) in self.per_call.iter_mut().zip(&other.per_call) {
            known.merge(histogram);
        }
    }
}

/// Adds `others` to `events`, weighing running shares by the two durations, and returns their places.
/// An event that only one of the two has becomes a lower bound.
pub(super) fn merge_events(
    events: &mut Vec<EventInfo>,
    others: &[EventInfo],
    durations_ns: [u64; 2],
) -> Vec<usize> {
    let [weight, other_weight] = durations_ns.map(|ns| ns.max(1) as f64);
    let mut unmatched = HashMap::<_, Vec<usize>>::default();
    for (column, event) in events.iter().enumerate().rev() {
        let key = (event.name.clone(), event.unit.clone());
        unmatched.entry(key).or_default().push(column);
    }
    let is_first = events.is_empty();
    let place = |other: &EventInfo| {
        let key = (other.name.clone(), other.unit.clone());
        let Some(column) = unmatched.get_mut(&key).and_then(Vec::pop) else {
            events.push(EventInfo {
                lower_bound: other.lower_bound || !is_first,
                ..other.clone()
            });
            return events.len() - 1;
        };
        let event = &mut events[column];
        // A part in which the event never ran could not be scaled, so it is missing from the sum.
        event.lower_bound |= other.lower_bound || event.was_counted() != other.was_counted();
        event.running += (other.running - event.running) * other_weight / (weight + other_weight);
        event.idle = (event.idle.into_iter().chain(other.idle)).reduce(u64::saturating_add);
        event.probe_cost = other.probe_cost.or(event.probe_cost);
        column
    };
    let columns = others.iter().map(place).collect();
    for column in unmatched.into_values().flatten() {
        events[column].lower_bound = true;
    }
    columns
}

pub(super) fn merge_losses(lost: &mut BTreeMap<String, u64>, other: &BTreeMap<String, u64>) {
    for (cause, &count) in other {
        let sum = lost.entry(cause.clone()).or_default();
        *sum = sum.saturating_add(count);
    }
}

/// Puts each of `items` in its column of a list `width` long.
fn spread<T: Clone + Default, List: FromIterator<T> + AsMut<[T]>>(
    items: &[T],
    columns: &[usize],
    width: usize,
) -> List {
    let mut list: List = std::iter::repeat_n(T::default(), width).collect();
    for (item, &column) in items.iter().zip(columns) {
        list.as_mut()[column] = item.clone();
    }
    list
}

fn add_missing(list: &mut Vec<String>, items: &[String]) {
    for item in items {
        if !list.contains(item) {
            list.push(item.clone());
        }
    }
}
