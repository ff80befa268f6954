//! Tells the programs which tasks and cgroups are measured.

use std::{
    fs::File,
    io,
    os::fd::{AsRawFd, OwnedFd},
    process::{Child, Command},
    sync::Arc,
};

use anyhow::Result;
use bytemuck::Zeroable;
use pmu_common::{CGROUP_PATH_BYTES, Hook, member};
use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    process::{PidfdFlags, getpid, pidfd_open},
};

use super::{
    Target,
    kernel::{Maps, Programs, Shared},
};
use crate::{
    host::{btf::Btf, cgroup, process},
    sys::bpf,
};

pub struct Targets {
    maps: Arc<Maps>,
    /// Empty when a cgroup is a target too, since that outlives them.
    pub pids: Vec<OwnedFd>,
    has_pids: bool,
    pub cgroup_roots: Vec<String>,
    pub namespace_root: String,
}

impl Targets {
    pub fn find(
        target: &Target,
        namespace_root: &str,
        maps: &Arc<Maps>,
        shared: &Shared,
    ) -> Result<Self> {
        let (pids, mut pidfds): (Vec<_>, Vec<_>) = target
            .pids
            .iter()
            .map(|&pid| process::open(pid))
            .collect::<Result<_>>()?;
        shared.set_pids(&pids);
        let mut cgroup_roots = Vec::from_iter(target.is_machine().then(|| "/".to_owned()));
        if !target.cgroups.is_empty() {
            let mount = cgroup::Mount::of_this_host()?;
            let found = target
                .cgroups
                .iter()
                .map(|typed| mount.find(typed, namespace_root))
                .collect::<Result<Vec<_>>>()?;
            shared.set_cgroups(found.iter().map(|cgroup| cgroup.id));
            for (index, cgroup) in (0u32..).zip(&found) {
                let mut path = [0; CGROUP_PATH_BYTES];
                if let Some(start) = path[..CGROUP_PATH_BYTES - 2].get_mut(..cgroup.absolute.len())
                {
                    start.copy_from_slice(cgroup.absolute.as_bytes());
                    maps.get("TARGET_PATHS").set(&path, &index.to_ne_bytes())?;
                }
                cgroup_roots.push(cgroup::seen_from(namespace_root, &cgroup.absolute));
            }
            pidfds.clear();
        }
        Ok(Self {
            maps: maps.clone(),
            pids: pidfds,
            has_pids: !pids.is_empty(),
            cgroup_roots,
            namespace_root: namespace_root.to_owned(),
        })
    }

    /// Marks the target pids' threads. Those that they start later are marked as they fork.
    pub fn admit(&self, programs: &mut Programs, kernel: &Btf) -> Result<()> {
        if self.has_pids {
            let seed = programs.iterator("seed", Hook::zeroed(), kernel)?;
            // The first pass misses a thread that an unmarked one starts behind it.
            for _ in 0..2 {
                io::copy(&mut File::from(bpf::iterate(&seed)?), &mut io::sink())?;
            }
        }
        Ok(())
    }

    pub fn launch(&self, command: &mut Command) -> io::Result<Child> {
        let own = pidfd_open(getpid(), PidfdFlags::empty())?;
        let mark_self = |state: u64| {
            self.maps
                .get("MEMBERS")
                .set(&own.as_raw_fd(), &state.to_ne_bytes())
        };
        mark_self(member::LAUNCHER)?;
        let child = command.spawn();
        mark_self(member::NO)?;
        child
    }

    pub fn have_ended(&self) -> bool {
        let mut exits: Vec<_> = self
            .pids
            .iter()
            .map(|pid| PollFd::new(pid, PollFlags::IN))
            .collect();
        !exits.is_empty() && poll(&mut exits, Some(&Timespec::default())) == Ok(self.pids.len())
    }
}
