//! Looks symbols up with blazesym.
//!
//! blazesym maps the file that it is given, follows its links and decompresses without a limit.
//! So it is given a private file that holds one table of functions and nothing else.

use std::{fs::File, io::Read};

use blazesym::{
    helper::ElfResolver,
    symbolize::{FindSymOpts, Symbolize},
};
use object::{
    LittleEndian as Le, U16, U32, U64, elf,
    pod::{bytes_of, bytes_of_slice},
};

use super::{path_of, private_copy};

pub(super) type Symbol64 = elf::Sym64<Le>;

#[derive(Debug)]
pub struct SymbolFile(File);

pub struct Symbols(ElfResolver);

pub struct Symbol<'a> {
    pub name: &'a str,
    pub address: u64,
    /// Without a size, it is only the nearest symbol before the address that was asked for.
    pub has_size: bool,
}

impl SymbolFile {
    /// `table` is `.symtab`, or `.dynsym`, where a symbol without a size covers only its address.
    pub(super) fn new(table: &str, symbols: &[Symbol64], names: &[u8]) -> Option<Self> {
        let symbols = bytes_of_slice(symbols);
        let headers = headers(table, symbols.len() as u64, names.len() as u64);
        private_copy(headers.chain(symbols).chain(names))
            .ok()
            .map(Self)
    }

    pub fn open(&self) -> Option<Symbols> {
        ElfResolver::open(path_of(&self.0)).ok().map(Symbols)
    }
}

impl Symbols {
    pub fn at(&self, address: u64) -> Option<Symbol<'_>> {
        let symbol = self.0.find_sym(address, &FindSymOpts::Basic).ok()?.ok()?;
        (!symbol.name.is_empty()).then_some(Symbol {
            name: symbol.name,
            address: symbol.addr,
            has_size: symbol.size.is_some(),
        })
    }
}

/// What comes before a table of `symbols_len` bytes that is followed by its names.
fn headers(table: &str, symbols_len: u64, names_len: u64) -> Vec<u8> {
    let names = if table == ".dynsym" {
        ".dynstr"
    } else {
        ".strtab"
    };
    let section_names = format!("{table}\0{names}\0");
    let header_len = size_of::<elf::FileHeader64<Le>>() as u64;
    let section_len = size_of::<elf::SectionHeader64<Le>>() as u64;
    let section = |name, kind, offset, size, entry_size| elf::SectionHeader64 {
        sh_name: U32::new(Le, name),
        sh_type: U32::new(Le, kind),
        sh_flags: U64::default(),
        sh_addr: U64::default(),
        sh_offset: U64::new(Le, offset),
        sh_size: U64::new(Le, size),
        sh_link: U32::default(),
        sh_info: U32::default(),
        sh_addralign: U64::default(),
        sh_entsize: U64::new(Le, entry_size),
    };
    let first = header_len + 3 * section_len;
    let symbols = first + section_names.len() as u64;
    let sections = [
        section(7, elf::SHT_STRTAB, first, symbols - first, 0),
        section(
            0,
            elf::SHT_SYMTAB,
            symbols,
            symbols_len,
            size_of::<Symbol64>() as u64,
        ),
        section(8, elf::SHT_STRTAB, symbols + symbols_len, names_len, 0),
    ];
    let header = elf::FileHeader64 {
        e_ident: elf::Ident {
            magic: elf::ELFMAG,
            class: elf::ELFCLASS64,
            data: elf::ELFDATA2LSB,
            version: elf::EV_CURRENT,
            os_abi: elf::ELFOSABI_NONE,
            abi_version: 0,
            padding: [0; 7],
        },
        e_type: U16::new(Le, elf::ET_DYN),
        e_machine: U16::default(),
        e_version: U32::default(),
        e_entry: U64::default(),
        e_phoff: U64::default(),
        e_shoff: U64::new(Le, header_len),
        e_flags: U32::default(),
        e_ehsize: U16::new(Le, header_len as u16),
        e_phentsize: U16::default(),
        e_phnum: U16::default(),
        e_shentsize: U16::new(Le, section_len as u16),
        e_shnum: U16::new(Le, sections.len() as u16),
        e_shstrndx: U16::default(),
    };
    [
        bytes_of(&header),
        bytes_of_slice(&sections),
        section_names.as_bytes(),
    ]
    .concat()
}
