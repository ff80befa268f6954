//! A profile as the page reads it. `page/data.js` has the same fields.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::{Value as Json, json};

use super::facets::{self, Facet};
use crate::{
    event::Metric,
    output::text::safe,
    profile::{self, Diff, MIN_SAMPLES, NOT_SAMPLED, Profile, intern},
};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Data<'a> {
    title: String,
    notes: Vec<Cow<'a, str>>,
    duration_ns: u64,
    event: usize,
    events: Vec<Json>,
    metrics: Vec<Json>,
    min_samples: u64,
    diff: Json,
    intervals: Vec<Json>,
    facets: Vec<Facet>,
    interval_of_owner: Vec<Option<u32>>,
    #[serde(flatten)]
    stacks: Stacks<'a>,
    owner_of_entry: Vec<u32>,
    /// For each event its amounts, then for each event its samples.
    columns: Vec<Vec<u64>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Stacks<'a> {
    /// In alphabetical order.
    names: Vec<Cow<'a, str>>,
    /// For each stack: how many frames it shares with the one before, how many follow, and those.
    stacks: Vec<u32>,
    stack_of_entry: Vec<u32>,
}

impl<'a> Data<'a> {
    pub fn new(profile: &'a Profile, title: String, notes: &'a [String], event: usize) -> Self {
        let events = (profile.events.iter().zip(profile.totals())).map(|(event, total)| {
            json!({
                "name": safe(&event.name),
                "unit": safe(&event.unit),
                "scale": event.scale,
                "counted": event.was_counted(),
                "running": event.running,
                "exhaustive": total.is_exhaustive(),
            })
        });
        let intervals = profile.slices.iter().map(|slice| {
            json!({"startNs": slice.start_ns.saturating_sub(profile.start_ns), "durationNs": slice.duration_ns})
        });
        let column = |event: usize, part: fn(profile::Value) -> u64| {
            (profile.entries.iter().map(|it| part(it.values[event]))).collect()
        };
        let amounts = (0..profile.events.len()).map(|event| column(event, |it| it.amount));
        let samples = (0..profile.events.len()).map(|event| column(event, |it| it.samples));
        Self {
            title: safe(&title).into_owned(),
            notes: notes.iter().map(|note| safe(note)).collect(),
            duration_ns: profile.duration_ns,
            event,
            events: events.collect(),
            metrics: metrics(profile),
            min_samples: MIN_SAMPLES,
            diff: Json::Null,
            intervals: intervals.collect(),
            facets: facets::of(profile),
            interval_of_owner: profile.owners.iter().map(|owner| owner.slice).collect(),
            stacks: Stacks::new(profile),
            owner_of_entry: profile.entries.iter().map(|entry| entry.owner).collect(),
            columns: amounts.chain(samples).collect(),
        }
    }

    pub fn comparing(mut self, diff: &Diff) -> Self {
        self.diff = json!({
            "sigmas": Diff::SIGMAS,
            "leastChange": Diff::LEAST_CHANGE,
            "sampledTotals": [diff.before.estimated, diff.after.estimated],
        });
        self
    }
}

fn metrics(profile: &Profile) -> Vec<Json> {
    let names = profile.event_names();
    let metric = |metric: &Metric| {
        let steps = metric.bind(&names)?.postfix();
        Some(json!({"name": safe(&metric.name), "unit": metric.unit, "steps": steps}))
    };
    profile.metrics.iter().filter_map(metric).collect()
}

impl<'a> Stacks<'a> {
    fn new(profile: &'a Profile) -> Self {
        let mut used = vec![false; profile.stacks.len()];
        for stack in profile.entries.iter().filter_map(|entry| entry.stack) {
            used[stack as usize] = true;
        }
        let used: Vec<usize> = (0..used.len()).filter(|&stack| used[stack]).collect();
        let (names, rank_of) = ranked_names(profile, &used);
        let not_sampled = names.binary_search(&NOT_SAMPLED).unwrap_or(0) as u32;

        let frames = used.iter().flat_map(|&stack| &profile.stacks[stack]);
        let ranks: Vec<u32> = frames.map(|&frame| rank_of[frame as usize]).collect();
        let mut rest = &ranks[..];
        let mut sorted: Vec<(&[u32], usize)> = (used.iter())
            .filter_map(|&stack| Some((rest.split_off(..profile.stacks[stack].len())?, stack)))
            .collect();
        sorted.sort_by_key(|&(ranks, _)| ranks);

        // The first stack stands for what no sample covers.
        let mut stacks = vec![0, 1, not_sampled];
        let mut place_of = vec![0; profile.stacks.len()];
        let mut previous: &[u32] = &[];
        for (same, place) in sorted.chunk_by(|a, b| a.0 == b.0).zip(1..) {
            let ranks = same[0].0;
            let shared = ranks
                .iter()
                .zip(previous)
                .take_while(|(a, b)| a == b)
                .count();
            stacks.extend([shared as u32, (ranks.len() - shared) as u32]);
            stacks.extend(&ranks[shared..]);
            same.iter().for_each(|&(_, stack)| place_of[stack] = place);
            previous = ranks;
        }
        let place = |entry: &profile::Entry| entry.stack.map_or(0, |it| place_of[it as usize]);
        Self {
            names: names.into_iter().map(safe).collect(),
            stacks,
            stack_of_entry: profile.entries.iter().map(place).collect(),
        }
    }
}

/// The names on `stacks`, sorted, and each frame's place among them. What a filter dropped stays out.
fn ranked_names<'a>(profile: &'a Profile, stacks: &[usize]) -> (Vec<&'a str>, Vec<u32>) {
    let mut used = vec![false; profile.frames.len()];
    for &frame in stacks.iter().flat_map(|&stack| &profile.stacks[stack]) {
        used[frame as usize] = true;
    }
    let mut names = profile::Table::default();
    intern(&mut names, NOT_SAMPLED);
    let frames = profile.frames.iter().zip(used);
    names.extend(
        frames
            .filter(|(_, used)| *used)
            .map(|(frame, _)| &*frame.name),
    );
    names.sort_unstable();
    let rank = |frame: &profile::Frame| names.get_index_of(&*frame.name).unwrap_or(0) as u32;
    let rank_of = profile.frames.iter().map(rank).collect();
    (names.into_iter().collect(), rank_of)
}
