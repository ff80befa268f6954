//! Which cgroups exist, whether or not they run. A cut has only those that do.

use std::{
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Arc,
    time::Instant,
};

use anyhow::Result;

use super::counters::Counters;
use crate::{
    host::{
        cgroup::{Mount, seen_from},
        containers::Names,
    },
    profile::{Table, is_within},
};

pub struct Survey {
    mount: Mount,
    namespace_root: String,
    /// Empty when processes are measured, in whatever cgroup.
    roots: Vec<String>,
    names: Names,
}

impl Survey {
    pub fn new(roots: &[String], namespace_root: &str) -> Result<Self> {
        Ok(Self {
            mount: Mount::of_this_host()?,
            namespace_root: namespace_root.to_owned(),
            roots: roots.to_vec(),
            names: Names::of_this_host(),
        })
    }

    fn absolute(&self, path: &str) -> String {
        self.mount.absolute(Path::new(path), &self.namespace_root)
    }

    fn folder(&self, path: &str) -> Option<PathBuf> {
        self.mount
            .folder_of(&self.absolute(path), &self.namespace_root)
    }

    pub fn exists(&self, path: &str) -> bool {
        self.folder(path).is_some_and(|folder| folder.is_dir())
    }

    /// The path that a user means. The cgroup may be gone, or yet to come.
    pub fn measured_path(&self, typed: &str) -> Result<String, String> {
        let path = seen_from(&self.namespace_root, &self.absolute(typed));
        let overlaps = |root: &String| is_within(&path, root) || is_within(root, &path);
        match self.roots.is_empty() || self.roots.iter().any(overlaps) {
            true => Ok(path),
            false => Err(format!(
                "{path} is not measured; {} is",
                self.roots.join(", ")
            )),
        }
    }

    pub fn update(&mut self, counters: &mut Counters) {
        let found = self.walk();
        counters.sweep(Instant::now(), |path| {
            found.contains(path) || self.exists(path)
        });
        for path in &found {
            counters.announce(path, || Arc::new(self.names.describe(path)));
        }
    }

    fn walk(&self) -> Table<String> {
        let mut found = Table::default();
        let start = |root: &String| Some((root.clone(), self.folder(root)?));
        let mut pending = Vec::from_iter(self.roots.iter().filter_map(start));
        while let Some((path, folder)) = pending.pop() {
            let Ok(metadata) = fs::metadata(&folder) else {
                continue;
            };
            // A folder's links count its subfolders, which spares reading every leaf's many files.
            let entries = (metadata.nlink() > 2).then(|| fs::read_dir(&folder).ok());
            for entry in entries.into_iter().flatten().flatten().flatten() {
                if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    let (parent, name) = (path.trim_end_matches('/'), entry.file_name());
                    pending.push((format!("{parent}/{}", name.display()), entry.path()));
                }
            }
            found.insert(path);
        }
        found
    }
}
