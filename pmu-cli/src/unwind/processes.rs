//! Keeps every process's address space up to date, and looks addresses up in it.
//!
//! Whatever is forgotten about a live process can be read from `/proc` again.

use std::sync::Arc;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::{
    Change, Jit, Place,
    address_space::{AddressSpace, FileId, Mapping},
    binaries::Binaries,
    place::next_id,
};

/// Rounds without news, after which a process is checked for having gone unnoticed.
const QUIET_ROUNDS: u32 = 30;
/// How many ancestors may lend their root to a process that has exited.
const MAX_ANCESTORS: usize = 4;

#[derive(Default)]
pub struct Processes {
    table: HashMap<u32, Process>,
    binaries: Binaries,
    round: u32,
}

#[derive(Default)]
struct Process {
    /// Shared with its forks until one of them changes it.
    space: Arc<AddressSpace>,
    /// Changes with its program, and `version` with each mapping too.
    image: Version,
    version: Version,
    /// The mappings from before the first change are known.
    is_whole: bool,
    /// Changes were lost, so `space` serves only if `/proc` no longer has the process.
    is_stale: bool,
    /// The pid and image of an ancestor that has those mappings too, and is likelier to be alive.
    donor: Option<(u32, Version)>,
    parent: u32,
    jit: Option<Arc<Jit>>,
    /// It has called `exec`, and no sample has come from the new program.
    is_loading: bool,
    has_exited: bool,
    last_active: u32,
    last_read: Option<u32>,
}

impl Process {
    fn learn(&mut self, space: &AddressSpace) {
        if std::mem::take(&mut self.is_stale) {
            self.space = Arc::default();
        }
        self.change_space().fill_from(space);
        (self.is_whole, self.donor) = (true, None);
    }

    fn change_space(&mut self) -> &mut AddressSpace {
        self.version = Version::default();
        Arc::make_mut(&mut self.space)
    }
}

/// Each default is a new one.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Version(u64);

impl Default for Version {
    fn default() -> Self {
        Self(next_id())
    }
}

impl Processes {
    pub fn apply(&mut self, change: Change) {
        match change {
            // 0 stands for every process outside pmutrace's pid namespace.
            Change::Map { pid: 0, .. } | Change::Exec { pid: 0 } | Change::Fork { pid: 0, .. } => {}
            Change::Map {
                pid,
                tid,
                start,
                len,
                file_offset,
                device_major,
                device_minor,
                inode,
                path,
            } => {
                let id = FileId {
                    device_major,
                    device_minor,
                    inode,
                };
                self.map(
                    pid,
                    tid,
                    Mapping::new(start, start.saturating_add(len), file_offset, id, path),
                );
            }
            Change::Exec { pid } => {
                let process = self.get(pid);
                *process = Process {
                    is_whole: true,
                    is_loading: true,
                    parent: process.parent,
                    last_active: process.last_active,
                    ..Process::default()
                };
            }
            Change::Fork { pid, parent, .. } if pid != parent => self.fork(pid, parent),
            Change::Exit { pid, tid } if pid == tid && self.table.contains_key(&pid) => {
                self.get(pid).has_exited = true;
            }
            Change::Fork { .. } | Change::Exit { .. } => {}
            Change::Lost => {
                for process in self.table.values_mut() {
                    *process = Process {
                        space: AddressSpace::randomized(&process.space),
                        is_stale: true,
                        parent: process.parent,
                        last_active: process.last_active,
                        // Its exit may be among what was lost.
                        has_exited: true,
                        ..Process::default()
                    };
                }
            }
        }
    }

    fn get(&mut self, pid: u32) -> &mut Process {
        let process = self.table.entry(pid).or_default();
        process.last_active = self.round;
        process
    }

    fn map(&mut self, pid: u32, tid: u32, mapping: Mapping) {
        let process = self.get(pid);
        if process.space.is_full() {
            (process.space, process.is_whole) = Default::default();
        }
        if let Some(jit) = &process.jit {
            jit.notice(&mapping, tid);
        }
        process.change_space().insert(mapping);
    }

    fn fork(&mut self, pid: u32, parent_pid: u32) {
        let parent = self.get(parent_pid);
        let child = Process {
            space: Arc::clone(&parent.space),
            is_whole: parent.is_whole,
            is_stale: parent.is_stale,
            donor: parent.donor.or(Some((parent_pid, parent.image))),
            parent: parent_pid,
            last_active: parent.last_active,
            ..Process::default()
        };
        self.table.insert(pid, child);
    }

    /// Reads the mappings now, while the process is sure to be there.
    pub fn watch(&mut self, pid: u32) {
        self.read(pid, pid);
    }

    /// Asks `/proc` about a process, at most once in a round.
    fn read(&mut self, pid: u32, tid: u32) {
        let round = Some(self.round);
        let process = self.get(pid);
        if std::mem::replace(&mut process.last_read, round) == round {
            return;
        }
        // A main thread that has exited shows no mappings, and another thread may be gone by now.
        let mut spaces = [pid, tid]
            .into_iter()
            .map(|task| AddressSpace::read(&task.to_string()));
        if let Some(now) = spaces.find(|space| !space.is_empty()) {
            process.learn(&now);
        }
    }

    /// Learns the mappings that a process had before it was first heard of.
    fn complete(&mut self, pid: u32, tid: u32) {
        // By now `/proc` may show a fork's next program, so its ancestor's mappings come first.
        if let Some((donor, image)) = self.get(pid).donor.take()
            && self
                .table
                .get(&donor)
                .is_some_and(|donor| donor.image == image)
        {
            if !self.get(donor).is_whole {
                self.read(donor, donor);
            }
            let donor = self.get(donor);
            if let Some(inherited) = donor.is_whole.then(|| Arc::clone(&donor.space)) {
                let process = self.get(pid);
                process.learn(&inherited);
                return;
            }
        }
        self.read(pid, tid);
    }

    /// Gets ready for a sample at `ip`. `None` while `exec` is replacing the program that `ip` was in.
    pub fn prepare(&mut self, pid: u32, tid: u32, ip: u64) -> Option<Version> {
        if !self.get(pid).is_whole {
            self.complete(pid, tid);
        }
        let process = self.get(pid);
        if process.space.find(ip).is_some() {
            process.is_loading = false;
        } else if process.is_loading {
            return None;
        } else {
            // `mremap` leaves no record.
            self.read(pid, tid);
        }
        Some(self.get(pid).version)
    }

    pub fn place(&mut self, pid: u32, tid: u32, address: u64) -> Option<Place> {
        let process = self.table.get(&pid)?;
        let mapping = process.space.find(address)?;
        let binary = mapping.file.as_ref().and_then(|file| {
            let open = || {
                self.binaries
                    .get(mapping, file, &lineage(&self.table, pid, tid))
            };
            file.binary.get_or_init(open).clone()
        });
        if let Some(binary) = binary {
            let offset = mapping.file_offset.wrapping_add(address - mapping.start);
            return Some(Place::File { binary, offset });
        }
        let Process { jit, space, .. } = self.table.get_mut(&pid)?;
        let jit = Arc::clone(jit.get_or_insert_with(|| Arc::new(Jit::new(pid, tid, space))));
        Some(Place::Jit { jit, address })
    }

    pub fn retire(&mut self) {
        self.round += 1;
        self.table
            .retain(|&pid, process| match self.round - process.last_active {
                ..=1 => true,
                _ if process.has_exited => false,
                quiet => quiet % QUIET_ROUNDS != 0 || exists(pid),
            });
        self.table.shrink_to(2 * self.table.len());
        self.binaries.retire();
    }
}

fn exists(pid: u32) -> bool {
    std::fs::exists(format!("/proc/{pid}")).unwrap_or(true)
}

/// A task, its process and that process's ancestors.
fn lineage(table: &HashMap<u32, Process>, pid: u32, tid: u32) -> SmallVec<[u32; 8]> {
    let parent = |pid: &u32| Some(table.get(pid)?.parent).filter(|&parent| parent != 0);
    let ancestors = std::iter::successors(parent(&pid), parent).take(MAX_ANCESTORS);
    let mut tasks: SmallVec<_> = [pid, tid].into_iter().chain(ancestors).collect();
    tasks.dedup();
    tasks
}
