//! Follows a pprof file's ids to make a profile.

use std::{borrow::Cow, sync::Arc};

use anyhow::{Context, Result, ensure};
use foldhash::HashMap;
use prost::Message;
use smallvec::SmallVec;

use super::{
    comment, labels,
    limits::Budget,
    proto,
    read::{NOT_A_PROFILE, Pprof},
};
use crate::profile::*;

pub const KERNEL_SUFFIX: &str = "_[k]";

/// A location's frames, outermost first.
type Run = SmallVec<[FrameId; 2]>;

pub fn resolve(pprof: &Pprof, budget: &mut Budget) -> Result<Profile> {
    let own = own_header(pprof)?;
    let is_own = own.is_some();
    let mut profile = own.map_or_else(|| foreign_header(pprof), Ok)?;
    profile.start_ns = pprof.time_ns;
    profile.duration_ns = pprof.duration_ns;
    let runs = locations(pprof, is_own, &mut profile.frames, budget)?;
    add_entries(pprof, &runs, &mut profile, budget)?;
    if !is_own {
        profile.counted = keys_present(&profile);
    }
    Ok(profile)
}

/// `None` too when another tool has merged files or changed their events: the comment is then stale.
fn own_header(pprof: &Pprof) -> Result<Option<Profile>> {
    let comments = pprof
        .comments
        .iter()
        .filter_map(|&it| pprof.string(it).ok());
    let own: Vec<&str> = comments
        .filter_map(|it| it.strip_prefix(comment::PREFIX))
        .collect();
    let [json] = own[..] else { return Ok(None) };
    let profile = comment::read(json)?;
    let names = pprof
        .sample_types
        .iter()
        .map(|it| pprof.string(it.name).ok());
    let matches = names.eq(profile.event_names().into_iter().map(Some));
    Ok(matches.then_some(profile))
}

fn foreign_header(pprof: &Pprof) -> Result<Profile> {
    let event = |value_type: &proto::ValueType| {
        let unit = match pprof.string(value_type.unit)? {
            "count" => "",
            "nanoseconds" => "ns",
            unit => unit,
        };
        let name = pprof.string(value_type.name)?;
        ensure!(name.len() + unit.len() <= 1024, NOT_A_PROFILE);
        Ok(EventInfo::new(name, unit))
    };
    Ok(Profile {
        events: pprof
            .sample_types
            .iter()
            .map(event)
            .collect::<Result<_>>()?,
        estimated: true,
        ..Profile::default()
    })
}

fn keys_present(profile: &Profile) -> Grouping {
    let any = |has: fn(&Owner) -> bool| profile.owners.iter().any(has);
    Grouping {
        cgroup: any(|owner| owner.cgroup.is_some()),
        process: any(|owner| owner.process.is_some()),
        thread: any(|owner| owner.thread.is_some()),
        cpu: any(|owner| owner.cpu.is_some()),
        preemptor: any(|owner| owner.preemptor.is_some()),
        stack: true,
    }
}

fn locations(
    pprof: &Pprof,
    is_own: bool,
    frames: &mut Table<Frame>,
    budget: &mut Budget,
) -> Result<HashMap<u64, Run>> {
    let mut modules = HashMap::default();
    for mapping in &pprof.mappings {
        let (path, build_id) = (pprof.string(mapping.path)?, pprof.string(mapping.build_id)?);
        budget.spend(path.len() + build_id.len())?;
        let module = Module {
            path: path.to_owned(),
            build_id: build_id.to_owned(),
        };
        modules.insert(mapping.id, (mapping, Arc::new(module)));
    }
    let functions: HashMap<u64, &proto::Function> =
        pprof.functions.iter().map(|it| (it.id, it)).collect();
    let mut shared = HashMap::<u64, Arc<str>>::default();
    let mut share = |index: u64| -> Result<Arc<str>> {
        let text = pprof.string(index)?;
        Ok(shared.entry(index).or_insert_with(|| text.into()).clone())
    };

    let mut runs = HashMap::default();
    for location in &pprof.locations {
        let (mapping, module) = modules.get(&location.mapping).cloned().unzip();
        let in_kernel = !is_own
            && module
                .as_ref()
                .is_some_and(|it| it.path.starts_with("[kernel"));
        let place = Frame {
            module,
            ..Frame::default()
        };
        let mut named = Vec::new();
        for line in location.lines.iter().rev() {
            let function = functions.get(&line.function).context(NOT_A_PROFILE)?;
            named.push(Frame {
                name: share(if function.name == 0 {
                    function.system_name
                } else {
                    function.name
                })?,
                file: Some(share(function.file)?).filter(|file| !file.is_empty()),
                line: line.line.try_into().unwrap_or(0),
                inlined: !named.is_empty(),
                ..place.clone()
            });
        }
        match named.first_mut() {
            Some(host) => {
                host.unnamed_offset = Some(location.address).filter(|&it| is_own && it != 0)
            }
            None => named.push(unnamed(place, location.address, mapping)),
        }
        let mut run = Run::new();
        for mut frame in named {
            if in_kernel && !frame.name.ends_with(KERNEL_SUFFIX) {
                frame.name = format!("{}{KERNEL_SUFFIX}", frame.name).into();
            }
            frame.kernel = frame.name.ends_with(KERNEL_SUFFIX);
            budget.spend(size_of::<Frame>() + frame.name.len())?;
            run.push(intern(frames, frame));
        }
        runs.insert(location.id, run);
    }
    Ok(runs)
}

fn unnamed(place: Frame, address: u64, mapping: Option<&proto::Mapping>) -> Frame {
    let offset = mapping.map_or(address, |it| {
        address
            .wrapping_sub(it.memory_start)
            .wrapping_add(it.file_offset)
    });
    let path = place
        .module
        .as_ref()
        .map(|module| &*module.path)
        .filter(|path| !path.is_empty());
    let file = path.and_then(|path| path.rsplit('/').next());
    Frame {
        name: format!("{}+{offset:#x}", file.unwrap_or("[unknown]")).into(),
        unnamed_offset: Some(offset),
        ..place
    }
}

fn add_entries(
    pprof: &Pprof,
    runs: &HashMap<u64, Run>,
    profile: &mut Profile,
    budget: &mut Budget,
) -> Result<()> {
    let width = profile.events.len();
    let counts_samples =
        (profile.events.iter()).position(|it| it.name == "samples" && it.unit.is_empty());
    budget.spend(pprof.sample_count * (size_of::<Entry>() + (width - 1) * size_of::<Value>()))?;
    profile.entries.reserve(pprof.sample_count);
    profile.stacks.reserve(pprof.sample_count);
    let mut owners = HashMap::<Vec<proto::Label>, OwnerId>::default();
    let mut sample = proto::Sample::default();
    let mut frames = Vec::new();
    let mut encoded = &pprof.samples[..];
    while !encoded.is_empty() {
        sample.clear();
        (sample.merge_length_delimited(&mut encoded)).context(NOT_A_PROFILE)?;
        ensure!(sample.values.len() == width, NOT_A_PROFILE);
        ensure!(
            sample.values.iter().all(|&value| value >= 0),
            "it has negative values, so it is a difference: give the two profiles to `pmutrace diff`"
        );
        frames.clear();
        for location in sample.locations.iter().rev() {
            let run = runs.get(location).context(NOT_A_PROFILE)?;
            budget.spend(size_of_val(&run[..]))?;
            frames.extend(run.iter().copied());
        }
        let owner = match owners.get(&sample.labels) {
            Some(&owner) => owner,
            None => {
                let owner = owner(pprof, &sample.labels, profile.slices.len(), budget)?;
                let owner = intern(&mut profile.owners, owner);
                owners.insert(sample.labels.clone(), owner);
                owner
            }
        };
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

fn owner(
    pprof: &Pprof,
    labels: &[proto::Label],
    slices: usize,
    budget: &mut Budget,
) -> Result<Owner> {
    let mut named = labels::Labels::new();
    for label in labels {
        let value = match label.text {
            0 => Cow::from(label.number.to_string()),
            text => pprof.string(text)?.into(),
        };
        budget.spend(size_of::<proto::Label>() + value.len())?;
        named.insert(pprof.string(label.key)?.into(), value);
    }
    labels::owner(&named, slices)
}
