//! One unit, opened without its line table, which gimli would read at once.

use std::{ops::Range, sync::Arc};

use gimli::{
    Attribute, AttributeValue, DebugAbbrev, DebugAbbrevOffset, DebugAddrBase, DebugInfoOffset,
    DebugLineOffset, DebugLocListsBase, DebugRngListsBase, DebugStrOffsetsBase, Reader as _,
    SectionId,
};

use super::sections::Sections;
use crate::elf::Reader;

/// Parsed abbreviations take many times their size.
const MAX_ABBREVIATION_BYTES: usize = 256 << 10;
const MAX_RANGES: usize = 1 << 20;

pub type Value<'a> = AttributeValue<Reader<'a>>;

pub struct Unit<'a> {
    pub dwarf: &'a gimli::Dwarf<Reader<'a>>,
    pub unit: gimli::Unit<Reader<'a>>,
    root: Vec<Attribute<Reader<'a>>>,
}

impl<'a> Unit<'a> {
    pub fn open(
        sections: &'a Sections,
        dwarf: &'a gimli::Dwarf<Reader<'a>>,
        start: usize,
    ) -> Option<Self> {
        let header = dwarf
            .debug_info
            .header_from_offset(DebugInfoOffset(start))
            .ok()?;
        let mut table = sections
            .get(SectionId::DebugAbbrev)
            .at(header.debug_abbrev_offset().0)?;
        table
            .truncate(table.len().min(MAX_ABBREVIATION_BYTES))
            .ok()?;
        let abbreviations = DebugAbbrev::from(table)
            .abbreviations(DebugAbbrevOffset(0))
            .ok()?;
        let root = header
            .entry(&abbreviations, header.root_offset())
            .ok()?
            .attrs()
            .to_vec();
        let (encoding, kind) = (header.encoding(), dwarf.file_type);
        let mut unit = gimli::Unit {
            header,
            abbreviations: Arc::new(abbreviations),
            name: None,
            comp_dir: None,
            low_pc: 0,
            str_offsets_base: DebugStrOffsetsBase::default_for_encoding_and_file(encoding, kind),
            addr_base: DebugAddrBase(0),
            loclists_base: DebugLocListsBase::default_for_encoding_and_file(encoding, kind),
            rnglists_base: DebugRngListsBase::default_for_encoding_and_file(encoding, kind),
            line_program: None,
            dwo_id: None,
        };
        for attribute in &root {
            match attribute.value() {
                Value::DebugStrOffsetsBase(base) => unit.str_offsets_base = base,
                Value::DebugAddrBase(base) => unit.addr_base = base,
                Value::DebugRngListsBase(base) => unit.rnglists_base = base,
                _ => {}
            }
        }
        let mut this = Self { dwarf, unit, root };
        this.unit.low_pc = this
            .address(find(&this.root, gimli::DW_AT_low_pc))
            .unwrap_or(0);
        Some(this)
    }

    pub fn attribute(&self, name: gimli::DwAt) -> Option<Value<'a>> {
        find(&self.root, name)
    }

    pub fn line_table(&self) -> Option<DebugLineOffset> {
        match self.attribute(gimli::DW_AT_stmt_list)? {
            Value::DebugLineRef(offset) => Some(offset),
            _ => None,
        }
    }

    pub fn string(&self, value: Value<'a>) -> Option<Reader<'a>> {
        self.dwarf.attr_string(&self.unit, value).ok()
    }

    pub fn code(&self, visit: impl FnMut(Range<u64>)) {
        self.code_of(&self.root, visit);
    }

    /// Visits the addresses of the entry with these attributes.
    pub fn code_of(
        &self,
        attributes: &[Attribute<Reader<'a>>],
        mut visit: impl FnMut(Range<u64>),
    ) -> Option<()> {
        // The linker leaves discarded functions at address 0.
        let mut visit = |code: Range<u64>| (code.start != 0).then(|| visit(code));
        if let Some(list) = find(attributes, gimli::DW_AT_ranges) {
            let mut ranges = self.dwarf.attr_ranges(&self.unit, list).ok()??;
            for _ in 0..MAX_RANGES {
                let range = ranges.next().ok()??;
                visit(range.begin..range.end);
            }
            return None;
        }
        let start = self.address(find(attributes, gimli::DW_AT_low_pc))?;
        let end = match find(attributes, gimli::DW_AT_high_pc)? {
            Value::Udata(len) => start.checked_add(len)?,
            end => self.address(Some(end))?,
        };
        visit(start..end)
    }

    fn address(&self, value: Option<Value<'a>>) -> Option<u64> {
        self.dwarf.attr_address(&self.unit, value?).ok()?
    }
}

pub fn find<'a>(attributes: &[Attribute<Reader<'a>>], name: gimli::DwAt) -> Option<Value<'a>> {
    attributes
        .iter()
        .find(|attribute| attribute.name() == name)
        .map(Attribute::value)
}

/// The indexes of those of the sorted `addresses` that lie in `code`.
pub fn within(addresses: &[u64], code: Range<u64>) -> Range<usize> {
    let index = |bound| addresses.partition_point(|&address| address < bound);
    index(code.start)..index(code.end)
}
