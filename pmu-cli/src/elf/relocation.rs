//! The entries of a `.rela` section.

use gimli::Reader as _;

use super::Section;

const ENTRY_BYTES: usize = 24;

pub struct Relocation {
    pub place: u64,
    /// An index into `.dynsym`, or 0.
    pub symbol: usize,
    pub addend: u64,
}

impl Section {
    pub fn relocation_count(&self) -> usize {
        self.len() / ENTRY_BYTES
    }

    pub fn relocation(&self, index: usize) -> Option<Relocation> {
        let mut entry = self.at(index * ENTRY_BYTES)?;
        let mut word = || entry.read_u64().ok();
        Some(Relocation {
            place: word()?,
            symbol: (word()? >> 32) as usize,
            addend: word()?,
        })
    }
}
