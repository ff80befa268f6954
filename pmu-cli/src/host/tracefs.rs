//! The kernel's list of tracepoints. tracefs need not be mounted, and nothing is left mounted.

use std::{fs::File, io, os::fd::OwnedFd, path::Path};

use rustix::{
    fs::{Mode, OFlags},
    mount::{self, FsMountFlags, FsOpenFlags, MountAttrFlags},
};

use super::btf::Btf;
use crate::event::Tracepoint;

pub struct Tracefs {
    root: OwnedFd,
    /// The definitions of the events made at run time, a line each.
    dynamic: String,
}

impl Tracefs {
    /// The one that is mounted under `sysfs`, or was copied there.
    pub fn under(sysfs: &Path) -> io::Result<Self> {
        let path = sysfs.join("kernel/tracing");
        File::open(path.join("events"))?;
        Ok(Self::at(File::open(path)?.into()))
    }

    /// A mount that is in no namespace, and goes when this is dropped. It takes `CAP_SYS_ADMIN`.
    pub fn detached() -> io::Result<Self> {
        let context = mount::fsopen("tracefs", FsOpenFlags::FSOPEN_CLOEXEC)?;
        mount::fsconfig_create(&context)?;
        let root = mount::fsmount(
            &context,
            FsMountFlags::FSMOUNT_CLOEXEC,
            MountAttrFlags::MOUNT_ATTR_RDONLY,
        )?;
        Ok(Self::at(root))
    }

    fn at(root: OwnedFd) -> Self {
        let mut tracefs = Self {
            root,
            dynamic: String::new(),
        };
        tracefs.dynamic = tracefs.read("dynamic_events").unwrap_or_default();
        tracefs
    }

    /// Every `category:name`, sorted.
    pub fn names(&self) -> io::Result<Vec<String>> {
        let mut names: Vec<_> = self
            .read("available_events")?
            .lines()
            .map(String::from)
            .collect();
        names.sort_unstable();
        Ok(names)
    }

    pub fn find(&self, category: &str, name: &str) -> Option<Tracepoint> {
        let id = self
            .read(&format!("events/{category}/{name}/id"))
            .ok()?
            .trim()
            .parse()
            .ok()?;
        let path = format!(":{category}/{name}");
        let mut defined = self
            .dynamic
            .lines()
            .filter_map(|line| line.split_whitespace().next());
        let attachable = !["ftrace", "syscalls", "synthetic", "user_events"].contains(&category)
            && !defined.any(|event| event.ends_with(&path));
        Some(Tracepoint {
            id: Some(id),
            attachable,
        })
    }

    fn read(&self, path: &str) -> io::Result<String> {
        let file = rustix::fs::openat(
            &self.root,
            path,
            OFlags::RDONLY | OFlags::CLOEXEC,
            Mode::empty(),
        )?;
        io::read_to_string(File::from(file))
    }
}

/// Whether the kernel's BTF, which anyone may read, has a tracepoint of this name. It does not
/// know categories.
pub fn in_btf(name: &str) -> bool {
    let typedef = format!("btf_trace_{name}");
    Btf::of_this_kernel(&[&typedef]).is_ok_and(|btf| btf.typedef(&typedef).is_some())
}
