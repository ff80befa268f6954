//! `.gopclntab`, the table that Go's runtime makes its own stack traces from. Stripping leaves it.
//!
//! The layout is that of Go 1.18 and later: see `runtime/symtab.go`.

use std::{borrow::Cow, cell::OnceCell, ops::Range, sync::Arc};

use gimli::Reader as _;

use super::{ARM64, Elf, Section, go_module};

const GO_1_18: u32 = 0xffff_fff0;
const GO_1_20: u32 = 0xffff_fff1;

// Offsets in a function's record.
const NAME: usize = 4;
const FRAME_SIZES: usize = 16;
const FILES: usize = 20;
const LINES: usize = 24;
const TABLE_COUNT: usize = 28;
const FIRST_FILE: usize = 32;

const INLINE_INDEX_TABLE: usize = 2;
const INLINE_TREE_DATA: usize = 3;
const MAX_INLINE_DEPTH: usize = 128;
const MAX_TABLE_STEPS: usize = 1 << 18;

pub struct GoTable {
    elf: Arc<Elf>,
    table: Section,
    since_1_20: bool,
    function_count: usize,
    text: u64,
    // Offsets of the table's parts.
    names: usize,
    file_lists: usize,
    file_names: usize,
    values: usize,
    functions: usize,
    /// Where functions' data begins, inline trees among it.
    data: OnceCell<Option<Section>>,
}

#[derive(Clone, Copy)]
pub struct GoFunction<'a> {
    go: &'a GoTable,
    record: usize,
    entry: u64,
}

pub struct GoFrame<'a> {
    pub name: Cow<'a, str>,
    /// The instruction that the frame's line is that of.
    pub address: u64,
}

impl GoTable {
    pub fn of(elf: &Arc<Elf>) -> Option<Self> {
        let table = elf.loaded_from(elf.go_module_pointer(go_module::TABLE)?)?;
        let table = Section::new(elf, &table)?;
        let magic = table.reader().read_u32().ok()?;
        (elf.is_64 && matches!(magic, GO_1_18 | GO_1_20)).then_some(())?;
        let word = |index: usize| table.at(index * 8)?.read_u64().ok();
        let offset = |index| Some(word(index)? as usize).filter(|&offset| offset < table.len());
        Some(Self {
            elf: Arc::clone(elf),
            since_1_20: magic == GO_1_20,
            function_count: offset(1)?,
            text: elf.go_module_pointer(go_module::TEXT)?,
            names: offset(4)?,
            file_lists: offset(5)?,
            file_names: offset(6)?,
            values: offset(7)?,
            functions: offset(8)?,
            data: OnceCell::new(),
            table,
        })
    }

    pub fn release(&mut self) {
        self.table.release();
        self.data
            .get_mut()
            .into_iter()
            .flatten()
            .for_each(Section::release);
    }

    pub fn bytes_held(&self) -> usize {
        self.table.bytes_held()
    }

    pub fn function(&self, address: u64) -> Option<GoFunction<'_>> {
        let wanted = address.checked_sub(self.text)?;
        let start = |index: usize| {
            self.word(self.functions + index * 8)
                .map(|start| start as u64)
        };
        // One more entry than there are functions gives the end of the last.
        let (mut low, mut high) = (0, self.function_count);
        (start(low)?..start(high)?)
            .contains(&wanted)
            .then_some(())?;
        while high - low > 1 {
            let middle = low.midpoint(high);
            *(if start(middle)? <= wanted {
                &mut low
            } else {
                &mut high
            }) = middle;
        }
        Some(GoFunction {
            go: self,
            record: self.functions + self.word(self.functions + low * 8 + 4)?,
            entry: self.text + start(low)?,
        })
    }

    /// Every function's name and addresses, in order.
    pub fn functions(&self) -> impl Iterator<Item = (Cow<'_, str>, Range<u64>)> {
        let start = |index: usize| {
            self.text
                .checked_add(self.word(self.functions + index * 8)? as u64)
        };
        (0..self.function_count).map_while(move |index| {
            let range = start(index)?..start(index + 1)?;
            Some((
                self.function(range.start)
                    .and_then(GoFunction::name)
                    .unwrap_or_default(),
                range,
            ))
        })
    }

    fn word(&self, offset: usize) -> Option<usize> {
        Some(self.table.at(offset)?.read_u32().ok()? as usize)
    }

    fn data(&self) -> Option<&Section> {
        let find = || {
            let address = self
                .elf
                .go_module_pointer(if self.since_1_20 { 40 } else { 38 })?;
            Section::new(&self.elf, &self.elf.loaded_from(address)?)
        };
        self.data.get_or_init(find).as_ref()
    }
}

impl<'a> GoFunction<'a> {
    pub fn name(self) -> Option<Cow<'a, str>> {
        self.go.table.string_at(self.go.names + self.field(NAME)?)
    }

    /// Whether a stack has nothing above this function.
    pub fn is_outermost(self) -> bool {
        // These two leave a goroutine for good, and stand at the bottom of the thread's stack.
        let switches = |name: Cow<str>| matches!(&*name, "runtime.mcall" | "runtime.morestack");
        self.has_flag(1) || self.name().is_some_and(switches)
    }

    /// How far the stack pointer is from where it was at the function's entry.
    pub fn frame_size(self, address: u64) -> Option<u32> {
        let sets_stack_pointer = self.has_flag(2);
        let size = self.value(self.field(FRAME_SIZES)?, address)?;
        size.try_into().ok().filter(|_| !sets_stack_pointer)
    }

    pub fn line(self, address: u64) -> Option<(Cow<'a, str>, u32)> {
        let file = self.field(FIRST_FILE)? + self.value(self.field(FILES)?, address)?;
        let name = self.go.word(self.go.file_lists + file * 4)?;
        let line = self.value(self.field(LINES)?, address)?;
        Some((
            self.go.table.string_at(self.go.file_names + name)?,
            line as u32,
        ))
    }

    /// The function and those inlined into it at `address`, outermost first.
    pub fn frames(self, mut address: u64) -> Option<Vec<GoFrame<'a>>> {
        let mut frames = Vec::new();
        while frames.len() < MAX_INLINE_DEPTH
            && let Some((name, call)) = self.inlined_at(address)
        {
            frames.push(GoFrame { name, address });
            address = call;
        }
        let name = self.name()?;
        frames.push(GoFrame { name, address });
        frames.reverse();
        Some(frames)
    }

    /// The innermost inlined function, and an instruction that stands for the call of it.
    fn inlined_at(self, address: u64) -> Option<(Cow<'a, str>, u64)> {
        let (tables, table_count) = (self.fixed_len(), self.field(TABLE_COUNT)?);
        let data_count = self.field(tables - 4)? >> 24;
        (table_count > INLINE_INDEX_TABLE && data_count > INLINE_TREE_DATA).then_some(())?;
        let index = self.value(self.field(tables + INLINE_INDEX_TABLE * 4)?, address)?;
        let tree = self.field(tables + (table_count + INLINE_TREE_DATA) * 4)?;
        let (node_len, name_field) = if self.go.since_1_20 {
            (16, 4)
        } else {
            (20, 12)
        };
        let mut node = self.go.data()?.at(tree + index * node_len + name_field)?;
        let (name, call) = (node.read_u32().ok()?, node.read_u32().ok()?);
        let name = self.go.table.string_at(self.go.names + name as usize)?;
        Some((name, self.entry.checked_add(call.into())?))
    }

    fn fixed_len(self) -> usize {
        if self.go.since_1_20 { 44 } else { 40 }
    }

    fn has_flag(self, flag: usize) -> bool {
        (self.field(self.fixed_len() - 4)).is_some_and(|word| word >> 8 & flag != 0)
    }

    fn field(self, offset: usize) -> Option<usize> {
        self.go.word(self.record + offset)
    }

    /// Looks `address` up in a list of changes to a value. A negative value is none.
    fn value(self, list: usize, address: u64) -> Option<usize> {
        let mut list = (list != 0).then(|| self.go.table.at(self.go.values + list))??;
        let (mut value, mut end) = (-1_i32, self.entry);
        for _ in 0..MAX_TABLE_STEPS {
            let zigzag = list.read_uleb128_u32().ok()?;
            if zigzag == 0 && end != self.entry {
                break;
            }
            value = value.wrapping_add((zigzag >> 1) as i32 ^ -((zigzag & 1) as i32));
            let len = u64::from(list.read_uleb128_u32().ok()?) * if ARM64 { 4 } else { 1 };
            end = end.checked_add(len)?;
            if address < end {
                return value.try_into().ok();
            }
        }
        None
    }
}
