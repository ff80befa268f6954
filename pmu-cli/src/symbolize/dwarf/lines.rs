//! A unit's line table.

use std::{path::PathBuf, sync::Arc};

use foldhash::HashMap;
use gimli::{IncompleteLineProgram, Reader as _, SectionId};

use super::{
    budget::Deadline,
    sections::Sections,
    unit::{Unit, within},
};
use crate::{elf::Reader, symbolize::demangle::bounded};

/// A parsed list of files takes many times its size.
const MAX_HEADER_BYTES: usize = 256 << 10;
const MAX_FILES: usize = 1 << 16;

pub struct Lines<'u, 'a> {
    unit: &'u Unit<'a>,
    program: IncompleteLineProgram<Reader<'a>>,
    paths: HashMap<u64, Option<Arc<str>>>,
}

impl<'u, 'a> Lines<'u, 'a> {
    pub fn of(sections: &Sections, unit: &'u Unit<'a>) -> Option<Self> {
        let offset = unit.line_table()?;
        let mut header = sections.get(SectionId::DebugLine).at(offset.0)?;
        let (_, format) = header.read_initial_length().ok()?;
        if header.read_u16().ok()? >= 5 {
            header.skip(2).ok()?;
        }
        (header.read_length(format).ok()? <= MAX_HEADER_BYTES).then_some(())?;
        let text = |name| unit.string(unit.attribute(name)?);
        let (folder, name) = (text(gimli::DW_AT_comp_dir), text(gimli::DW_AT_name));
        let program = unit
            .dwarf
            .debug_line
            .program(offset, unit.unit.address_size(), folder, name);
        Some(Self {
            unit,
            program: program.ok()?,
            paths: HashMap::default(),
        })
    }

    /// The file's number and the line of each of the sorted `addresses`.
    pub fn find(&self, addresses: &[u64], deadline: &Deadline) -> Vec<Option<(u64, u32)>> {
        let (mut found, mut missing) = (vec![None; addresses.len()], addresses.len());
        let mut rows = self.program.clone().rows();
        let (mut previous, mut is_discarded) = (None, false);
        while missing > 0
            && !deadline.has_passed_lately()
            && let Ok(Some((header, row))) = rows.next_row()
            && header.file_names().len() < MAX_FILES
        {
            match previous {
                // The linker leaves discarded functions at address 0.
                None => is_discarded = row.address() == 0,
                Some((start, line)) if !is_discarded && start < row.address() => {
                    for slot in &mut found[within(addresses, start..row.address())] {
                        missing -= usize::from(slot.replace(line).is_none());
                    }
                }
                Some(_) => {}
            }
            let line = (
                row.file_index(),
                row.line().map_or(0, |line| line.get() as u32),
            );
            previous = (!row.end_sequence()).then_some((row.address(), line));
        }
        found
    }

    pub fn resolve(&mut self, (file, line): (u64, u32)) -> Option<(Arc<str>, u32)> {
        let (unit, header) = (self.unit, self.program.header());
        let path = self.paths.entry(file).or_insert_with(|| {
            let file = header.file(file)?;
            let text = |value| unit.string(value)?.text().ok();
            // Folder 0 is the compiler's, and the others are relative to it.
            let base = header.directory(0).and_then(text);
            let base = base.filter(|base| base.starts_with('/') || file.directory_index() == 0);
            let folder = file
                .directory(header)
                .filter(|_| file.directory_index() != 0)
                .and_then(text);
            let parts = [base, folder, Some(text(file.path_name())?)];
            let path: PathBuf = parts.iter().flatten().map(|part| &**part).collect();
            Some(bounded(
                &path.components().collect::<PathBuf>().to_string_lossy(),
            ))
        });
        Some((path.clone()?, line))
    }
}
