//! Finds the entries of the functions, inlined or not, that cover some addresses.

use std::time::Instant;

use gimli::{DW_TAG_inlined_subroutine, DW_TAG_subprogram, UnitOffset};

use super::unit::{Unit, Value, find, within};

const MAX_INLINE_DEPTH: usize = 128;

#[derive(Clone, Copy)]
pub struct Covering {
    pub entry: UnitOffset,
    /// For an inlined function, the number of the file that calls it, and the line.
    pub call: Option<(u64, u32)>,
}

/// For each of the sorted `addresses`, outermost first.
pub fn covering(unit: &Unit, addresses: &[u64], deadline: Instant) -> Vec<Vec<Covering>> {
    let mut found = vec![Vec::new(); addresses.len()];
    // What was found before an error stands.
    let _ = search(unit, addresses, deadline, &mut found);
    found
}

fn search(
    unit: &Unit,
    addresses: &[u64],
    deadline: Instant,
    found: &mut [Vec<Covering>],
) -> gimli::Result<()> {
    let is_flat = unit.is_flat();
    let mut missing = addresses.len();
    let mut attributes = Vec::new();
    let mut entries = unit.unit.entries_raw(None)?;
    while !entries.is_empty() {
        let entry = entries.next_offset();
        let Some(abbreviation) = entries.read_abbreviation()? else {
            continue;
        };
        let (tag, specifications) = (abbreviation.tag(), abbreviation.attributes());
        let has = |name| {
            specifications
                .iter()
                .any(|specification| specification.name() == name)
        };
        let has_code = [DW_TAG_subprogram, DW_TAG_inlined_subroutine].contains(&tag)
            && (has(gimli::DW_AT_low_pc) || has(gimli::DW_AT_ranges));
        let can_pass_children = abbreviation.has_children()
            && (tag == DW_TAG_inlined_subroutine || is_flat && tag != gimli::DW_TAG_lexical_block)
            && has(gimli::DW_AT_sibling);
        if !has_code && !can_pass_children {
            entries.skip_attributes(specifications)?;
            continue;
        }
        if is_flat && missing == 0 && tag == DW_TAG_subprogram
            || has_code && Instant::now() > deadline
        {
            break;
        }
        entries.read_attributes(specifications, &mut attributes)?;

        let mut covers_any = false;
        if has_code {
            unit.code_of(&attributes, |code| {
                for chain in &mut found[within(addresses, code)] {
                    covers_any = true;
                    // Identical functions share their code. The last stands for all.
                    if tag == DW_TAG_subprogram {
                        missing -= usize::from(chain.is_empty());
                        *chain = vec![Covering { entry, call: None }];
                    } else if chain.last().is_some_and(|last| last.entry != entry)
                        && chain.len() < MAX_INLINE_DEPTH
                    {
                        let number = |name| match find(&attributes, name)? {
                            Value::FileIndex(index) => Some(index),
                            other => other.udata_value(),
                        };
                        let call =
                            number(gimli::DW_AT_call_file).zip(number(gimli::DW_AT_call_line));
                        chain.push(Covering {
                            entry,
                            call: call.map(|(file, line)| (file, line as u32)),
                        });
                    }
                }
            });
        }
        if can_pass_children
            && !covers_any
            && let Some(Value::UnitRef(sibling)) = find(&attributes, gimli::DW_AT_sibling)
            && sibling > entry
        {
            entries = unit.unit.entries_raw(Some(sibling))?;
        }
    }
    Ok(())
}
