//! Where in the code a view charges a stack.

use std::{
    hash::{Hash, Hasher},
    sync::Arc,
};

use foldhash::HashMap;

use super::*;

const NO_LINE: &str = "[no line]";
const NO_MODULE: &str = "[unknown]";

/// A place in the code, with only the keys of a view.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Place {
    pub module: Option<Arc<str>>,
    /// `file:number`.
    pub line: Option<Arc<str>>,
    /// In a view of callers, `None` where the function is the outermost frame.
    pub caller: Option<Arc<str>>,
    pub function: Option<Arc<str>>,
    /// In a view of callers, `None` for the function's own part.
    pub callee: Option<Arc<str>>,
}

pub(super) type PlaceId = u32;
const UNSAMPLED: PlaceId = 0;

pub(super) struct Places<'a> {
    profile: &'a Profile,
    view: &'a View,
    table: Table<Arc<Place>>,
    /// Empty in a view without places.
    of_frames: Vec<PlaceId>,
    /// The frames that a view of callers is about.
    subjects: Vec<bool>,
}

impl<'a> Places<'a> {
    pub fn new(profile: &'a Profile, view: &'a View) -> Self {
        let function = view.function || view.callers.is_some();
        let mut table = Table::default();
        let mut add = |module: &str, line: &str, name: &Arc<str>| {
            let place = Place {
                module: view.module.then(|| module.into()),
                line: view.line.then(|| line.into()),
                function: function.then(|| name.clone()),
                ..Place::default()
            };
            intern(&mut table, Arc::new(place))
        };
        add(NOT_SAMPLED, NOT_SAMPLED, &NOT_SAMPLED.into());
        let wanted = function || view.line || view.module;
        let of_frame = |frame: &Frame| {
            let module = frame.module.as_ref().map_or(NO_MODULE, |it| &it.path);
            let file = frame.file.as_ref().filter(|_| view.line && frame.line > 0);
            let line = file.map(|file| format!("{file}:{}", frame.line));
            add(module, line.as_deref().unwrap_or(NO_LINE), &frame.name)
        };
        let frames = profile.frames.iter().take_while(|_| wanted);
        let of_frames = frames.map(of_frame).collect();
        let subjects = view.callers.as_ref().map(std::slice::from_ref);
        Self {
            profile,
            view,
            table,
            of_frames,
            subjects: subjects.map_or(Vec::new(), |it| filter::matching_frames(profile, it)),
        }
    }

    pub fn len(&self) -> usize {
        self.table.len()
    }

    pub fn get(&self, place: PlaceId) -> &Arc<Place> {
        &self.table[place as usize]
    }

    pub fn of_frame(&self, frame: FrameId) -> PlaceId {
        self.of_frames[frame as usize]
    }

    pub fn of_stack(&mut self, stack: Option<StackId>) -> PlaceId {
        let Some(stack) = stack.filter(|_| !self.of_frames.is_empty()) else {
            return UNSAMPLED;
        };
        let frames = &self.profile.stacks[stack as usize];
        if let Some(call) = self.of_call(frames) {
            return call;
        }
        let mut innermost = frames.last();
        // Code without lines, such as the kernel's, is charged to the line that led to it.
        if self.view.line && !self.view.function && !self.view.module {
            let has_line = |&&frame: &&FrameId| self.profile.frames[frame as usize].line > 0;
            innermost = frames.iter().rfind(has_line).or(innermost);
        }
        innermost.map_or(UNSAMPLED, |&frame| self.of_frame(frame))
    }

    /// The way into the outermost subject, and out of its innermost call.
    fn of_call(&mut self, frames: &[FrameId]) -> Option<PlaceId> {
        self.view.callers.as_ref()?;
        let name = |frame: &FrameId| &self.profile.frames[*frame as usize].name;
        let outer = frames.iter().position(|&it| self.subjects[it as usize])?;
        let inner = frames
            .iter()
            .rposition(|it| name(it) == name(&frames[outer]))?;
        let place = Place {
            caller: frames[..outer].last().map(name).cloned(),
            callee: frames.get(inner + 1).map(name).cloned(),
            ..Place::clone(self.get(self.of_frame(frames[outer])))
        };
        Some(intern(&mut self.table, Arc::new(place)))
    }
}

impl Profile {
    /// The distinct names of frames, and each frame's place among them.
    pub fn frame_names(&self) -> (Table<&str>, Vec<u32>) {
        let mut names = Table::default();
        let of_frames = (self.frames.iter())
            .map(|frame| intern(&mut names, &*frame.name))
            .collect();
        (names, of_frames)
    }
}

/// For each stack, the first with the same names. Stacks can also differ by line or module.
pub(super) fn stacks_by_name(profile: &Profile) -> Vec<StackId> {
    let (names, name_of) = profile.frame_names();
    let ids = 0..profile.stacks.len() as StackId;
    if names.len() == name_of.len() {
        return ids.collect();
    }
    let mut firsts = HashMap::default();
    firsts.reserve(profile.stacks.len());
    let name_of = &name_of;
    (profile.stacks.iter().zip(ids))
        .map(|(frames, id)| *firsts.entry(ByName { frames, name_of }).or_insert(id))
        .collect()
}

struct ByName<'a> {
    frames: &'a [FrameId],
    name_of: &'a Vec<u32>,
}

impl ByName<'_> {
    fn names(&self) -> impl Iterator<Item = u32> {
        self.frames.iter().map(|&it| self.name_of[it as usize])
    }
}

impl Hash for ByName<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.names().for_each(|name| state.write_u32(name));
    }
}

impl PartialEq for ByName<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.names().eq(other.names())
    }
}

impl Eq for ByName<'_> {}
