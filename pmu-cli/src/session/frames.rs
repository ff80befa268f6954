//! Names the stacks of a delta, and adds them to a profile.

use foldhash::HashMap;
use smallvec::{SmallVec, smallvec};

use super::{
    Request,
    collect::{Spot, Stacks},
    kernel::KernelSymbols,
};
use crate::{
    profile::{Frame, FrameId, Profile, StackId, TRUNCATED, add_values},
    symbolize::Symbolizer,
};

/// How a tracepoint calls a program. They lie within the innermost few frames.
const CALLERS_OF_PROGRAMS: [&str; 4] =
    ["bpf_prog_", "bpf_trace_run", "__bpf_trace_", "__traceiter_"];
const CALLERS_DEPTH: usize = 10;

pub struct Namer {
    user: Symbolizer,
    kernel: KernelSymbols,
}

impl Namer {
    pub fn new(kernel: KernelSymbols, request: &Request) -> Self {
        let mut user = Symbolizer::new(request.debug_dirs.clone(), request.lines);
        if request.frugal {
            user.be_frugal();
        }
        Self { user, kernel }
    }

    /// Entries whose stacks turn out to have the same names become one.
    pub fn name(&mut self, stacks: Stacks, profile: &mut Profile) {
        let mut is_used = vec![false; stacks.stacks.len()];
        for stack in profile.entries.iter().filter_map(|entry| entry.stack) {
            is_used[stack as usize] = true;
        }
        let named = self.name_stacks(stacks, &is_used, profile);
        let mut places = HashMap::default();
        for mut entry in std::mem::take(&mut profile.entries) {
            entry.stack = entry.stack.map(|stack| named[stack as usize]);
            let key = (entry.owner, entry.stack);
            let place = *places.entry(key).or_insert(profile.entries.len());
            match profile.entries.get_mut(place) {
                Some(known) => add_values(&mut known.values, &entry.values),
                None => profile.entries.push(entry),
            }
        }
    }

    /// Gives the profile's stack for each of `stacks` that is used. Each is freed once it is named.
    fn name_stacks(
        &mut self,
        stacks: Stacks,
        is_used: &[bool],
        profile: &mut Profile,
    ) -> Vec<StackId> {
        let frames = self.name_spots(&stacks, is_used, profile);
        let mut named = Vec::new();
        let name_stack = |(spots, &is_used): (Box<[u32]>, &bool)| {
            if !is_used {
                return 0;
            }
            named.clear();
            for spot in spots {
                let (spot, frames) = (&stacks.spots[spot as usize], &frames[spot as usize]);
                // Kernel frames without names say no more than one does.
                let is_repeat = matches!(spot, Spot::Kernel(_))
                    && self.kernel.note().is_some()
                    && named.last() == frames.first();
                if *spot == Spot::Traced {
                    drop_callers_of_program(&mut named, profile);
                } else if !is_repeat {
                    named.extend_from_slice(frames);
                }
            }
            if named.is_empty() {
                named.push(add_frame(profile, marker(TRUNCATED)));
            }
            profile.stacks.insert_full(named.as_slice().into()).0 as StackId
        };
        let unnamed = stacks.stacks.into_iter();
        unnamed.zip(is_used).map(name_stack).collect()
    }

    fn name_spots(
        &mut self,
        stacks: &Stacks,
        is_used: &[bool],
        profile: &mut Profile,
    ) -> Vec<SmallVec<[FrameId; 2]>> {
        let mut is_needed = vec![false; stacks.spots.len()];
        for (spots, _) in stacks
            .stacks
            .iter()
            .zip(is_used)
            .filter(|&(_, &is_used)| is_used)
        {
            spots
                .iter()
                .for_each(|&spot| is_needed[spot as usize] = true);
        }
        let needed = || {
            stacks
                .spots
                .iter()
                .zip(&is_needed)
                .map(|(spot, &is_needed)| is_needed.then_some(spot))
        };
        let places: Vec<_> = needed()
            .filter_map(|spot| {
                if let Some(Spot::User(place)) = spot {
                    Some(place.clone())
                } else {
                    None
                }
            })
            .collect();
        let mut user_frames = self.user.name(&places).into_iter();
        profile.notes.extend(self.user.notes());
        if needed().any(|spot| matches!(spot, Some(Spot::Kernel(_)))) {
            profile.notes.extend(self.kernel.note().map(str::to_owned));
        }
        let frames_of = |spot: Option<&Spot>| match spot {
            Some(Spot::User(_)) => user_frames
                .next()
                .into_iter()
                .flatten()
                .map(|frame| add_frame(profile, frame))
                .collect(),
            Some(&Spot::Kernel(address)) => {
                smallvec![add_frame(profile, self.kernel.frame(address))]
            }
            Some(Spot::Truncated) => smallvec![add_frame(profile, marker(TRUNCATED))],
            Some(Spot::Traced) | None => SmallVec::new(),
        };
        needed().map(frames_of).collect()
    }
}

fn marker(name: &str) -> Frame {
    Frame {
        name: name.into(),
        ..Frame::default()
    }
}

fn add_frame(profile: &mut Profile, frame: Frame) -> FrameId {
    profile.frames.insert_full(frame).0 as FrameId
}

fn drop_callers_of_program(stack: &mut Vec<FrameId>, profile: &Profile) {
    let is_caller = |&frame: &FrameId| {
        let frame = &profile.frames[frame as usize];
        frame.kernel
            && CALLERS_OF_PROGRAMS
                .iter()
                .any(|prefix| frame.name.starts_with(prefix))
    };
    let from = stack.len().saturating_sub(CALLERS_DEPTH);
    if let Some(first) = stack[from..].iter().position(is_caller) {
        stack.truncate(from + first);
    }
}
