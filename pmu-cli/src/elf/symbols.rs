//! Symbol tables, looked up by blazesym.
//!
//! blazesym maps the file that it is given, follows its links and decompresses without a limit.
//! So it is given a private file that holds one table of functions and nothing else.

use std::{
    fs::File,
    io::{Read, Seek},
    sync::Arc,
};

use blazesym::{
    helper::ElfResolver,
    symbolize::{FindSymOpts, Symbolize},
};
use object::{
    LittleEndian as Le, U16, U32, U64, elf,
    pod::{bytes_of, bytes_of_slice},
    read::elf::Sym,
};

use super::{Bytes, Elf, Extent, Section, path_of, private_copy};

/// Several times those of a web browser.
const MAX_SYMBOLS: u64 = 4 << 20;
const MAX_NAME_BYTES: u64 = 512 << 20;
const MAX_MINI_DEBUG_BYTES: u64 = 128 << 20;
const SYMBOLS_IN_A_READ: u64 = 2048;

type Symbol64 = elf::Sym64<Le>;

pub struct Symbols {
    resolver: ElfResolver,
    pub bytes_held: usize,
}

pub struct Symbol<'a> {
    pub name: &'a str,
    pub address: u64,
    /// Without a size, it is only the nearest symbol before the address that was asked for.
    pub has_size: bool,
}

impl Symbols {
    /// `copy` is from `Elf::copy_symbols`.
    pub fn new(copy: &File) -> Option<Self> {
        Some(Self {
            resolver: ElfResolver::open(path_of(copy)).ok()?,
            bytes_held: copy.metadata().ok()?.len() as usize,
        })
    }

    pub fn at(&self, address: u64) -> Option<Symbol<'_>> {
        let symbol = self
            .resolver
            .find_sym(address, &FindSymOpts::Basic)
            .ok()?
            .ok()?;
        (!symbol.name.is_empty()).then_some(Symbol {
            name: symbol.name,
            address: symbol.addr,
            has_size: symbol.size.is_some(),
        })
    }
}

impl Elf {
    /// The file of symbols that Fedora and RHEL compress into their stripped binaries.
    pub fn mini_debug_info(self: &Arc<Self>) -> Option<Arc<Self>> {
        let compressed = Bytes::of(self, self.section(".gnu_debugdata")?);
        let stream = xz2::stream::Stream::new_stream_decoder(MAX_MINI_DEBUG_BYTES, 0).ok()?;
        let decoder = xz2::read::XzDecoder::new_stream(compressed, stream);
        Self::parse(private_copy(decoder.take(MAX_MINI_DEBUG_BYTES)).ok()?).map(Arc::new)
    }

    /// An ELF file with the functions of `table`, which is `.symtab` or `.dynsym`.
    pub fn copy_symbols(self: &Arc<Self>, table: &str) -> Option<File> {
        let symbols = self.section(table).filter(|symbols| !symbols.compressed)?;
        let names = self.sections.get(symbols.link as usize)?;
        (!names.compressed && names.size <= MAX_NAME_BYTES).then_some(())?;
        let mut functions = if self.is_64 {
            self.functions::<Symbol64>(symbols)?
        } else {
            self.functions::<elf::Sym32<Le>>(symbols)?
        };
        drop_aliases(&mut functions, &mut Section::new(self, names)?);

        let functions = bytes_of_slice(&functions);
        let headers = headers(table, functions.len() as u64, names.size);
        let copy = private_copy(headers.chain(functions).chain(Bytes::of(self, names))).ok()?;
        let expected = (headers.len() + functions.len()) as u64 + names.size;
        ((&copy).stream_position().ok()? == expected).then_some(copy)
    }

    fn functions<S: Sym<Endian = Le>>(&self, table: &Extent) -> Option<Vec<Symbol64>> {
        let size = size_of::<S>() as u64;
        let count = Some(table.size / size).filter(|&count| count <= MAX_SYMBOLS)?;
        let mut functions = Vec::new();
        for first in (0..count).step_by(SYMBOLS_IN_A_READ as usize) {
            let len = SYMBOLS_IN_A_READ.min(count - first) as usize;
            for symbol in self.array::<S>(table.offset.checked_add(first * size)?, len)? {
                let (start, size) = (symbol.st_value(Le).into(), symbol.st_size(Le).into());
                let section = self.sections.get(usize::from(symbol.st_shndx(Le).0));
                let kind = symbol.st_type();
                if matches!(kind, elf::STT_FUNC | elf::STT_GNU_IFUNC | elf::STT_NOTYPE)
                    && section.is_some_and(|section| section.executable)
                    && start.checked_add(size).is_some()
                {
                    functions.push(Symbol64 {
                        st_name: U32::new(Le, symbol.st_name(Le)),
                        st_info: symbol.st_info(),
                        st_other: symbol.st_other(),
                        st_shndx: U16::new(Le, symbol.st_shndx(Le)),
                        st_value: U64::new(Le, start),
                        st_size: U64::new(Le, size),
                    });
                }
            }
        }
        Some(functions)
    }
}

/// Keeps one name for each address, the one that callers write: `malloc`, not `__libc_malloc`.
/// Drops the labels inside functions.
fn drop_aliases(functions: &mut Vec<Symbol64>, names: &mut Section) {
    functions.sort_unstable_by_key(|symbol| symbol.st_value(Le));
    let (mut kept, mut covered) = (Vec::new(), 0);
    for aliases in functions.chunk_by(|a, b| a.st_value(Le) == b.st_value(Le)) {
        if names.bytes_held() > 1 << 20 {
            names.release();
        }
        let name = |symbol: &Symbol64| names.string_at(symbol.st_name(Le) as usize);
        // `$x` and `$d` tell arm64's code from its data.
        let is_marker = |symbol: &Symbol64| {
            symbol.st_type() == elf::STT_NOTYPE
                && name(symbol).is_none_or(|name| name.starts_with('$'))
        };
        let best = match aliases {
            [only] => Some(only).filter(|only| !is_marker(only)),
            _ => {
                (aliases.iter().take(16).filter(|symbol| !is_marker(symbol))).min_by_key(|symbol| {
                    let name = name(symbol).unwrap_or_default();
                    let underscores = name.bytes().take_while(|&byte| byte == b'_').count();
                    let local = symbol.st_bind() == elf::STB_LOCAL;
                    let old_version = name.contains('@') && !name.contains("@@");
                    let plain_len = name.find('@').unwrap_or(name.len());
                    (
                        symbol.st_size(Le) == 0,
                        underscores,
                        local,
                        old_version,
                        plain_len,
                        name,
                    )
                })
            }
        };
        if let Some(&best) = best {
            let end = best.st_value(Le) + best.st_size(Le);
            if end >= covered {
                covered = end;
                kept.push(best);
            }
        }
    }
    *functions = kept;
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
