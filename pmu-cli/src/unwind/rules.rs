//! What a file says about leaving the frame of each of its instructions.

use std::sync::Arc;

use foldhash::HashMap;
use gimli::UnwindContext;

use super::{Binary, epilogue::Epilogue, tables::Tables};
use crate::elf::{Call, Row, UnwindTable};

const MAX_RULES: usize = 28_000;
const MAX_FILES: usize = 32;

#[derive(Clone, Debug)]
pub enum Rule {
    /// The thread began here.
    Entry,
    Table(Arc<Row>),
    /// It has no table, but its code shows how it returns.
    Code(Arc<Epilogue>),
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
    thread_starts: HashMap<(u64, u64), bool>,
    files: HashMap<u64, Option<Tables>>,
    context: Box<UnwindContext<usize>>,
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
            self.thread_starts.clear();
        }
        let tables = tables(&mut self.files, binary);
        let site = tables.and_then(|tables| tables.site(offset, is_return, &mut self.context));
        let site = site.unwrap_or(Site::UNKNOWN);
        // Samples land all over a function, and the file's tables remember a row for its whole range.
        if is_return || !matches!(site.rule, Rule::Table(_)) {
            self.sites.insert(key, site.clone());
        }
        site
    }

    /// The table with a row for `offset`, and the address that it knows the offset by.
    pub fn table(&mut self, binary: &Binary, offset: u64) -> Option<(&UnwindTable, u64)> {
        tables(&mut self.files, binary)?.table(offset)
    }

    /// Whether this is where the C library calls `main` or a thread's function.
    ///
    /// It has no symbol there. But of its functions that call back, only those two never return.
    pub fn starts_threads(&mut self, binary: &Binary, offset: u64) -> bool {
        let mut find = || {
            binary.is_libc().then_some(())?;
            let (table, address) = tables(&mut self.files, binary)?.table(offset)?;
            table.never_returns(address, &mut self.context)
        };
        let known = self.thread_starts.entry((binary.id, offset));
        *known.or_insert_with(|| find() == Some(true))
    }

    pub fn retire(&mut self) {
        self.files.retain(|_, tables| {
            tables
                .as_mut()
                .is_some_and(|tables| std::mem::take(&mut tables.was_used))
        });
    }
}

fn tables<'a>(
    files: &'a mut HashMap<u64, Option<Tables>>,
    binary: &Binary,
) -> Option<&'a mut Tables> {
    if files.len() >= MAX_FILES && !files.contains_key(&binary.id) {
        files.clear();
    }
    let tables = files
        .entry(binary.id)
        .or_insert_with(|| Tables::of(binary))
        .as_mut()?;
    tables.was_used = true;
    tables.trim();
    Some(tables)
}
