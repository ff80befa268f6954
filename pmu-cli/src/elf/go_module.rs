//! `runtime.firstmoduledata`, by which Go's runtime finds its tables. They need not have sections of
//! their own: a C linker merges them into others.

use super::{Elf, Section};

/// Indices of its words.
pub const TABLE: u64 = 0;
pub const TEXT: u64 = 22;

/// After the table's address come its six parts, as slices.
const WORDS: usize = 1 + 6 * 3;
const MAX_SEARCHED_BYTES: u64 = 32 << 20;
const MAX_CANDIDATES: usize = 64;

impl Elf {
    pub(super) fn go_module_pointer(&self, index: u64) -> Option<u64> {
        let module = (*self.go_module.get_or_init(|| self.find_go_module()))?;
        self.pointer_at(module.checked_add(index * 8)?)
    }

    /// It is known by its lengths, since its pointers may be blank until the program is loaded.
    fn find_go_module(&self) -> Option<u64> {
        let mut names = [".go.module", ".noptrdata"].into_iter();
        let section = names.find_map(|name| self.section(name))?;
        let bytes = self.contents(section, MAX_SEARCHED_BYTES)?;
        let has_full_slices = |words: &[[u8; 8]; WORDS]| {
            let mut slices = words[1..].chunks(3);
            slices.all(|slice| slice[1] == slice[2] && slice[1] != [0; 8]) && words[2] != words[17]
        };
        let starts_with_table = |&address: &u64| {
            let magic = self.pointer_at(address).and_then(|it| self.loaded(it));
            matches!(magic, Some([0xf0..=0xff, 0xff, 0xff, 0xff]))
        };
        let windows = bytes.as_chunks().0.array_windows();
        (windows.zip(section.addresses().step_by(8)))
            .filter_map(|(words, address)| has_full_slices(words).then_some(address))
            .take(MAX_CANDIDATES)
            .find(starts_with_table)
    }

    fn pointer_at(&self, address: u64) -> Option<u64> {
        let stored = u64::from_le_bytes(self.loaded(address)?);
        (stored != 0)
            .then_some(stored)
            .or_else(|| self.relocated(address))
    }

    /// lld leaves a pointer to its relocation. Those without a symbol come first, by address.
    fn relocated(&self, address: u64) -> Option<u64> {
        let table = Section::named(self, ".rela.dyn")?;
        let mut left = 0..table.relocation_count();
        while !left.is_empty() {
            let middle = left.start.midpoint(left.end);
            let entry = table.relocation(middle)?;
            match (entry.symbol, entry.place).cmp(&(0, address)) {
                std::cmp::Ordering::Equal => return Some(entry.addend),
                std::cmp::Ordering::Less => left.start = middle + 1,
                std::cmp::Ordering::Greater => left.end = middle,
            }
        }
        None
    }
}
