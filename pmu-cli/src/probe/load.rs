//! Reads an ELF file into memory, less its DWARF, which is most of a large one and of no use here.

use std::{
    fs::{self, File},
    io::{self, Read},
    os::unix::fs::FileExt,
    path::Path,
};

use anyhow::Result;

use crate::{bad_input, elf::Elf};

const MAX_BYTES: u64 = 16 << 30;

/// Of a file that is no ELF file, only the beginning, which tells what it is.
pub fn contents(path: &Path) -> Result<Vec<u8>> {
    let read = || {
        if !fs::metadata(path)?.is_file() {
            return Err(io::Error::other("it is not a file"));
        }
        if let Some(elf) = Elf::parse(File::open(path)?) {
            return without_dwarf(&elf);
        }
        let mut beginning = Vec::new();
        File::open(path)?.take(2).read_to_end(&mut beginning)?;
        Ok(beginning)
    };
    read().map_err(|error| bad_input!("cannot read {}: {error}", path.display()))
}

/// What is left out is zeroes, in pages that are never touched.
pub fn without_dwarf(elf: &Elf) -> io::Result<Vec<u8>> {
    let size = elf.file.metadata()?.len();
    if size > MAX_BYTES {
        return Err(io::Error::other("it is over 16 GiB"));
    }
    let dwarf = (elf.sections.iter())
        .filter(|section| section.has_contents && section.name.starts_with(".debug_"));
    let mut gaps: Vec<_> = dwarf
        .map(|section| (section.offset.min(size), section.size))
        .collect();
    gaps.sort_unstable();
    let (mut data, mut next) = (vec![0; size as usize], 0);
    for (start, length) in gaps.into_iter().chain([(size, 0)]) {
        if next < start {
            elf.file
                .read_exact_at(&mut data[next as usize..start as usize], next)?;
        }
        next = next.max(start.saturating_add(length));
    }
    Ok(data)
}
