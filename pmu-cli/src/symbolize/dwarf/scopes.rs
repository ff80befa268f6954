//! Finds the entries of the functions, inlined or not, that cover some addresses.

use gimli::{Attribute, DW_TAG_inlined_subroutine, DW_TAG_subprogram, DwTag, UnitOffset};

use super::{
    budget::Deadline,
    unit::{Unit, Value, find, within},
};
use crate::elf::Reader;

const MAX_INLINE_DEPTH: usize = 128;
/// Entries that have no code of their own, but often hold some that do.
const CONTAINERS: [DwTag; 4] = [
    gimli::DW_TAG_compile_unit,
    gimli::DW_TAG_namespace,
    gimli::DW_TAG_module,
    gimli::DW_TAG_lexical_block,
];

#[derive(Clone, Copy)]
pub struct Covering {
    pub entry: UnitOffset,
    /// For an inlined function, the number of the file that calls it, and the line.
    pub call: Option<(u64, u32)>,
}

/// For each of the sorted `addresses`, outermost first.
pub fn covering(unit: &Unit, addresses: &[u64], deadline: &Deadline) -> Vec<Vec<Covering>> {
    let search = |is_thorough| {
        let found = vec![Vec::new(); addresses.len()];
        let mut search = Search {
            unit,
            addresses,
            deadline,
            found,
            missing: addresses.len(),
            has_skipped: false,
        };
        // What was found before an error stands.
        let _ = search.run(is_thorough);
        search
    };
    // Passing over types and other functions is many times faster, but GCC puts lambdas there.
    let quick = search(false);
    if quick.missing > 0 && quick.has_skipped {
        search(true)
    } else {
        quick
    }
    .found
}

struct Search<'s, 'a> {
    unit: &'s Unit<'a>,
    addresses: &'s [u64],
    deadline: &'s Deadline,
    found: Vec<Vec<Covering>>,
    missing: usize,
    has_skipped: bool,
}

impl<'a> Search<'_, 'a> {
    fn run(&mut self, is_thorough: bool) -> gimli::Result<()> {
        let mut attributes = Vec::new();
        let mut entries = self.unit.unit.entries_raw(None)?;
        // That of the next entry, and of the outermost function around it that covers an address.
        let (mut depth, mut function_depth) = (0_isize, None);
        while !entries.is_empty() {
            function_depth = function_depth.filter(|&function| depth > function);
            if self.missing == 0 && function_depth.is_none() {
                break;
            }
            let entry = entries.next_offset();
            let Some(abbreviation) = entries.read_abbreviation()? else {
                depth -= 1;
                continue;
            };
            let (tag, specifications) = (abbreviation.tag(), abbreviation.attributes());
            let has = |name| {
                specifications
                    .iter()
                    .any(|attribute| attribute.name() == name)
            };
            let has_code = [DW_TAG_subprogram, DW_TAG_inlined_subroutine].contains(&tag)
                && (has(gimli::DW_AT_low_pc) || has(gimli::DW_AT_ranges));
            let may_pass = abbreviation.has_children()
                && (tag == DW_TAG_inlined_subroutine || !is_thorough && !CONTAINERS.contains(&tag))
                && has(gimli::DW_AT_sibling);
            if has_code || may_pass {
                entries.read_attributes(specifications, &mut attributes)?;
            } else {
                entries.skip_attributes(specifications)?;
            }
            if has_code && self.deadline.has_passed_lately() {
                break;
            } else if has_code && self.visit(entry, tag, &attributes) {
                function_depth.get_or_insert(depth);
            } else if may_pass
                && let Some(Value::UnitRef(sibling)) = find(&attributes, gimli::DW_AT_sibling)
                && sibling > entry
            {
                entries = self.unit.unit.entries_raw(Some(sibling))?;
                self.has_skipped = true;
                continue;
            }
            depth += isize::from(abbreviation.has_children());
        }
        Ok(())
    }

    /// Whether the function covers any of the addresses.
    fn visit(
        &mut self,
        entry: UnitOffset,
        tag: DwTag,
        attributes: &[Attribute<Reader<'a>>],
    ) -> bool {
        let mut covers_any = false;
        self.unit.code_of(attributes, |code| {
            if self.deadline.has_passed_lately() {
                return;
            }
            for chain in &mut self.found[within(self.addresses, code)] {
                covers_any = true;
                if tag == DW_TAG_subprogram {
                    // Identical functions can share their code. Any of them stands for all.
                    self.missing -= usize::from(chain.is_empty());
                    *chain = vec![Covering { entry, call: None }];
                } else if chain.len() < MAX_INLINE_DEPTH
                    && chain.last().is_some_and(|last| last.entry != entry)
                {
                    chain.push(Covering {
                        entry,
                        call: call_site(attributes),
                    });
                }
            }
        });
        covers_any
    }
}

fn call_site(attributes: &[Attribute<Reader>]) -> Option<(u64, u32)> {
    let number = |name| match find(attributes, name)? {
        Value::FileIndex(index) => Some(index),
        other => other.udata_value(),
    };
    Some((
        number(gimli::DW_AT_call_file)?,
        number(gimli::DW_AT_call_line)? as u32,
    ))
}
