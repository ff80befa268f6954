//! The sections of one file that names and lines come from.

use std::{cell::RefCell, sync::Arc};

use gimli::{DebugInfo, DebugInfoOffset, SectionId};

use crate::elf::{Elf, Reader, Section};

const NEEDED: [SectionId; 10] = [
    SectionId::DebugInfo,
    SectionId::DebugAbbrev,
    SectionId::DebugLine,
    SectionId::DebugAranges,
    SectionId::DebugAddr,
    SectionId::DebugLineStr,
    SectionId::DebugRanges,
    SectionId::DebugRngLists,
    SectionId::DebugStr,
    SectionId::DebugStrOffsets,
];
/// The first few follow the order of the units. The others are read in any order.
const SEQUENTIAL: usize = 4;
const MAX_UNORDERED_BYTES_HELD: usize = 512 << 10;
const MAX_UNITS: usize = 1 << 20;

pub struct Sections {
    needed: [Section; NEEDED.len()],
    empty: Section,
    /// Where each unit ends, as far as that has been needed.
    unit_ends: RefCell<Vec<usize>>,
}

impl Sections {
    pub fn of(elf: &Arc<Elf>) -> Self {
        Self {
            needed: NEEDED.map(|id| Section::named(elf, id.name()).unwrap_or_default()),
            empty: Section::default(),
            unit_ends: RefCell::default(),
        }
    }

    pub fn get(&self, id: SectionId) -> &Section {
        let index = NEEDED.iter().position(|&needed| needed == id);
        index.map_or(&self.empty, |index| &self.needed[index])
    }

    pub fn dwarf(&self) -> gimli::Dwarf<Reader<'_>> {
        let Ok(dwarf) =
            gimli::Dwarf::load(|id| Ok::<_, std::convert::Infallible>(self.get(id).reader()));
        dwarf
    }

    /// Where the unit at `start` ends.
    pub fn unit_end(&self, start: usize) -> Option<usize> {
        let info = DebugInfo::from(self.get(SectionId::DebugInfo).reader());
        Some(
            start
                + info
                    .header_from_offset(DebugInfoOffset(start))
                    .ok()?
                    .length_including_self(),
        )
    }

    /// The start of the unit that holds `offset`.
    pub fn unit_holding(&self, offset: usize) -> Option<usize> {
        let mut ends = self.unit_ends.borrow_mut();
        while let last = ends.last().copied().unwrap_or(0)
            && last <= offset
        {
            (ends.len() < MAX_UNITS).then_some(())?;
            ends.push(self.unit_end(last)?);
        }
        let before = ends.partition_point(|&end| end <= offset);
        Some(before.checked_sub(1).map_or(0, |index| ends[index]))
    }

    pub fn start_over(&mut self) {
        self.needed[..SEQUENTIAL]
            .iter_mut()
            .for_each(Section::start_over);
    }

    /// Frees what the next unit is unlikely to need.
    pub fn release(&mut self) {
        for (index, section) in self.needed.iter_mut().enumerate() {
            if index < SEQUENTIAL
                || !section.is_compressed() && section.bytes_held() > MAX_UNORDERED_BYTES_HELD
            {
                section.release();
            }
        }
    }

    pub fn forget(&mut self) {
        self.needed.iter_mut().for_each(Section::forget);
    }

    pub fn bytes_held(&self) -> usize {
        self.needed.iter().map(Section::bytes_held).sum()
    }
}
