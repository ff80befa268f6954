//! Follows a function's entry to the one that has its name, which may be in another unit or file.

use std::{rc::Rc, sync::Arc};

use foldhash::HashMap;
use gimli::{DW_AT_abstract_origin, DW_AT_specification, UnitOffset};

use super::{
    sections::Sections,
    unit::{Unit, Value},
};
use crate::{elf::Reader, symbolize::demangle::demangle};

const MAX_REFERENCES: usize = 8;
const MAX_OPEN_UNITS: usize = 32;

/// The debug file, or the one that it shares with others.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub sections: &'a Sections,
    pub dwarf: &'a gimli::Dwarf<Reader<'a>>,
}

/// A source's index, and an offset in its `.debug_info`.
type Position = (usize, usize);

pub struct Names<'a> {
    sources: [Option<Source<'a>>; 2],
    units: HashMap<Position, Option<Rc<Unit<'a>>>>,
    known: HashMap<Position, Option<Arc<str>>>,
}

impl<'a> Names<'a> {
    pub fn new(main: Source<'a>, shared: Option<Source<'a>>) -> Self {
        Self {
            sources: [Some(main), shared],
            units: HashMap::default(),
            known: HashMap::default(),
        }
    }

    pub fn of(&mut self, unit: &Unit<'a>, entry: UnitOffset) -> Option<Arc<str>> {
        self.follow(0, unit, entry, MAX_REFERENCES)
    }

    fn follow(
        &mut self,
        source: usize,
        unit: &Unit<'a>,
        entry: UnitOffset,
        steps: usize,
    ) -> Option<Arc<str>> {
        let position = (source, entry.to_debug_info_offset(&unit.unit.header)?.0);
        if let Some(name) = self.known.get(&position) {
            return name.clone();
        }
        let name = self.read(source, unit, entry, steps.checked_sub(1)?);
        self.known.entry(position).or_insert(name).clone()
    }

    fn read(
        &mut self,
        source: usize,
        unit: &Unit<'a>,
        entry: UnitOffset,
        steps: usize,
    ) -> Option<Arc<str>> {
        let entry = unit.unit.entry(entry).ok()?;
        let text = |name| unit.string(entry.attr_value(name)?)?.text().ok();
        // In C a linkage name is an internal alias, not the name with its path.
        let mangled =
            text(gimli::DW_AT_linkage_name).or_else(|| text(gimli::DW_AT_MIPS_linkage_name));
        if let Some(mangled) =
            mangled.filter(|name| name.starts_with("_Z") || name.starts_with("_R"))
        {
            return Some(demangle(&mangled));
        }
        let origin = entry
            .attr_value(DW_AT_abstract_origin)
            .or_else(|| entry.attr_value(DW_AT_specification));
        let inherited = match origin {
            Some(Value::UnitRef(entry)) => self.follow(source, unit, entry, steps),
            Some(Value::DebugInfoRef(offset)) => self.elsewhere(source, offset, steps),
            Some(Value::DebugInfoRefSup(offset)) => self.elsewhere(1, offset, steps),
            _ => None,
        };
        inherited.or_else(|| {
            Some(crate::symbolize::demangle::bounded(&text(
                gimli::DW_AT_name,
            )?))
        })
    }

    fn elsewhere(
        &mut self,
        source: usize,
        offset: gimli::DebugInfoOffset,
        steps: usize,
    ) -> Option<Arc<str>> {
        if let Some(name) = self.known.get(&(source, offset.0)) {
            return name.clone();
        }
        let Source { sections, dwarf } = self.sources[source]?;
        let start = sections.unit_holding(offset.0)?;
        if self.units.len() >= MAX_OPEN_UNITS {
            self.units.clear();
        }
        let open = || Unit::open(sections, dwarf, start).map(Rc::new);
        let unit = self
            .units
            .entry((source, start))
            .or_insert_with(open)
            .clone()?;
        self.follow(
            source,
            &unit,
            offset.to_unit_offset(&unit.unit.header)?,
            steps,
        )
    }
}
