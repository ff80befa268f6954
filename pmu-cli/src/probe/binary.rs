//! An ELF file's bytes, by the addresses that its code uses.

use std::{cell::OnceCell, collections::HashMap, ops::Range, path::Path, sync::Arc};

use anyhow::Result;
use object::{
    Architecture, LittleEndian, Object, ObjectKind, ObjectSection, ObjectSegment, ObjectSymbol,
    RelocationTarget, SectionKind, SymbolIndex, read::elf::ElfFile64,
};

use super::decode::Machine;
use crate::{bad_input, elf};

pub const NOT_ELF: &str = "is not a 64-bit ELF file";
/// No process has code above this, and sums of such addresses do not overflow.
const MAX_ADDRESS: u64 = 1 << 60;

pub type Elf<'data> = ElfFile64<'data, LittleEndian>;

pub struct Binary<'data> {
    pub path: &'data Path,
    pub file: Arc<elf::Elf>,
    pub elf: Elf<'data>,
    pub machine: Machine,
    relocations: OnceCell<HashMap<u64, Relocation>>,
}

/// What the loader writes to a word.
#[derive(Clone, Copy)]
enum Relocation {
    Address(u64),
    Symbol(SymbolIndex),
    /// Chosen by code that runs at load time.
    Resolved,
}

impl<'data> Binary<'data> {
    pub fn parse(path: &'data Path, file: Arc<elf::Elf>, data: &'data [u8]) -> Result<Self> {
        let refuse = |why: &str| bad_input!("{} {why}", path.display());
        let elf = Elf::parse(data).map_err(|_| refuse(NOT_ELF))?;
        if !matches!(elf.kind(), ObjectKind::Executable | ObjectKind::Dynamic) {
            return Err(refuse("is neither a program nor a shared library"));
        }
        let machine = match elf.architecture() {
            Architecture::X86_64 => Machine::X86_64,
            Architecture::Aarch64 => Machine::Arm64,
            _ => return Err(refuse("is built for neither x86-64 nor arm64")),
        };
        let text = elf.section_by_name(".text");
        if text.is_some_and(|text| text.file_range().is_none()) {
            return Err(refuse(
                "is a debug file; give the program that it belongs to",
            ));
        }
        Ok(Self {
            path,
            file,
            elf,
            machine,
            relocations: OnceCell::new(),
        })
    }

    pub fn offset(&self, address: u64) -> Result<u64> {
        let offset = self.file.loaded_from(address).map(|rest| rest.offset);
        offset.ok_or_else(|| bad_input!("the address {address:#x} is not in the file"))
    }

    pub fn bytes(&self, range: Range<u64>) -> Option<&'data [u8]> {
        let size = range
            .end
            .checked_sub(range.start)
            .filter(|_| range.end < MAX_ADDRESS)?;
        (self.elf.segments()).find_map(|segment| segment.data_range(range.start, size).ok()?)
    }

    /// Each section of machine code, with its address.
    pub fn code(&self) -> impl Iterator<Item = (u64, &'data [u8])> {
        let sections = (self.elf.sections()).filter(|section| {
            section.kind() == SectionKind::Text && section.address() < MAX_ADDRESS
        });
        sections.filter_map(|section| Some((section.address(), section.data().ok()?)))
    }

    /// The addresses of the sections whose names begin with `prefix`.
    pub fn sections(&self, prefix: &str) -> impl Iterator<Item = Range<u64>> {
        let named = (self.elf.sections())
            .filter(move |section| section.name().is_ok_and(|name| name.starts_with(prefix)));
        named.filter_map(|section| {
            Some(
                section.address()
                    ..section
                        .address()
                        .checked_add(section.data().ok()?.len() as u64)?,
            )
        })
    }

    pub fn is_in(&self, prefix: &str, address: u64) -> bool {
        self.sections(prefix)
            .any(|section| section.contains(&address))
    }

    /// The address in this file that the word at `address` holds once the file is loaded.
    pub fn pointer(&self, address: u64) -> Option<u64> {
        match self.relocations().get(&address) {
            Some(Relocation::Address(target)) => Some(*target),
            Some(Relocation::Symbol(index)) => {
                let symbol = self.dynamic_symbol(*index)?;
                (symbol.is_definition() && !is_ifunc(&symbol)).then(|| symbol.address())
            }
            Some(Relocation::Resolved) => None,
            None => {
                let word = self.bytes(address..address.checked_add(8)?)?;
                Some(u64::from_le_bytes(word.try_into().ok()?))
            }
        }
    }

    /// The symbol that the loader looks up for the word at `address`.
    pub fn imported_name(&self, address: u64) -> Option<&'data str> {
        match self.relocations().get(&address)? {
            Relocation::Symbol(index) => self.dynamic_symbol(*index)?.name().ok(),
            _ => None,
        }
    }

    fn dynamic_symbol(&self, index: SymbolIndex) -> Option<ElfSymbol<'data, '_>> {
        use object::ObjectSymbolTable;
        self.elf.dynamic_symbol_table()?.symbol_by_index(index).ok()
    }

    fn relocations(&self) -> &HashMap<u64, Relocation> {
        use object::{RelocationFlags, elf};
        self.relocations.get_or_init(|| {
            let all = self.elf.dynamic_relocations().into_iter().flatten();
            let described = all.map(|(address, relocation)| {
                let is_relative = matches!(
                    relocation.flags(),
                    RelocationFlags::Elf {
                        r_type: elf::R_X86_64_RELATIVE | elf::R_AARCH64_RELATIVE
                    }
                );
                let value = match relocation.target() {
                    RelocationTarget::Symbol(index) => Relocation::Symbol(index),
                    _ if is_relative => Relocation::Address(relocation.addend().cast_unsigned()),
                    _ => Relocation::Resolved,
                };
                (address, value)
            });
            described.collect()
        })
    }
}

pub type ElfSymbol<'data, 'file> = object::read::elf::ElfSymbol64<'data, 'file, LittleEndian>;

pub fn is_ifunc(symbol: &ElfSymbol) -> bool {
    symbol.elf_symbol().st_type() == object::elf::STT_GNU_IFUNC
}
