//! Sorts places by their source of names, and remembers the names within a bound.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    sync::{Arc, Weak},
};

use foldhash::HashMap;
use smallvec::{SmallVec, smallvec};

use super::{
    allowance::Allowance,
    debug_files::DebugFiles,
    debuginfod::Debuginfod,
    dwarf::Budget,
    file_names::{FileNames, unnamed},
    jit::JitNames,
};
use crate::{
    profile::{Frame, Module},
    unwind::{Binary, Place},
};

/// The bounds on the files that stay ready to name new places.
const MAX_OPEN_FILES: usize = 16;
const MAX_IDLE_CALLS: u64 = 60;
const MAX_PATHS_IN_A_NOTE: usize = 3;

/// A function, then those inlined into it.
pub type Frames = SmallVec<[Frame; 1]>;

pub struct Symbolizer {
    lines: bool,
    allowance: Allowance,
    debug_files: DebugFiles,
    server: Option<Debuginfod>,
    files: HashMap<u64, Known>,
    jits: JitNames,
    calls: u64,
}

struct Known {
    binary: Weak<Binary>,
    module: Arc<Module>,
    frames: HashMap<u64, Frames>,
    names: Option<FileNames>,
    is_unreadable: bool,
    awaits_download: bool,
    /// The numbers of the last calls that needed its names, and that had to read them.
    last_asked: u64,
    last_read: u64,
    budget: Budget,
    /// Offsets that were named without all of their DWARF, to be tried again.
    hurried: Vec<u64>,
}

impl Symbolizer {
    /// `lines` says whether frames need their files and lines.
    pub fn new(debug_dirs: Vec<PathBuf>, lines: bool) -> Self {
        Self {
            lines,
            allowance: Allowance::ample(),
            debug_files: DebugFiles::new(debug_dirs),
            server: Debuginfod::from_environment(),
            files: HashMap::default(),
            jits: JitNames::default(),
            calls: 0,
        }
    }

    /// Gives up on large DWARF sooner, and keeps less of it. Names from symbol tables are always read.
    pub fn be_frugal(&mut self) {
        self.allowance = Allowance::frugal();
    }

    /// The frames of each place, outermost first. Many places in one call cost least.
    pub fn name(&mut self, places: &[Place]) -> Vec<Frames> {
        self.calls += 1;
        self.forget_unused();
        let mut offsets = BTreeMap::<u64, (&Arc<Binary>, Vec<u64>)>::new();
        for place in places {
            if let Place::File { binary, offset } = place {
                offsets
                    .entry(binary.id)
                    .or_insert((binary, Vec::new()))
                    .1
                    .push(*offset);
            }
        }
        loop {
            for (binary, offsets) in offsets.values() {
                self.read_names(binary, offsets);
            }
            if !self.server.as_mut().is_some_and(Debuginfod::wait) {
                break;
            }
            self.files.retain(|_, known| !known.awaits_download);
        }

        self.jits.begin();
        let frames = |place: &Place| match place {
            Place::File { binary, offset } => self.files[&binary.id].frames[offset].clone(),
            Place::Jit { jit, address } => smallvec![self.jits.name(jit, *address)],
            Place::Unknown => smallvec![Frame {
                name: "[unknown]".into(),
                ..Frame::default()
            }],
        };
        places.iter().map(frames).collect()
    }

    /// Why the last call to `name` left names out, and what to do about it.
    pub fn notes(&mut self) -> Vec<String> {
        let mut notes = self.jits.notes();
        notes.extend(self.server.iter().flat_map(Debuginfod::notes));
        if let Some(paths) = self.paths(|known| known.is_unreadable) {
            notes.push(format!(
                "Names are missing from files that were overwritten, gone, not readable or not ELF: {paths}."
            ));
        }
        if let Some(paths) = self.paths(|known| !known.hurried.is_empty()) {
            notes.push(format!("Some lines and inlined frames are missing, since DWARF took too long to read: {paths}."));
        }
        notes
    }

    /// A few of the last call's files that are `wanted`, in words.
    fn paths(&self, wanted: impl Fn(&Known) -> bool) -> Option<String> {
        let files = self
            .files
            .values()
            .filter(|known| known.last_asked == self.calls && wanted(known));
        let paths: BTreeSet<_> = files.map(|known| known.module.path.as_str()).collect();
        let shown: Vec<_> = paths.iter().copied().take(MAX_PATHS_IN_A_NOTE).collect();
        let more = if paths.len() > shown.len() {
            " and more"
        } else {
            ""
        };
        (!shown.is_empty()).then(|| shown.join(", ") + more)
    }

    fn read_names(&mut self, binary: &Arc<Binary>, offsets: &[u64]) {
        let known = self
            .files
            .entry(binary.id)
            .or_insert_with(|| Known::new(binary, self.allowance.for_a_file()));
        known.last_asked = self.calls;
        let mut new = offsets.to_vec();
        new.retain(|offset| !known.frames.contains_key(offset));
        new.sort_unstable();
        new.dedup();
        if new.is_empty() {
            return;
        }
        known.last_read = self.calls;
        let ready = known.names.take().filter(|names| names.is_current(binary));
        known.names =
            ready.or_else(|| FileNames::open(binary, &self.debug_files, self.server.as_mut()));
        let Some(names) = &mut known.names else {
            known.is_unreadable = true;
            let frames = |offset| (offset, smallvec![unnamed(&known.module, offset, None)]);
            return known.frames.extend(new.into_iter().map(frames));
        };
        let budgets = [&mut known.budget, &mut self.allowance.for_all_files];
        let frames = names.name(&new, &known.module, self.lines, budgets);
        let lacks_names = frames.iter().any(|it| it[0].unnamed_offset.is_some());
        known.is_unreadable |= names.was_overwritten && lacks_names;
        known.awaits_download |= names.awaits_download;
        known.hurried.append(&mut names.hurried);
        known.frames.extend(new.into_iter().zip(frames));
        self.close_excess();
    }

    fn close_excess(&mut self) {
        let mut open: Vec<_> = self
            .files
            .values_mut()
            .filter(|known| known.names.is_some())
            .collect();
        open.sort_unstable_by_key(|known| std::cmp::Reverse(known.last_read));
        let (mut files, mut bytes) = (0, 0);
        for known in open {
            let is_spared = files == 0 && self.allowance.spares_last_file;
            let fits = |names: &FileNames| {
                is_spared || bytes + names.bytes_held() <= self.allowance.bytes_held
            };
            if let Some(names) = known.names.as_mut().filter(|names| !fits(names)) {
                names.forget_dwarf();
            }
            // Most runs have one call, and nothing to keep a file ready for.
            let has_room = self.calls > 1 && files < MAX_OPEN_FILES;
            // What is left is what takes longest to get again, so the last file keeps it.
            known
                .names
                .take_if(|names| !has_room || files > 0 && !fits(names));
            files += usize::from(known.names.is_some());
            bytes += known.names.as_ref().map_or(0, FileNames::bytes_held);
        }
    }

    fn forget_unused(&mut self) {
        let is_full = self
            .files
            .values()
            .map(|known| known.frames.len())
            .sum::<usize>()
            > self.allowance.named_places;
        let has_time = self.allowance.for_all_files.is_ready();
        self.files.retain(|_, known| {
            if self.calls - known.last_read > MAX_IDLE_CALLS {
                known.names = None;
            }
            if is_full {
                (known.frames, known.hurried) = Default::default();
            } else if has_time && known.budget.is_ready() {
                for offset in known.hurried.drain(..) {
                    known.frames.remove(&offset);
                }
            }
            known.binary.strong_count() > 0
        });
    }
}

impl Known {
    fn new(binary: &Arc<Binary>, budget: Budget) -> Self {
        Self {
            binary: Arc::downgrade(binary),
            module: Arc::new(Module {
                path: binary.path.to_string_lossy().into_owned(),
                build_id: binary.build_id.clone(),
            }),
            frames: HashMap::default(),
            names: None,
            is_unreadable: false,
            awaits_download: false,
            last_asked: 0,
            last_read: 0,
            budget,
            hurried: Vec::new(),
        }
    }
}
