//! What a file says about leaving the frame of each of its instructions.

use std::sync::Arc;

use foldhash::HashMap;
use gimli::{RegisterRule, UnwindContext};

use super::Binary;
use crate::elf::{Call, Elf, GoTable, Row, UnwindTable};

const MAX_RULES: usize = 14_000;
const MAX_FILES: usize = 32;
const MAX_BYTES_HELD_FOR_A_FILE: usize = 1 << 20;
/// The dynamic linker's entry has no table. It is a few instructions and two calls.
const ENTRY_CODE_BYTES: u64 = 64;

#[derive(Clone, Debug)]
pub enum Rule {
    /// The thread began here.
    Entry,
    Table(Row),
    /// The return address is still where the call put it.
    NoFrame,
    /// A signal handler returns here, and the stack holds the interrupted registers.
    Signal,
    Go {
        frame_size: Option<u32>,
    },
    /// Only the frame pointer is left to go by.
    Unknown,
}

#[derive(Clone, Debug)]
pub struct Site {
    pub rule: Rule,
    /// For a return address, the call before it.
    pub call: Option<Call>,
}

impl Site {
    pub const UNKNOWN: Self = Self {
        rule: Rule::Unknown,
        call: Some(Call::Indirect),
    };
}

#[derive(Default)]
pub struct Rules {
    sites: HashMap<(u64, u64, bool), Site>,
    files: HashMap<u64, Option<Tables>>,
    context: Box<UnwindContext<usize>>,
}

struct Tables {
    elf: Arc<Elf>,
    unwind: Vec<UnwindTable>,
    go: Option<GoTable>,
    was_used: bool,
}

impl Rules {
    /// For a return address, `offset` is that of the byte before it.
    pub fn site(&mut self, binary: &Binary, offset: u64, is_return: bool) -> Site {
        let key = (binary.id, offset, is_return);
        if let Some(site) = self.sites.get(&key) {
            return site.clone();
        }
        if self.sites.len() >= MAX_RULES {
            self.sites.clear();
        }
        let tables = tables(&mut self.files, binary);
        let site = tables.and_then(|tables| tables.site(offset, is_return, &mut self.context));
        self.sites
            .entry(key)
            .or_insert(site.unwrap_or(Site::UNKNOWN))
            .clone()
    }

    /// The table with a row for `offset`, and the address that it knows the offset by.
    pub fn table(&mut self, binary: &Binary, offset: u64) -> Option<(&UnwindTable, u64)> {
        tables(&mut self.files, binary)?.table(offset)
    }

    /// Whether this is where the C library calls `main` or a thread's function.
    ///
    /// It has no symbol there. But of its functions that call back, only those two never return.
    pub fn starts_threads(&mut self, binary: &Binary, offset: u64) -> bool {
        let name = binary
            .path
            .file_name()
            .unwrap_or_default()
            .as_encoded_bytes();
        let is_libc = [&b"libc."[..], b"libc-", b"libpthread"]
            .iter()
            .any(|libc| name.starts_with(libc));
        is_libc
            && (tables(&mut self.files, binary).and_then(|tables| tables.table(offset)))
                .and_then(|(table, address)| table.never_returns(address, &mut self.context))
                .unwrap_or(false)
    }

    pub fn retire(&mut self) {
        self.files.retain(|_, tables| {
            tables.as_mut().is_some_and(|tables| {
                tables.release();
                std::mem::take(&mut tables.was_used)
            })
        });
    }
}

fn tables<'a>(files: &'a mut HashMap<u64, Option<Tables>>, binary: &Binary) -> Option<&'a Tables> {
    if files.len() >= MAX_FILES && !files.contains_key(&binary.id) {
        files.clear();
    }
    let tables = files
        .entry(binary.id)
        .or_insert_with(|| Tables::of(binary))
        .as_mut()?;
    tables.was_used = true;
    let unwind: usize = tables.unwind.iter().map(UnwindTable::bytes_held).sum();
    if unwind + tables.go.as_ref().map_or(0, GoTable::bytes_held) > MAX_BYTES_HELD_FOR_A_FILE {
        tables.release();
    }
    Some(tables)
}

impl Tables {
    fn of(binary: &Binary) -> Option<Self> {
        let elf = binary.contents()?.elf;
        (!binary.was_overwritten(&elf)).then(|| Self {
            unwind: UnwindTable::all(&elf),
            go: GoTable::of(&elf),
            elf,
            was_used: true,
        })
    }

    fn release(&mut self) {
        self.unwind.iter_mut().for_each(UnwindTable::release);
        self.go.iter_mut().for_each(GoTable::release);
    }

    fn table(&self, offset: u64) -> Option<(&UnwindTable, u64)> {
        let address = self.elf.address_of(offset)?;
        let table = self
            .unwind
            .iter()
            .find(|table| table.function(address).is_some())?;
        Some((table, address))
    }

    fn site(
        &self,
        offset: u64,
        is_return: bool,
        context: &mut UnwindContext<usize>,
    ) -> Option<Site> {
        let address = self.elf.address_of(offset)?;
        let next = address.checked_add(is_return.into())?;
        let call = is_return.then(|| self.elf.call_before(next)).flatten();
        let rule = if call.is_none() && self.elf.is_signal_return(next) {
            Rule::Signal
        } else {
            self.rule(address, context)
        };
        Some(Site { rule, call })
    }

    fn rule(&self, address: u64, context: &mut UnwindContext<usize>) -> Rule {
        if let Some(function) = self.go.as_ref().and_then(|go| go.function(address)) {
            if function.is_outermost() {
                return Rule::Entry;
            }
            return Rule::Go {
                frame_size: function.frame_size(address),
            };
        }
        match self
            .unwind
            .iter()
            .find_map(|table| table.row(address, context))
        {
            Some(row) if row.return_address == RegisterRule::Undefined => Rule::Entry,
            Some(row) => Rule::Table(row),
            None if address.wrapping_sub(self.elf.entry) < ENTRY_CODE_BYTES => Rule::Entry,
            None if self.elf.plt_stub(address).is_some() => Rule::NoFrame,
            // `_init` and `_fini` have no tables, and their first instructions take page faults.
            None if self
                .elf
                .code_section_at(address)
                .is_some_and(|code| code.address == address) =>
            {
                Rule::NoFrame
            }
            None => Rule::Unknown,
        }
    }
}
