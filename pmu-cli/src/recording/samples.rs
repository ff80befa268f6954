//! A pprof file's samples as entries.

use std::{borrow::Cow, mem};

use anyhow::{Context, Result, ensure};
use foldhash::HashMap;
use indexmap::IndexMap;
use prost::Message;

use super::{
    labels,
    limits::Budget,
    locations::Runs,
    proto,
    read::{NOT_A_PROFILE, Pprof},
};
use crate::profile::*;

pub fn add_entries(
    pprof: &mut Pprof,
    runs: &Runs,
    profile: &mut Profile,
    budget: &mut Budget,
) -> Result<()> {
    let width = profile.events.len();
    let counts_samples =
        (profile.events.iter()).position(|it| it.name == "samples" && it.unit.is_empty());
    budget.spend(pprof.sample_count * (size_of::<Entry>() + (width - 1) * size_of::<Value>()))?;
    profile.entries.reserve(pprof.sample_count);
    profile.stacks.reserve(pprof.sample_count);
    let mut owners = Owners::default();
    let mut sample = proto::Sample::default();
    let mut frames = Vec::new();
    // Each chunk is freed once it is read.
    for chunk in mem::take(&mut pprof.samples) {
        let mut encoded = &chunk[..];
        while !encoded.is_empty() {
            sample.clear();
            (sample.merge_length_delimited(&mut encoded)).context(NOT_A_PROFILE)?;
            ensure!(sample.values.len() == width, NOT_A_PROFILE);
            ensure!(
                sample.values.iter().all(|&value| value >= 0),
                "it has negative values, so it is a difference: give the two profiles to `pmutrace diff`"
            );
            frames.clear();
            for &location in sample.locations.iter().rev() {
                let run = runs.get(location).context(NOT_A_PROFILE)?;
                budget.spend(size_of_val(run))?;
                frames.extend(run.iter().copied());
            }
            let owner = owners.id(&mut sample.labels, pprof, profile, budget)?;
            let value = |(column, &amount): (usize, &i64)| {
                let guess = || {
                    counts_samples
                        .map_or(amount.min(1), |it| sample.values[it])
                        .cast_unsigned()
                };
                let samples = sample.samples.get(column).copied().unwrap_or_else(guess);
                Value {
                    amount: amount.cast_unsigned(),
                    samples,
                }
            };
            let values = sample.values.iter().enumerate().map(value).collect();
            let stack = add_stack(profile, &frames);
            profile.entries.push(Entry {
                owner,
                stack,
                values,
            });
        }
    }
    Ok(())
}

/// `None` for the stack that stands for no sample.
pub fn add_stack(profile: &mut Profile, frames: &[FrameId]) -> Option<StackId> {
    match frames {
        [] => None,
        [only] if &*profile.frames[*only as usize].name == NOT_SAMPLED => None,
        _ => Some(intern(&mut profile.stacks, frames.into())),
    }
}

/// An owner's names are read once, and shared by all of its intervals.
#[derive(Default)]
struct Owners {
    timeless: IndexMap<Vec<proto::Label>, Owner, foldhash::fast::RandomState>,
    ids: HashMap<(usize, Option<u32>), OwnerId>,
}

impl Owners {
    fn id(
        &mut self,
        labels: &mut Vec<proto::Label>,
        pprof: &Pprof,
        profile: &mut Profile,
        budget: &mut Budget,
    ) -> Result<OwnerId> {
        let text = |label: &proto::Label| match label.text {
            0 => Ok(Cow::from(label.number.to_string())),
            text => pprof.string(text).map(Cow::from),
        };
        let slices = profile.slices.len();
        let is_interval = |it: &proto::Label| {
            pprof
                .string(it.key)
                .is_ok_and(|key| key == labels::INTERVAL)
        };
        let slice = match labels
            .iter()
            .take_while(|_| slices > 0)
            .position(is_interval)
        {
            Some(at) => labels::slice(&text(&labels.remove(at))?, slices),
            None => None,
        };
        let index = match self.timeless.get_index_of(labels) {
            Some(index) => index,
            None => {
                let mut named = labels::Labels::new();
                for label in &*labels {
                    let value = text(label)?;
                    budget.spend(size_of::<proto::Label>() + value.len())?;
                    named.insert(pprof.string(label.key)?.into(), value);
                }
                let owner = labels::owner(&named, 0)?;
                self.timeless.insert_full(labels.clone(), owner).0
            }
        };
        if let Some(&id) = self.ids.get(&(index, slice)) {
            return Ok(id);
        }
        budget.spend(size_of::<Owner>())?;
        let owner = self.timeless[index].clone();
        let id = intern(&mut profile.owners, Owner { slice, ..owner });
        self.ids.insert((index, slice), id);
        Ok(id)
    }
}
