//! Finds the very file that a mapping came from, and keeps the number of open files in bounds.

use std::{
    collections::VecDeque,
    fs::File,
    io::{Read, Seek, SeekFrom},
    iter,
    os::unix::fs::MetadataExt,
    path::Path,
    sync::{Arc, OnceLock, Weak},
};

use foldhash::HashMap;
use rustix::process::{Resource, getrlimit};

use super::{
    Binary,
    address_space::{AddressSpace, FileId, MappedFile, Mapping},
};
use crate::elf::{Elf, Found, Root, private_copy};

const MAX_OPEN: u64 = 1024;

#[derive(Default)]
pub struct Binaries {
    known: HashMap<FileId, Weak<Binary>>,
    /// Oldest first.
    open: VecDeque<Weak<Binary>>,
    vdso: OnceLock<Arc<Binary>>,
}

impl Binaries {
    /// `tasks` are the one with the mapping, then others that may share its root.
    /// `None` is for a file that only lends memory to generated code.
    pub fn get(
        &mut self,
        mapping: &Mapping,
        file: &MappedFile,
        tasks: &[u32],
    ) -> Option<Arc<Binary>> {
        if file.id.inode == 0 {
            return Some(self.vdso(mapping, &file.path));
        }
        let known = self.known.get(&file.id).and_then(Weak::upgrade);
        if known.as_ref().is_some_and(|known| known.is_current()) {
            return known;
        }
        let pid = *tasks.first()?;
        let (elf, root) = match find(mapping, file, tasks) {
            Some((found, root)) => match found.elf() {
                None if is_memory(&file.path) => return None,
                elf => (elf, root),
            },
            None if is_memory(&file.path) => return None,
            None => (None, None),
        };
        let new = Binary::new(&file.path, pid, elf, root);
        let binary = known.filter(|known| known.path == new.path && known.reopen_from(&new));
        let binary = binary.unwrap_or_else(|| Arc::new(new));
        self.known.insert(file.id, Arc::downgrade(&binary));
        if binary.was_opened() {
            self.count_as_open(&binary);
        }
        Some(binary)
    }

    pub fn retire(&mut self) {
        self.known.retain(|_, binary| binary.strong_count() > 0);
        self.open.retain(|binary| binary.strong_count() > 0);
    }

    fn count_as_open(&mut self, binary: &Arc<Binary>) {
        // Each can hold three descriptors, and the rest of the program needs some.
        let allowed = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX) / 8;
        if self.open.len() as u64 >= allowed.min(MAX_OPEN) {
            self.open.retain(|binary| binary.strong_count() > 0);
        }
        if self.open.len() as u64 >= allowed.min(MAX_OPEN) {
            let oldest = self.open.pop_front().and_then(|oldest| oldest.upgrade());
            oldest.inspect(|oldest| oldest.close());
        }
        self.open.push_back(Arc::downgrade(binary));
    }

    /// Every 64-bit process has the same one as pmutrace.
    fn vdso(&self, mapping: &Mapping, path: &Path) -> Arc<Binary> {
        let new = |elf| Arc::new(Binary::new(path, 0, elf, None));
        if mapping.start < 1 << 32 {
            return new(None);
        }
        Arc::clone(self.vdso.get_or_init(|| new(own_vdso(path))))
    }
}

fn own_vdso(path: &Path) -> Option<Elf> {
    let space = AddressSpace::read("self");
    let is_vdso = |mapping: &&Mapping| mapping.file.as_ref().is_some_and(|file| file.path == path);
    let vdso = space.iter().find(is_vdso)?;
    let mut memory = File::open("/proc/self/mem").ok()?;
    memory.seek(SeekFrom::Start(vdso.start)).ok()?;
    Elf::parse(private_copy(memory.take(vdso.end - vdso.start)).ok()?)
}

fn is_memory(path: &Path) -> bool {
    let path = path.as_os_str().as_encoded_bytes();
    let prefixes = [
        "/memfd:",
        "/dev/zero",
        "/dev/shm/",
        "/SYSV",
        "/anon_hugepage",
        "[anon",
    ];
    prefixes
        .iter()
        .any(|prefix| path.starts_with(prefix.as_bytes()))
}

/// The file of a mapping, and the root that its path is in.
pub fn find(mapping: &Mapping, file: &MappedFile, tasks: &[u32]) -> Option<(Found, Option<Root>)> {
    let is_it = |found: &Found| is_file(found, file.id);
    // A relative has the mapping too if the task is its fork, even when the file has no path.
    let by_address = tasks.iter().find_map(|&task| {
        let link = format!(
            "/proc/{task}/map_files/{:x}-{:x}",
            mapping.start, mapping.end
        );
        Some((Found::at(link).filter(is_it)?, Root::of(task)))
    });
    by_address
        .or_else(|| {
            let own = iter::once_with(Root::own);
            let mut roots = tasks
                .iter()
                .map(|&task| Root::of(task))
                .chain(own)
                .flatten();
            roots.find_map(|root| Some((root.find(&file.path).filter(is_it)?, Some(root))))
        })
        .or_else(|| {
            // `map_files` wants the exact addresses, and more privilege than this does.
            let task = *tasks.first()?;
            Some((
                Found::at(format!("/proc/{task}/exe")).filter(is_it)?,
                Root::of(task),
            ))
        })
}

fn is_file(found: &Found, id: FileId) -> bool {
    let (device, inode) = (found.metadata.dev(), found.metadata.ino());
    if (device, inode)
        == (
            rustix::fs::makedev(id.device_major, id.device_minor),
            id.inode,
        )
    {
        return true;
    }
    // These two show `stat` a device of their own, and overlayfs puts the layer in the top bits.
    let stacked = [
        libc::OVERLAYFS_SUPER_MAGIC as u32,
        libc::BTRFS_SUPER_MAGIC as u32,
    ];
    inode << 16 == id.inode << 16
        && found
            .file_system
            .is_some_and(|kind| stacked.contains(&kind))
}
