//! A pprof file's locations as frames.

use std::sync::Arc;

use anyhow::{Context, Result};
use foldhash::HashMap;
use smallvec::SmallVec;

use super::{
    limits::Budget,
    proto,
    read::{NOT_A_PROFILE, Pprof},
};
use crate::profile::*;

pub const KERNEL_SUFFIX: &str = "_[k]";

/// A location's frames, outermost first.
type Run = SmallVec<[FrameId; 2]>;

/// The frames of each location, by its id.
#[derive(Default)]
pub struct Runs {
    /// Those whose ids count up from 1, as nearly every writer's do.
    counted: Vec<Run>,
    others: HashMap<u64, Run>,
}

impl Runs {
    fn insert(&mut self, id: u64, run: Run) {
        match id == self.counted.len() as u64 + 1 {
            true => self.counted.push(run),
            false => drop(self.others.insert(id, run)),
        }
    }

    pub fn get(&self, id: u64) -> Option<&[FrameId]> {
        let counted = self.counted.get(id.wrapping_sub(1) as usize);
        Some(counted.or_else(|| self.others.get(&id))?)
    }
}

pub fn resolve(
    pprof: &Pprof,
    is_own: bool,
    frames: &mut Table<Frame>,
    budget: &mut Budget,
) -> Result<Runs> {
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

    let mut runs = Runs::default();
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
