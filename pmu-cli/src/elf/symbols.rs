//! Picks the functions that matter out of a symbol table, in one pass and in little memory.

use std::{io::Read, sync::Arc};

use object::{LittleEndian as Le, U16, U32, U64, elf, read::elf::Sym};

use super::{Elf, Extent, Section, SymbolFile, private_copy, symbol_file::Symbol64};

/// Several times those of a web browser.
const MAX_SYMBOLS: u64 = 8 << 20;
const MAX_PICKED: usize = 1 << 20;
/// Of the names that are read, which are those of the symbols that were picked.
const MAX_NAME_BYTES: usize = 64 << 20;
const MAX_NAME_BYTES_HELD: usize = 256 << 10;
const MAX_MINI_DEBUG_BYTES: u64 = 128 << 20;
const SYMBOLS_IN_A_READ: u64 = 1024;

impl Elf {
    /// The file of symbols that Fedora and RHEL compress into their stripped binaries.
    pub fn mini_debug_info(&self) -> Option<Arc<Self>> {
        let compressed = self.stored(self.section(".gnu_debugdata")?);
        let stream = xz2::stream::Stream::new_stream_decoder(MAX_MINI_DEBUG_BYTES, 0).ok()?;
        let decoder = xz2::read::XzDecoder::new_stream(compressed, stream);
        Self::parse(private_copy(decoder.take(MAX_MINI_DEBUG_BYTES)).ok()?).map(Arc::new)
    }

    /// The functions of `.symtab` or `.dynsym`: those at or just before the sorted addresses in
    /// `near`, or else all.
    pub fn symbols(&self, table: &str, near: Option<&[u64]>) -> Option<SymbolFile> {
        let symbols = self.section(table).filter(|symbols| !symbols.compressed)?;
        let names = Section::new(self, self.sections.get(symbols.link as usize)?)?;
        let mut picked = Picked::new(near);
        if self.is_64 {
            self.visit_functions::<Symbol64>(symbols, |symbol| picked.offer(symbol))?;
        } else {
            self.visit_functions::<elf::Sym32<Le>>(symbols, |symbol| picked.offer(symbol))?;
        }
        picked.prune();
        let names = copy_names(&mut picked.symbols, names)?;
        SymbolFile::new(table, &without_aliases(picked.symbols, &names), &names)
    }

    fn visit_functions<S: Sym<Endian = Le>>(
        &self,
        table: &Extent,
        mut visit: impl FnMut(Symbol64) -> Option<()>,
    ) -> Option<()> {
        let size = size_of::<S>() as u64;
        let count = Some(table.size / size).filter(|&count| count <= MAX_SYMBOLS)?;
        for first in (0..count).step_by(SYMBOLS_IN_A_READ as usize) {
            let len = SYMBOLS_IN_A_READ.min(count - first) as usize;
            for symbol in self.array::<S>(table.offset.checked_add(first * size)?, len)? {
                let (start, size) = (symbol.st_value(Le).into(), symbol.st_size(Le).into());
                let section = self.sections.get(usize::from(symbol.st_shndx(Le).0));
                if matches!(
                    symbol.st_type(),
                    elf::STT_FUNC | elf::STT_GNU_IFUNC | elf::STT_NOTYPE
                ) && section.is_some_and(|section| section.executable)
                    && start.checked_add(size).is_some()
                {
                    visit(Symbol64 {
                        st_name: U32::new(Le, symbol.st_name(Le)),
                        st_info: symbol.st_info(),
                        st_other: symbol.st_other(),
                        st_shndx: U16::new(Le, symbol.st_shndx(Le)),
                        st_value: U64::new(Le, start),
                        st_size: U64::new(Le, size),
                    })?;
                }
            }
        }
        Some(())
    }
}

struct Picked<'a> {
    near: Option<&'a [u64]>,
    /// For each address, the last start of a symbol after the address before it.
    nearest: Vec<u64>,
    symbols: Vec<Symbol64>,
    prune_at: usize,
}

impl<'a> Picked<'a> {
    fn new(near: Option<&'a [u64]>) -> Self {
        let nearest = vec![0; near.map_or(0, <[u64]>::len)];
        Self {
            near,
            nearest,
            symbols: Vec::new(),
            prune_at: 1024,
        }
    }

    fn offer(&mut self, symbol: Symbol64) -> Option<()> {
        if self.matters(&symbol) {
            self.symbols.push(symbol);
        }
        if self.symbols.len() >= self.prune_at {
            self.prune();
            self.prune_at = self.prune_at.max(2 * self.symbols.len());
        }
        (self.symbols.len() <= MAX_PICKED).then_some(())
    }

    /// Drops the symbols that were the nearest only until a nearer one came.
    fn prune(&mut self) {
        let mut symbols = std::mem::take(&mut self.symbols);
        symbols.retain(|symbol| self.matters(symbol));
        self.symbols = symbols;
    }

    fn matters(&mut self, symbol: &Symbol64) -> bool {
        let (Some(near), start) = (self.near, symbol.st_value(Le)) else {
            return true;
        };
        let next = near.partition_point(|&address| address < start);
        near.get(next).is_some_and(|address| {
            self.nearest[next] = self.nearest[next].max(start);
            self.nearest[next] == start || address - start < symbol.st_size(Le)
        })
    }
}

/// Makes the symbols refer to the names that it returns.
fn copy_names(symbols: &mut [Symbol64], mut names: Section) -> Option<Vec<u8>> {
    symbols.sort_unstable_by_key(|symbol| symbol.st_name(Le));
    let mut copied = vec![0];
    for symbol in symbols {
        if names.bytes_held() > MAX_NAME_BYTES_HELD {
            names.release();
        }
        let name = names.string_at(symbol.st_name(Le) as usize)?;
        symbol.st_name.set(Le, copied.len() as u32);
        copied.extend(name.bytes().chain([0]));
        (copied.len() <= MAX_NAME_BYTES).then_some(())?;
    }
    Some(copied)
}

/// Keeps one name for each address, the one that callers write: `malloc`, not `__libc_malloc`.
/// Drops the labels inside functions.
fn without_aliases(mut symbols: Vec<Symbol64>, names: &[u8]) -> Vec<Symbol64> {
    let name = |symbol: &Symbol64| super::before_nul(&names[symbol.st_name(Le) as usize..]);
    // `$x` and `$d` tell arm64's code from its data.
    symbols.retain(|symbol| !matches!(name(symbol), [] | [b'$', b'x' | b'd', ..]));
    symbols.sort_by_cached_key(|symbol| {
        let name = name(symbol);
        let plain_len = name
            .iter()
            .position(|&byte| byte == b'@')
            .unwrap_or(name.len());
        let is_old_version = !matches!(name[plain_len..], [] | [b'@', b'@', ..]);
        let underscores = name.iter().take_while(|&&byte| byte == b'_').count();
        // Its other name is that of the C library's function, which calls it.
        let is_vdso = name.starts_with(b"__vdso_");
        let is_local = symbol.st_bind() == elf::STB_LOCAL;
        let dislike = (
            symbol.st_size(Le) == 0,
            !is_vdso,
            underscores,
            is_local,
            is_old_version,
            plain_len,
        );
        (symbol.st_value(Le), dislike)
    });
    symbols.dedup_by_key(|symbol| symbol.st_value(Le));
    let mut covered = 0;
    symbols.retain(|symbol| {
        let end = symbol.st_value(Le) + symbol.st_size(Le);
        covered = end.max(covered);
        end == covered
    });
    symbols
}
