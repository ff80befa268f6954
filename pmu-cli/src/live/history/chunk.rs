//! Consecutive ticks that share one set of names, and are forgotten together.

use std::{mem, time::Duration};

use foldhash::HashMap;
use indexmap::IndexMap;
use prost::encoding::{decode_varint, encode_varint};

use crate::profile::*;

/// What a table's index and the allocator add to an item, roughly.
const OVERHEAD: usize = 48;

#[derive(Clone, Default)]
pub struct Chunk {
    /// The frames, stacks and owners that the ticks refer to. It has no entries.
    names: Profile,
    pub ticks: Vec<Tick>,
    /// Counts a name in full, though the session or another chunk may share it.
    pub bytes: usize,
}

#[derive(Clone)]
pub struct Tick {
    /// Since the history began. The wall clock can jump.
    pub end: Duration,
    pub slice: Slice,
    /// As varints, for each entry: owner, stack + 1, then amount and samples for each event.
    entries: Box<[u8]>,
    spans: Vec<Span>,
}

impl Tick {
    pub fn start(&self) -> Duration {
        self.end - Duration::from_nanos(self.slice.duration_ns)
    }
}

impl Chunk {
    pub fn push(&mut self, cut: &Profile, end: Duration) {
        let names = &mut self.names;
        let known = (names.frames.len(), names.stacks.len(), names.owners.len());
        names.merge(cut);
        let mut packed = Vec::new();
        for entry in mem::take(&mut names.entries) {
            let key = [entry.owner, entry.stack.map_or(0, |stack| stack + 1)].map(u64::from);
            let values = entry.values.iter().flat_map(|it| [it.amount, it.samples]);
            (key.into_iter().chain(values)).for_each(|number| encode_varint(number, &mut packed));
        }
        let tick = Tick {
            end,
            slice: Slice {
                start_ns: cut.start_ns,
                duration_ns: cut.duration_ns,
                events: cut.events.clone(),
                lost: cut.lost.clone(),
            },
            entries: packed.into(),
            spans: mem::take(&mut names.spans),
        };
        let frames = names.frames[known.0..].iter().map(frame_bytes);
        let stacks = names.stacks[known.1..].iter();
        let owners = names.owners[known.2..].iter().map(owner_bytes);
        self.bytes += (frames.chain(owners))
            .chain(stacks.map(|stack| size_of_val(&**stack) + OVERHEAD))
            .fold(tick_bytes(&tick), |sum, bytes| sum + bytes);
        self.ticks.push(tick);
    }

    /// Gives back the room that its tables kept for growing.
    pub fn close(&mut self) {
        self.names.frames.shrink_to_fit();
        self.names.stacks.shrink_to_fit();
        self.names.owners.shrink_to_fit();
    }

    /// The sum of some of its ticks, with only the names that they use.
    pub fn unpack(&self, ticks: &[Tick]) -> Profile {
        let names = &self.names;
        let mut profile = self.header(ticks);
        let mut sums = IndexMap::<_, Values, foldhash::fast::RandomState>::default();
        for mut packed in ticks.iter().map(|tick| &*tick.entries) {
            while !packed.is_empty() {
                let mut next = || decode_varint(&mut packed).unwrap_or_default();
                let key = (next() as OwnerId, (next() as usize).checked_sub(1));
                for value in sums.entry(key).or_insert_with(|| names.zeros()) {
                    value.amount = value.amount.saturating_add(next());
                    value.samples = value.samples.saturating_add(next());
                }
            }
        }
        let (mut frame_ids, mut owners) = (HashMap::default(), Table::default());
        let mut frame_id = |&frame: &FrameId| {
            let new = || intern(&mut profile.frames, names.frames[frame as usize].clone());
            *frame_ids.entry(frame).or_insert_with(new)
        };
        for ((owner, stack), values) in sums {
            let frames = stack.map(|stack| names.stacks[stack].iter().map(&mut frame_id).collect());
            profile.entries.push(Entry {
                owner: intern(&mut owners, owner),
                stack: frames.map(|frames| intern(&mut profile.stacks, frames)),
                values,
            });
        }
        for span in ticks.iter().flat_map(|tick| &tick.spans) {
            let owner = intern(&mut owners, span.owner);
            let span = span.clone();
            profile.spans.push(Span { owner, ..span });
        }
        let named = owners.iter().map(|&owner| &names.owners[owner as usize]);
        profile.owners = named.cloned().collect();
        profile
    }

    fn header(&self, ticks: &[Tick]) -> Profile {
        let names = &self.names;
        let mut header = Profile {
            host: names.host.clone(),
            target: names.target.clone(),
            command_line: names.command_line.clone(),
            events: names.events.clone(),
            metrics: names.metrics.clone(),
            cgroup_roots: names.cgroup_roots.clone(),
            notes: names.notes.clone(),
            slices: ticks.iter().map(|tick| tick.slice.clone()).collect(),
            frames: Table::default(),
            stacks: Table::default(),
            owners: Table::default(),
            entries: Vec::new(),
            spans: Vec::new(),
            lost: Default::default(),
            ..*names
        };
        // Sums the slices' times, running shares and losses.
        header.keep_time(i64::MIN..i64::MAX);
        header.slices.clear();
        header
    }
}

fn frame_bytes(frame: &Frame) -> usize {
    let text = frame.name.len() + frame.file.as_ref().map_or(0, |file| file.len());
    size_of::<Frame>() + text + OVERHEAD
}

fn owner_bytes(owner: &Owner) -> usize {
    let cgroup = owner.cgroup.iter().map(|cgroup| {
        size_of::<Cgroup>() + cgroup.path.len() + cgroup.names().map(str::len).sum::<usize>()
    });
    let process = (owner.process.iter())
        .map(|process| size_of::<Process>() + process.comm.len() + process.cmdline.len());
    size_of::<Owner>() + OVERHEAD + (cgroup.chain(process).map(|it| it + OVERHEAD)).sum::<usize>()
}

fn tick_bytes(tick: &Tick) -> usize {
    let histograms = (tick.spans.iter()).flat_map(|span| span.per_call.iter().chain([&span.wall]));
    let buckets = histograms.map(|it| size_of::<Histogram>() + it.buckets.len() * OVERHEAD);
    let events = tick.slice.events.len() * (size_of::<EventInfo>() + OVERHEAD);
    let losses = tick.slice.lost.len() * 2 * OVERHEAD;
    size_of::<Tick>() + tick.entries.len() + events + losses + buckets.sum::<usize>()
}
