//! Finds cgroups in the v2 hierarchy, and spells their paths as `/proc/PID/cgroup` does.

use std::{
    fs,
    os::unix::fs::MetadataExt,
    path::{Component, Path, PathBuf},
};

use anyhow::{Context, Result, ensure};

use crate::bad_input;

pub struct Found {
    pub id: u64,
    /// From the root of the whole hierarchy.
    pub absolute: String,
}

pub fn require_v2() -> Result<()> {
    let read = |path| String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned();
    let own = read("/proc/self/cgroup");
    let (v2, v1): (Vec<_>, Vec<_>) = own.lines().partition(|line| line.starts_with("0::"));
    // The line stays once v2 has been mounted, even if nothing uses it.
    let is_unused = || {
        v2 == ["0::/"] && !v1.is_empty() && !read("/proc/self/mountinfo").contains(" - cgroup2 ")
    };
    ensure!(
        !v2.is_empty() && !is_unused(),
        "this host has only cgroup v1, and measuring by cgroup needs cgroup v2; boot with systemd.unified_cgroup_hierarchy=1, or use --by-process, --by-comm or --pid, which work here"
    );
    Ok(())
}

/// Where the v2 hierarchy is mounted.
pub struct Mount {
    pub folder: PathBuf,
    /// The cgroup at `folder`, as in `/proc/PID/cgroup`.
    root: String,
}

impl Mount {
    pub fn of_this_host() -> Result<Self> {
        require_v2()?;
        let mounts = fs::read("/proc/self/mountinfo")?;
        let mounts = String::from_utf8_lossy(&mounts);
        // The widest view, and of those the one mounted last.
        let widest = mounts
            .lines()
            .rev()
            .filter_map(v2_mount)
            .min_by_key(|(root, _)| !matches!(root.as_str(), "/") && !root.ends_with("/.."));
        let (root, folder) = widest.context("cgroup v2 is not mounted here; mount it, or in a container bind the host's /sys/fs/cgroup")?;
        Ok(Self { folder, root })
    }

    /// What a user typed, from the root of the whole hierarchy. `namespace_root` is the absolute
    /// path of the root of pmutrace's cgroup namespace.
    pub fn absolute(&self, typed: &Path, namespace_root: &str) -> String {
        let text = typed.to_string_lossy();
        let typed = Path::new(text.trim().trim_start_matches("0::"));
        match typed.strip_prefix(&self.folder) {
            Ok(below) => join(&join(namespace_root, &self.root), &below.to_string_lossy()),
            Err(_) => join(namespace_root, &typed.to_string_lossy()),
        }
    }

    /// Where a cgroup is or would be, unless the mount does not reach it.
    pub fn folder_of(&self, absolute: &str, namespace_root: &str) -> Option<PathBuf> {
        let below = Path::new(absolute).strip_prefix(join(namespace_root, &self.root));
        Some(self.folder.join(below.ok()?))
    }

    pub fn find(&self, typed: &Path, namespace_root: &str) -> Result<Found> {
        let absolute = self.absolute(typed, namespace_root);
        match self
            .folder_of(&absolute, namespace_root)
            .and_then(|folder| fs::metadata(folder).ok())
            .filter(fs::Metadata::is_dir)
        {
            Some(folder) => Ok(Found {
                id: folder.ino(),
                absolute,
            }),
            None => Err(bad_input!(
                "there is no cgroup {}; give the path after `0::` in /proc/PID/cgroup, or a folder under {}",
                typed.display(),
                self.folder.display()
            )),
        }
    }
}

/// The root and the mount point in a line of `mountinfo`.
fn v2_mount(line: &str) -> Option<(String, PathBuf)> {
    let mut fields = line.split_once(" - cgroup2 ")?.0.split(' ').skip(3);
    let mut next = || {
        fields
            .next()
            .map(|field| field.replace("\\040", " ").replace("\\134", "\\"))
    };
    Some((next()?, next()?.into()))
}

/// Follows `path`, which may go up, from `base`.
fn join(base: &str, path: &str) -> String {
    let mut joined = PathBuf::from(base);
    for component in Path::new(path).components() {
        match component {
            Component::Normal(name) => joined.push(name),
            Component::ParentDir => drop(joined.pop()),
            _ => {}
        }
    }
    joined.to_string_lossy().into_owned()
}

/// An absolute path as seen from a namespace. One outside it begins with `/..`.
pub fn seen_from(namespace_root: &str, absolute: &str) -> String {
    let names = |path| str::split(path, '/').filter(|name| !name.is_empty());
    let shared = names(namespace_root)
        .zip(names(absolute))
        .take_while(|(a, b)| a == b)
        .count();
    let up = names(namespace_root).skip(shared).map(|_| "..");
    format!(
        "/{}",
        up.chain(names(absolute).skip(shared))
            .collect::<Vec<_>>()
            .join("/")
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_seen_from_a_namespace_leads_back_to_itself() {
        assert_eq!(seen_from("/a/b", "/a/c/d"), "/../c/d");
        assert_eq!(seen_from("/a", "/a"), "/");
        let mut rng = fastrand::Rng::with_seed(4);
        let mut path = || {
            format!(
                "/{}",
                (0..rng.usize(..4))
                    .map(|_| ["a", "b c"][rng.usize(..2)])
                    .collect::<Vec<_>>()
                    .join("/")
            )
        };
        for _ in 0..500 {
            let (root, absolute) = (path(), path());
            assert_eq!(join(&root, &seen_from(&root, &absolute)), absolute);
        }
    }

    #[test]
    fn only_the_v2_mount_is_taken() {
        let v2 = "30 25 0:26 /.. /my\\040cgroups rw shared:5 - cgroup2 cgroup2 rw";
        assert_eq!(v2_mount(v2), Some(("/..".into(), "/my cgroups".into())));
        assert_eq!(
            v2_mount("31 25 0:27 / /sys/fs/cgroup/cpu rw - cgroup cgroup rw,cpu"),
            None
        );
    }
}
