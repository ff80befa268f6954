//! A process's executable mappings.

use std::{
    collections::BTreeMap,
    ffi::OsStr,
    fs::File,
    io::{BufRead, BufReader},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use super::Binary;

/// A file as the kernel's records name it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FileId {
    pub device_major: u32,
    pub device_minor: u32,
    pub inode: u64,
}

#[derive(Clone, Debug)]
pub struct Mapping {
    pub start: u64,
    pub end: u64,
    pub file_offset: u64,
    /// `None` for anonymous memory.
    pub file: Option<Arc<MappedFile>>,
}

#[derive(Debug)]
pub struct MappedFile {
    pub id: FileId,
    pub path: PathBuf,
    /// Set at the first sample in the mapping. `None` there is memory that only looks like a file.
    pub binary: OnceLock<Option<Arc<Binary>>>,
}

impl Mapping {
    pub fn new(start: u64, end: u64, file_offset: u64, id: FileId, path: &[u8]) -> Self {
        let path = path.strip_suffix(b" (deleted)").unwrap_or(path);
        let file = (id.inode != 0 || path == b"[vdso]").then(|| MappedFile {
            id,
            path: OsStr::from_bytes(path).into(),
            binary: OnceLock::new(),
        });
        Self {
            start,
            end,
            file_offset,
            file: file.map(Arc::new),
        }
    }

    /// A line of `/proc/PID/maps`, if it is executable.
    fn parse(line: &[u8]) -> Option<Self> {
        let mut fields = line.splitn(6, |&byte| byte == b' ');
        let mut field = || str::from_utf8(fields.next()?).ok();
        let hex = |text| u64::from_str_radix(text, 16).ok();
        let (start, end) = field()?.split_once('-')?;
        field()?.contains('x').then_some(())?;
        let file_offset = hex(field()?)?;
        let (major, minor) = field()?.split_once(':')?;
        let id = FileId {
            device_major: hex(major)? as u32,
            device_minor: hex(minor)? as u32,
            inode: field()?.parse().ok()?,
        };
        let path = fields.next().unwrap_or_default().trim_ascii_start();
        Some(Self::new(hex(start)?, hex(end)?, file_offset, id, path))
    }

    fn part(&self, start: u64, end: u64) -> Self {
        Self {
            start,
            end,
            file_offset: self.file_offset.wrapping_add(start - self.start),
            file: self.file.clone(),
        }
    }
}

/// The kernel reports no unmapping, so a mapping stays until another takes its addresses.
#[derive(Clone, Debug, Default)]
pub struct AddressSpace(BTreeMap<u64, Mapping>);

/// Twice the kernel's default limit, which holds for mappings that are still there.
const MAX_MAPPINGS: usize = 1 << 17;

impl AddressSpace {
    /// Empty when the task is gone.
    pub fn read(task: &str) -> Self {
        let Ok(maps) = File::open(Path::new("/proc").join(task).join("maps")) else {
            return Self::default();
        };
        let lines = BufReader::new(maps).split(b'\n').map_while(Result::ok);
        let mappings = lines.filter_map(|line| Mapping::parse(&line));
        Self(mappings.map(|mapping| (mapping.start, mapping)).collect())
    }

    /// Without the mappings at fixed addresses, which another program would have there too.
    pub fn randomized(self: &Arc<Self>) -> Arc<Self> {
        const LOWEST: u64 = 1 << 32;
        let mut space = Arc::clone(self);
        if self.0.range(..LOWEST).next().is_some() {
            Arc::make_mut(&mut space)
                .0
                .retain(|&start, _| start >= LOWEST);
        }
        space
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.0.len() >= MAX_MAPPINGS
    }

    pub fn iter(&self) -> impl Iterator<Item = &Mapping> {
        self.0.values()
    }

    pub fn find(&self, address: u64) -> Option<&Mapping> {
        let (_, mapping) = self.0.range(..=address).next_back()?;
        (address < mapping.end).then_some(mapping)
    }

    pub fn insert(&mut self, new: Mapping) {
        if new.start >= new.end {
            return;
        }
        while let Some((&start, old)) = self.0.range(..new.end).next_back()
            && old.end > new.start
        {
            let before = (old.start < new.start).then(|| old.part(old.start, new.start));
            let after = (old.end > new.end).then(|| old.part(new.end, old.end));
            self.0.remove(&start);
            let parts = before.into_iter().chain(after);
            self.0.extend(parts.map(|part| (part.start, part)));
        }
        self.0.insert(new.start, new);
    }

    /// Takes from `other` what covers addresses that are unknown here.
    pub fn fill_from(&mut self, other: &Self) {
        let known = std::mem::replace(self, other.clone());
        known
            .0
            .into_values()
            .for_each(|mapping| self.insert(mapping));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_keeps_its_spaces_and_bytes() {
        let line = b"1000-3000 r-xp 00002000 fe:01 77      /a b/\xff (deleted)";
        let mapping = Mapping::parse(line).unwrap();
        assert_eq!(
            (mapping.start, mapping.end, mapping.file_offset),
            (0x1000, 0x3000, 0x2000)
        );
        let file = mapping.file.unwrap();
        assert_eq!(file.path.as_os_str().as_bytes(), b"/a b/\xff");
        assert_eq!((file.id.device_major, file.id.inode), (0xfe, 77));
        assert!(Mapping::parse(b"1000-3000 rw-p 00000000 00:00 0 ").is_none());
        assert!(
            Mapping::parse(b"1000-3000 rwxp 00000000 00:00 0 ")
                .unwrap()
                .file
                .is_none()
        );
    }

    #[test]
    fn a_damaged_line_is_found_where_it_says_or_not_at_all() {
        let mut space = AddressSpace::default();
        let sound = b"7f0000001000-7f0000003000 r-xp 00002000 fe:01 77   /a (deleted)";
        for line in crate::elf::damage::copies(sound, 2000, false) {
            if let Some(mapping) = Mapping::parse(&line).filter(|it| it.start < it.end) {
                space.insert(mapping.clone());
                assert_eq!(space.find(mapping.end - 1).unwrap().start, mapping.start);
            }
        }
    }

    #[test]
    fn each_address_belongs_to_the_last_mapping_of_it() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut space, mut expected) = (AddressSpace::default(), [None; 64]);
        for _ in 0..2000 {
            let start = random.u64(..64);
            let (end, file_offset) = (random.u64(start..=64), random.u64(..1 << 40));
            space.insert(Mapping {
                start,
                end,
                file_offset,
                file: None,
            });
            for address in start..end {
                expected[address as usize] = Some(file_offset + address - start);
            }
            for (address, offset) in (0..).zip(expected) {
                let found = space.find(address);
                assert_eq!(
                    found.map(|found| found.file_offset + address - found.start),
                    offset
                );
            }
        }
    }
}
