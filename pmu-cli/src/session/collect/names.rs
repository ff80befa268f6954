//! What the ids in keys stand for. The programs announce each id once in a generation, so a name
//! that has not been heard of for two is no longer needed.

use std::sync::Arc;

use foldhash::HashMap;
use pmu_common::{CgroupRecord, IDLE, QUOTA, TaskRecord};

use super::Who;
use crate::{
    host::{cgroup::seen_from, containers, process::command_line},
    profile::{Cgroup, Process, Thread},
    unwind::read_task_file,
};

const UNKNOWN: &str = "[unknown]";
const DEEPEST: usize = 256;

/// The names of the ids in one delta.
#[derive(Default)]
pub struct Named {
    pub cgroups: HashMap<u64, Arc<Cgroup>>,
    pub processes: HashMap<u64, Arc<Process>>,
    pub threads: HashMap<u64, Thread>,
}

struct Heard<T> {
    name: T,
    generation: u64,
}

struct Node {
    parent: u64,
    name: String,
    described: Option<Arc<Cgroup>>,
}

pub struct Names {
    pub generation: u64,
    /// The absolute path of the root of pmutrace's cgroup namespace.
    pub namespace_root: String,
    cgroups: HashMap<u64, Heard<Node>>,
    /// Cgroups to describe once their ancestors are in, while their containers' files still exist.
    undescribed: Vec<u64>,
    containers: containers::Names,
    processes: HashMap<u64, Heard<Arc<Process>>>,
    threads: HashMap<u64, Heard<Thread>>,
}

impl Names {
    pub fn new() -> Self {
        Self {
            generation: 0,
            namespace_root: "/".to_owned(),
            cgroups: HashMap::default(),
            undescribed: Vec::new(),
            containers: containers::Names::of_this_host(),
            processes: HashMap::default(),
            threads: HashMap::default(),
        }
    }

    pub fn hear_cgroup(&mut self, record: &CgroupRecord, name: &[u8]) {
        let new = || {
            self.undescribed.push(record.id);
            let name = String::from_utf8_lossy(name).into_owned();
            Heard {
                name: Node {
                    parent: record.parent,
                    name,
                    described: None,
                },
                generation: 0,
            }
        };
        self.cgroups.entry(record.id).or_insert_with(new).generation = self.generation;
    }

    pub fn hear_task(&mut self, record: &TaskRecord, arguments: &[u8]) {
        let generation = self.generation;
        let is_leader = record.thread == record.process;
        let (before, parent) = (
            self.processes.get(&record.process),
            self.processes.get(&record.parent),
        );
        let comm = text(if is_leader {
            &record.thread_comm
        } else {
            &record.process_comm
        });
        // A child that exits without `exec` or a pause has only ever had its parent's arguments.
        let inherited = parent.filter(|parent| parent.name.comm == comm);
        let process = Process {
            pid: if record.pid == 0 {
                before.map_or(0, |before| before.name.pid)
            } else {
                record.pid
            },
            started_ns: record.started_ns,
            cmdline: match (arguments, before.or(inherited)) {
                ([], Some(known)) => known.name.cmdline.clone(),
                _ => command_line(arguments),
            },
            comm,
        };
        // A history holds each name that it is given, so one that is heard again must be the same.
        let same = before.map(|it| &it.name).filter(|name| ***name == process);
        let name = same.cloned().unwrap_or_else(|| Arc::new(process));
        self.processes
            .insert(record.process, Heard { name, generation });
        let before = self.threads.get(&record.thread).map(|it| &it.name);
        // A task that has been reaped no longer has its numbers.
        let tid = match record.tid {
            0 => before.map_or(0, |before| before.tid),
            tid => tid,
        };
        let comm = text(&record.thread_comm);
        let same = before.map(|it| &it.comm).filter(|name| ***name == comm);
        let comm = same.cloned().unwrap_or_else(|| comm.into());
        let name = Thread { tid, comm };
        self.threads
            .insert(record.thread, Heard { name, generation });
    }

    pub fn absolute_path(&self, id: u64) -> Option<String> {
        let (mut names, mut node) = (Vec::new(), &self.cgroups.get(&id)?.name);
        while node.parent != 0 && names.len() < DEEPEST {
            names.push(node.name.as_str());
            node = &self.cgroups.get(&node.parent)?.name;
        }
        names.reverse();
        Some(format!("/{}", names.join("/")))
    }

    pub fn describe_new_cgroups(&mut self) {
        for id in std::mem::take(&mut self.undescribed) {
            self.cgroup(id);
        }
    }

    fn cgroup(&mut self, id: u64) -> Option<Arc<Cgroup>> {
        if self.cgroups.get(&id)?.name.described.is_none() {
            let absolute = self.absolute_path(id)?;
            let cgroup = Cgroup {
                path: seen_from(&self.namespace_root, &absolute),
                ..self.containers.describe(&absolute)
            };
            self.cgroups.get_mut(&id)?.name.described = Some(Arc::new(cgroup));
        }
        self.cgroups.get(&id)?.name.described.clone()
    }

    fn process(&mut self, id: u64) -> Option<Arc<Process>> {
        let process = &mut self.processes.get_mut(&id)?.name;
        // Only a task that runs can have its arguments read in the kernel.
        if process.cmdline.is_empty() && process.pid != 0 {
            let read = |file| read_task_file(process.pid, file).unwrap_or_default();
            if String::from_utf8_lossy(&read("comm")).trim_end_matches('\n') == process.comm {
                Arc::make_mut(process).cmdline = command_line(&read("cmdline"));
            }
        }
        Some(process.clone())
    }

    /// Names every id in `keys`, and forgets the names that are no longer needed.
    pub fn of<'a>(&mut self, keys: impl Iterator<Item = &'a Who>) -> Named {
        let mut named = Named::default();
        let cgroup = |path: &str| {
            Arc::new(Cgroup {
                path: path.to_owned(),
                ..Cgroup::default()
            })
        };
        let process = |comm: &str| {
            Arc::new(Process {
                comm: comm.to_owned(),
                ..Process::default()
            })
        };
        named
            .cgroups
            .extend([(IDLE, cgroup("[idle]")), (QUOTA, cgroup("[quota]"))]);
        named.processes.insert(IDLE, process("[idle]"));
        named.threads.insert(
            IDLE,
            Thread {
                tid: 0,
                comm: "[idle]".into(),
            },
        );
        for Who {
            owner, preemptor, ..
        } in keys
        {
            for id in [owner.cgroup, *preemptor].into_iter().filter(|&id| id != 0) {
                named
                    .cgroups
                    .entry(id)
                    .or_insert_with(|| self.cgroup(id).unwrap_or_else(|| cgroup(UNKNOWN)));
            }
            if owner.process != 0 {
                named.processes.entry(owner.process).or_insert_with(|| {
                    self.process(owner.process)
                        .unwrap_or_else(|| process(UNKNOWN))
                });
            }
            if owner.thread != 0 {
                let known = || {
                    self.threads
                        .get(&owner.thread)
                        .map(|heard| heard.name.clone())
                };
                named.threads.entry(owner.thread).or_insert_with(|| {
                    known().unwrap_or(Thread {
                        tid: 0,
                        comm: UNKNOWN.into(),
                    })
                });
            }
        }
        let oldest = self.generation.saturating_sub(1);
        self.cgroups.retain(|_, heard| heard.generation >= oldest);
        self.processes.retain(|_, heard| heard.generation >= oldest);
        self.threads.retain(|_, heard| heard.generation >= oldest);
        named
    }
}

fn text(comm: &[u64; 2]) -> String {
    let bytes = bytemuck::bytes_of(comm).split(|&byte| byte == 0).next();
    String::from_utf8_lossy(bytes.unwrap_or_default()).into_owned()
}

#[cfg(test)]
mod tests {
    use bytemuck::Zeroable;

    use super::*;

    #[test]
    fn a_cgroup_that_is_no_longer_announced_is_forgotten() {
        let mut names = Names::new();
        let record = |id, parent| CgroupRecord {
            id,
            parent,
            ..CgroupRecord::zeroed()
        };
        for generation in 0..10 {
            names.generation = generation;
            names.hear_cgroup(&record(1, 0), b"");
            for job in 0..100 {
                names.hear_cgroup(&record(2 + generation * 100 + job, 1), b"job");
            }
            names.of([].into_iter());
        }
        assert_eq!(names.cgroups.len(), 201);
        assert_eq!(names.absolute_path(2), None);
        assert_eq!(names.absolute_path(802).as_deref(), Some("/job"));
    }
}
