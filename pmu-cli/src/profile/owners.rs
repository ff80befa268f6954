//! Owners under their last names. Merged intervals hold a process under each name that it had.

use std::sync::Arc;

use foldhash::HashMap;

use super::*;

impl Profile {
    /// Replaces each owner, which is given by its last names. `None` drops all that it owns.
    pub fn map_owners(&mut self, mut map: impl FnMut(Owner) -> Option<Owner>) {
        let mut owners = Table::default();
        let ids: Vec<Option<OwnerId>> = (self.owners_by_last_name().into_iter())
            .map(|owner| Some(intern(&mut owners, map(owner)?)))
            .collect();
        self.owners = owners;
        let renumber = |owner: &mut OwnerId| ids[*owner as usize].map(|id| *owner = id).is_some();
        self.entries.retain_mut(|entry| renumber(&mut entry.owner));
        self.spans.retain_mut(|span| renumber(&mut span.owner));
    }

    /// The owners, by id, with each process and thread under the name of its latest entry and each
    /// cgroup path under one set of names.
    pub fn owners_by_last_name(&self) -> Vec<Owner> {
        let mut last_entry = vec![0; self.owners.len()];
        for (index, entry) in self.entries.iter().enumerate() {
            last_entry[entry.owner as usize] = index + 1;
        }
        let mut oldest_first: Vec<usize> = (0..self.owners.len()).collect();
        oldest_first.sort_by_key(|&owner| last_entry[owner]);

        let identity = |owner: &Owner| (owner.process.as_ref()).map(|it| (it.pid, it.started_ns));
        let mut cgroups = HashMap::<&str, &Arc<Cgroup>>::default();
        let mut preemptors = HashMap::default();
        let mut processes = HashMap::default();
        let mut threads = HashMap::default();
        for owner in oldest_first.into_iter().map(|owner| &self.owners[owner]) {
            if let Some(cgroup) = &owner.cgroup {
                // A runtime's files can be gone before the cgroup is.
                let known = cgroups.entry(&cgroup.path).or_insert(cgroup);
                if cgroup.names().count() >= known.names().count() {
                    *known = cgroup;
                }
            }
            if let Some(preemptor) = owner.preemptor.as_ref().filter(|it| it.name.is_some()) {
                preemptors.insert(&preemptor.path, preemptor);
            }
            processes.insert(identity(owner), &owner.process);
            if let Some(thread) = &owner.thread {
                threads.insert((identity(owner), thread.tid), thread);
            }
        }
        let rename = |owner: &Owner| {
            let mut renamed = owner.clone();
            if let Some(cgroup) = &owner.cgroup {
                renamed.cgroup = Some(cgroups[cgroup.path.as_str()].clone());
            }
            if let Some(&named) = (owner.preemptor.as_ref()).and_then(|it| preemptors.get(&it.path))
            {
                renamed.preemptor = Some(named.clone());
            }
            // Id 0 stands for many tasks: those outside the pid namespace, or with no id on file.
            if owner.process.as_ref().is_some_and(|it| it.pid != 0) {
                renamed.process = processes[&identity(owner)].clone();
            }
            if let Some(thread) = owner.thread.as_ref().filter(|it| it.tid != 0) {
                renamed.thread = Some(threads[&(identity(owner), thread.tid)].clone());
            }
            renamed
        };
        self.owners.iter().map(rename).collect()
    }
}
