//! Names PLT stubs, which have no symbols, after the functions that they lead to.

use std::sync::Arc;

use foldhash::HashMap;
use gimli::Reader as _;

use crate::elf::{Elf, Section};

const SYMBOL_BYTES: usize = 24;
/// Those that name a symbol come last, after any number that do not.
const MAX_RELOCATIONS: usize = 1 << 16;

pub enum Target {
    Symbol(String),
    /// The function at this address picks one for the CPU, and has its name.
    Resolver(u64),
}

pub struct Plt {
    elf: Arc<Elf>,
    /// For each slot that the dynamic linker fills: a symbol's index, and an addend.
    slots: HashMap<u64, (usize, u64)>,
}

impl Plt {
    pub fn new(elf: &Arc<Elf>) -> Self {
        Self {
            elf: Arc::clone(elf),
            slots: HashMap::default(),
        }
    }

    pub fn target(&mut self, slot: u64) -> Option<Target> {
        for table in [".rela.plt", ".rela.dyn"] {
            if !self.slots.contains_key(&slot) {
                self.read(table);
            }
        }
        let (symbol, addend) = *self.slots.entry(slot).or_default();
        if symbol == 0 {
            return (addend != 0).then_some(Target::Resolver(addend));
        }
        let name = Section::named(&self.elf, ".dynsym")?
            .at(symbol * SYMBOL_BYTES)?
            .read_u32()
            .ok()?;
        let names = Section::named(&self.elf, ".dynstr")?;
        Some(Target::Symbol(names.string_at(name as usize)?.into_owned()))
    }

    fn read(&mut self, table: &str) -> Option<()> {
        let section = Section::named(&self.elf, table)?;
        let count = section.relocation_count();
        for index in count.saturating_sub(MAX_RELOCATIONS)..count {
            let entry = section.relocation(index)?;
            if entry.symbol != 0 || table == ".rela.plt" {
                self.slots.insert(entry.place, (entry.symbol, entry.addend));
            }
        }
        Some(())
    }
}
