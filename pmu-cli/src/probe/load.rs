//! Reads an ELF file into memory, less its DWARF, which is most of a large one and of no use here.

use std::{io, os::unix::fs::FileExt};

use memmap2::MmapMut;

use crate::elf::Elf;

const MAX_FILE_BYTES: u64 = 16 << 30;
/// Several times a web browser.
const MAX_BYTES_READ: u64 = 1 << 30;

/// What is left out is zeroes, in pages that are never touched.
pub fn without_dwarf(elf: &Elf) -> io::Result<MmapMut> {
    let size = elf.file.metadata()?.len();
    let dwarf = (elf.sections.iter())
        .filter(|section| section.has_contents && section.name.starts_with(".debug_"));
    let mut gaps = Vec::from_iter(dwarf.map(|section| (section.offset.min(size), section.size)));
    gaps.sort_unstable();
    let (mut parts, mut next) = (Vec::new(), 0);
    for (start, length) in gaps.into_iter().chain([(size, 0)]) {
        parts.extend((next < start).then_some(next..start));
        next = next.max(start.saturating_add(length));
    }
    let wanted: u64 = parts.iter().map(|part| part.end - part.start).sum();
    if size > MAX_FILE_BYTES || wanted > MAX_BYTES_READ {
        return Err(io::Error::other(
            "it is over 1 GiB without its DWARF, or over 16 GiB with it",
        ));
    }
    let mut data = MmapMut::map_anon(size as usize)?;
    for part in parts {
        let room = &mut data[part.start as usize..part.end as usize];
        elf.file.read_exact_at(room, part.start)?;
    }
    Ok(data)
}
