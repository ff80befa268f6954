//! Scratch cgroups on the v2 hierarchy, wherever it is mounted.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};

use crate::{wait_until, workload};

/// Dropping it kills what runs in it, and removes it and all below it.
pub struct Cgroup {
    /// As in `/proc/PID/cgroup`, and so in pmutrace's flags and rows.
    pub path: String,
    /// Its folder.
    pub dir: PathBuf,
}

impl Cgroup {
    /// A new cgroup below the root, with a name that no other process uses.
    pub fn new(name: &str) -> Result<Self> {
        Self::create(format!("/{}{name}", prefix(std::process::id())))
    }

    pub fn child(&self, name: &str) -> Result<Self> {
        Self::create(format!("{}/{name}", self.path))
    }

    fn create(path: String) -> Result<Self> {
        let dir = Self::mount().join(&path[1..]);
        fs::create_dir_all(&dir).with_context(|| format!("making {}", dir.display()))?;
        Ok(Self { path, dir })
    }

    pub fn mount() -> &'static Path {
        let hybrid = Path::new("/sys/fs/cgroup/unified");
        match hybrid.join("cgroup.procs").exists() {
            true => hybrid,
            false => Path::new("/sys/fs/cgroup"),
        }
    }

    /// Moves a process here.
    pub fn add(&self, pid: u32) -> Result<()> {
        Ok(fs::write(self.dir.join("cgroup.procs"), pid.to_string())?)
    }

    /// A workload that moves itself here before it starts.
    pub fn workload(&self, words: &str) -> Command {
        let mut command = workload("--cgroup");
        command.arg(&self.dir).args(words.split_whitespace());
        command
    }

    /// Removes what a process that was killed left behind.
    pub(crate) fn remove_those_of(pid: u32) {
        for entry in fs::read_dir(Self::mount()).into_iter().flatten().flatten() {
            if entry
                .file_name()
                .to_string_lossy()
                .starts_with(&prefix(pid))
            {
                remove(&entry.path());
            }
        }
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        remove(&self.dir);
    }
}

fn prefix(pid: u32) -> String {
    format!("pmutrace-test-{pid}-")
}

fn remove(dir: &Path) {
    let _ = fs::write(dir.join("cgroup.kill"), "1");
    for entry in fs::read_dir(dir).into_iter().flatten().flatten() {
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            remove(&entry.path());
        }
    }
    let _ = wait_until("an empty cgroup", || {
        Ok(fs::remove_dir(dir).is_ok() || !dir.exists())
    });
}
