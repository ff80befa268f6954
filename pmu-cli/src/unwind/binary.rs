//! An executable or library, held open so that it can be named after it is deleted.

use std::{
    fs::Metadata,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use super::place::next_id;
use crate::elf::{Elf, Found, Root, SymbolFile};

/// A file this new may be written again, as in a cycle of building and running.
const RECENT: Duration = Duration::from_secs(600);
const MAX_SAVED_BYTES: u64 = 256 << 10;

#[derive(Debug)]
pub struct Binary {
    pub id: u64,
    /// As the process that mapped it knew it.
    pub path: PathBuf,
    pub build_id: String,
    /// `None` for a file that could not be opened.
    stamp: Option<Stamp>,
    /// A process that mapped it, in whose root it can be found again.
    pid: u32,
    held: Mutex<Option<Contents>>,
}

#[derive(Clone, Debug)]
pub struct Contents {
    pub elf: Arc<Elf>,
    /// The process's root, when it is not pmutrace's.
    pub root: Option<Arc<Root>>,
    /// The symbols of a new, small file, which outlast its being overwritten.
    pub saved_symbols: Option<Arc<SymbolFile>>,
}

/// What changes when a file is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Stamp {
    inode: u64,
    size: u64,
    modified: (i64, i64),
}

impl From<&Metadata> for Stamp {
    fn from(metadata: &Metadata) -> Self {
        Self {
            inode: metadata.ino(),
            size: metadata.size(),
            modified: (metadata.mtime(), metadata.mtime_nsec()),
        }
    }
}

impl Contents {
    fn new(elf: Elf, root: Option<Root>) -> Self {
        Self {
            elf: Arc::new(elf),
            root: root.filter(|root| !root.is_own()).map(Arc::new),
            saved_symbols: None,
        }
    }

    fn save_symbols(&self, metadata: &Metadata) -> Option<SymbolFile> {
        let age = metadata.modified().ok()?.elapsed().unwrap_or_default();
        let is_small = |name| (self.elf.section(name)).is_some_and(|it| it.size <= MAX_SAVED_BYTES);
        let is_worth_it = age < RECENT && is_small(".symtab") && is_small(".strtab");
        is_worth_it.then(|| self.elf.symbols(".symtab", None))?
    }
}

impl Binary {
    pub(super) fn new(path: &Path, pid: u32, elf: Option<Elf>, root: Option<Root>) -> Self {
        let metadata = elf.as_ref().and_then(|elf| elf.file.metadata().ok());
        let mut contents = elf.map(|elf| Contents::new(elf, root));
        if let (Some(contents), Some(metadata)) = (&mut contents, &metadata) {
            contents.saved_symbols = contents.save_symbols(metadata).map(Arc::new);
        }
        Self {
            id: next_id(),
            path: path.into(),
            build_id: (contents.as_ref())
                .map_or_else(String::new, |open| open.elf.build_id.clone()),
            stamp: metadata.as_ref().map(Stamp::from),
            pid,
            held: Mutex::new(contents),
        }
    }

    /// A file that was closed to spare descriptors is opened again, if it is still there.
    pub fn contents(&self) -> Option<Contents> {
        let held = self.held().clone();
        held.or_else(|| {
            let stamp = self.stamp?;
            let mut roots = [Root::of(self.pid), Root::own()].into_iter().flatten();
            roots.find_map(|root| {
                let is_same = |found: &Found| Stamp::from(&found.metadata) == stamp;
                let elf = root.find(&self.path).filter(is_same)?.elf()?;
                Some(Contents::new(elf, Some(root)))
            })
        })
    }

    /// Whether `elf` has been written since it was opened. `cp` over a file does that.
    pub fn was_overwritten(&self, elf: &Elf) -> bool {
        let Ok(metadata) = elf.file.metadata() else {
            return true;
        };
        let only_touched = || {
            let now = Elf::parse(elf.file.clone());
            self.stamp
                .is_some_and(|stamp| stamp.size == metadata.size())
                && now.is_some_and(|now| !now.build_id.is_empty() && now.build_id == self.build_id)
        };
        self.stamp != Some(Stamp::from(&metadata)) && !only_touched()
    }

    pub(super) fn is_libc(&self) -> bool {
        let name = self.path.file_name().unwrap_or_default().as_encoded_bytes();
        let prefixes = [&b"libc."[..], b"libc-", b"libpthread", b"ld-musl-"];
        prefixes.iter().any(|libc| name.starts_with(libc))
    }

    pub(super) fn was_opened(&self) -> bool {
        self.stamp.is_some()
    }

    /// Whether it is open and unchanged, so that its inode number still stands for it.
    pub(super) fn is_current(&self) -> bool {
        let elf = self
            .held()
            .as_ref()
            .map(|contents| Arc::clone(&contents.elf));
        elf.is_some_and(|elf| !self.was_overwritten(&elf))
    }

    /// Takes over the open file of `other`, if the two are one file.
    pub(super) fn reopen_from(&self, other: &Self) -> bool {
        let same = self.stamp == other.stamp && self.build_id == other.build_id;
        if same {
            *self.held() = other.held().clone();
        }
        same
    }

    pub(super) fn close(&self) {
        *self.held() = None;
    }

    fn held(&self) -> MutexGuard<'_, Option<Contents>> {
        self.held.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
