//! Works out the rule for an instruction from whichever of a file's tables covers it.

use std::{collections::BTreeMap, sync::Arc};

use gimli::{RegisterRule, UnwindContext};

use super::{
    Binary, epilogue,
    rules::{Rule, Site},
};
use crate::elf::{ARM64, Call, Elf, GoTable, Row, UnwindTable};

const MAX_BYTES_HELD: usize = 768 << 10;
const MAX_RANGES: usize = 4096;
const MAX_DISTINCT_ROWS: usize = 256;
/// The dynamic linker's entry has no table. It is a few instructions and two calls.
const ENTRY_CODE_BYTES: u64 = 64;

pub struct Tables {
    elf: Arc<Elf>,
    unwind: Vec<UnwindTable>,
    go: Option<GoTable>,
    is_libc: bool,
    /// By start, with its end. Samples land all over a function's body, which has one row.
    ranges: BTreeMap<u64, (u64, Arc<Row>)>,
    distinct_rows: Vec<Arc<Row>>,
    pub was_used: bool,
}

impl Tables {
    pub fn of(binary: &Binary) -> Option<Self> {
        let elf = binary.contents()?.elf;
        (!binary.was_overwritten(&elf)).then(|| Self {
            unwind: UnwindTable::all(&elf),
            go: GoTable::of(&elf),
            is_libc: binary.is_libc(),
            elf,
            ranges: BTreeMap::new(),
            distinct_rows: Vec::new(),
            was_used: true,
        })
    }

    pub fn trim(&mut self) {
        let unwind: usize = self.unwind.iter().map(UnwindTable::bytes_held).sum();
        if unwind + self.go.as_ref().map_or(0, GoTable::bytes_held) > MAX_BYTES_HELD {
            self.unwind.iter_mut().for_each(UnwindTable::release);
            self.go.iter_mut().for_each(GoTable::release);
        }
        if self.ranges.len() > MAX_RANGES {
            self.ranges.clear();
        }
    }

    pub fn table(&self, offset: u64) -> Option<(&UnwindTable, u64)> {
        let address = self.elf.address_of(offset)?;
        let table = self
            .unwind
            .iter()
            .find(|table| table.function(address).is_some())?;
        Some((table, address))
    }

    pub fn site(
        &mut self,
        offset: u64,
        is_return: bool,
        context: &mut UnwindContext<usize>,
    ) -> Option<Site> {
        let address = self.elf.address_of(offset)?;
        let next = address.checked_add(is_return.into())?;
        let call = is_return.then(|| self.elf.call_before(next)).flatten();
        let by_table = self.by_table(address, context);
        // Spares most samples a look at their code.
        let is_ordinary = call.is_some()
            || !is_return && matches!(&by_table, Some(Rule::Table(row)) if !row.has_expression());
        let rule = match by_table {
            _ if !is_ordinary && self.elf.is_signal_return(next) => Rule::Signal,
            _ if is_return && !is_ordinary && self.is_libc && self.elf.is_context_return(next) => {
                Rule::Entry
            }
            Some(rule) => rule,
            None => self.by_code(address, is_return, call),
        };
        Some(Site { rule, call })
    }

    fn by_table(&mut self, address: u64, context: &mut UnwindContext<usize>) -> Option<Rule> {
        if let Some(function) = self.go.as_ref().and_then(|go| go.function(address)) {
            if function.is_outermost() {
                return Some(Rule::Entry);
            }
            let frame_size = function.frame_size(address);
            return Some(Rule::Go { frame_size });
        }
        let row = self.row(address, context)?;
        Some(match row.return_address {
            RegisterRule::Undefined => Rule::Entry,
            _ => Rule::Table(row),
        })
    }

    fn by_code(&self, address: u64, is_return: bool, call: Option<Call>) -> Rule {
        // `_init` and `_fini` have no tables, and their first instructions take page faults.
        let section = self.elf.code_section_at(address);
        let starts_section = section.is_some_and(|code| code.address == address);
        let is_at_entry = address.wrapping_sub(self.elf.entry) < ENTRY_CODE_BYTES;
        if !is_at_entry && (starts_section || self.elf.plt_stub(address).is_some()) {
            return Rule::NoFrame;
        }
        let is_x86_64 = !ARM64 && self.elf.is_64;
        let next = address + u64::from(is_return);
        let epilogue = is_x86_64.then(|| epilogue::find(&self.elf, next, is_return));
        match epilogue {
            Some(Some(epilogue)) => Rule::Code(Arc::new(epilogue)),
            _ if is_at_entry => Rule::Entry,
            // Of its functions that call back, only those that start a thread never return.
            Some(None) if self.is_libc && call == Some(Call::Indirect) => Rule::Entry,
            _ => Rule::Unknown,
        }
    }

    fn row(&mut self, address: u64, context: &mut UnwindContext<usize>) -> Option<Arc<Row>> {
        if let Some((_, (end, row))) = self.ranges.range(..=address).next_back()
            && address < *end
        {
            return Some(Arc::clone(row));
        }
        let (row, addresses) = self
            .unwind
            .iter()
            .find_map(|table| table.row(address, context))?;
        let known = self
            .distinct_rows
            .iter()
            .find(|known| ***known == row)
            .cloned();
        let row = known.unwrap_or_else(|| {
            let row = Arc::new(row);
            if self.distinct_rows.len() < MAX_DISTINCT_ROWS {
                self.distinct_rows.push(Arc::clone(&row));
            }
            row
        });
        self.ranges
            .insert(addresses.start, (addresses.end, Arc::clone(&row)));
        Some(row)
    }
}
