//! Gathers a file's functions from every table that lists them.

use std::{borrow::Cow, ops::Range};

use anyhow::Result;
use object::{LittleEndian, Object, ObjectSymbol, SymbolKind};

use super::{
    binary::{Binary, Elf, ElfSymbol, is_ifunc},
    load,
    locate::in_process_root,
};
use crate::{bad_input, elf::GoTable, symbolize::DebugFiles};

/// What compilers and BOLT append to the parts that they move out of a function.
pub const MOVED_OUT: [&str; 2] = [".cold", ".warm"];
/// Of the symbols and their names. Any number of symbols can share one long name.
const MAX_BYTES: usize = 512 << 20;

#[derive(Clone, Debug, Default)]
pub struct Symbol<'data> {
    pub name: Cow<'data, str>,
    pub version: Option<Cow<'data, str>>,
    /// Programs linked today use another version.
    pub superseded: bool,
    /// Empty when the size is unknown.
    pub range: Range<u64>,
    /// Its code picks the implementation, when the file is loaded.
    pub ifunc: bool,
    pub go: bool,
    /// From `.dynsym`, which stripping leaves.
    pub exported: bool,
}

/// By address. Of those at one address, the longest is last.
pub fn read<'data>(binary: &Binary<'data>) -> Result<Vec<Symbol<'data>>> {
    let is_stripped = binary.elf.symbol_table().is_none();
    let debug = is_stripped.then(|| debug_file(binary)).flatten();
    let debug = debug.as_deref().and_then(|data| Elf::parse(data).ok());
    let go = GoTable::of(&binary.file);
    let owned = |symbol: Symbol| Symbol {
        name: symbol.name.into_owned().into(),
        range: symbol.range,
        ifunc: symbol.ifunc,
        ..Symbol::default()
    };
    let all = (exported(&binary.elf).chain(listed(&binary.elf)))
        .chain(debug.iter().flat_map(listed).map(owned))
        .chain(go.iter().flat_map(in_go_table));
    let (mut symbols, mut bytes) = (Vec::new(), 0);
    for symbol in all {
        bytes += size_of::<Symbol>() + symbol.name.len();
        if bytes > MAX_BYTES {
            return Err(bad_input!(
                "{} has over 512 MiB of symbols",
                binary.path.display()
            ));
        }
        symbols.push(symbol);
    }
    symbols.sort_by_key(|symbol| (symbol.range.start, symbol.range.end, symbol.go));
    Ok(symbols)
}

fn debug_file(binary: &Binary) -> Option<memmap2::MmapMut> {
    // A container's debug files are in the container.
    let (root, path) = match in_process_root(binary.path) {
        Some((root, _, inside)) => (Some(root), inside),
        None => (None, binary.path.canonicalize().ok()?),
    };
    let files = DebugFiles::new(Vec::new());
    let debug = (files.by_build_id(&binary.file.build_id, root.as_ref()))
        .or_else(|| files.by_link(&binary.file, &path, root.as_ref()))?;
    load::without_dwarf(&debug).ok()
}

fn in_go_table<'data>(table: &GoTable) -> impl Iterator<Item = Symbol<'data>> {
    table.functions().map(|(name, range)| Symbol {
        name: name.into_owned().into(),
        range,
        go: true,
        ..Symbol::default()
    })
}

fn function<'data>(symbol: &ElfSymbol<'data, '_>) -> Option<Symbol<'data>> {
    if symbol.kind() != SymbolKind::Text || symbol.is_undefined() {
        return None;
    }
    Some(Symbol {
        name: symbol.name().ok()?.into(),
        range: symbol.address()..symbol.address().checked_add(symbol.size())?,
        ifunc: is_ifunc(symbol),
        ..Symbol::default()
    })
}

/// From `.dynsym`, which has versions in a table beside it.
fn exported<'data>(elf: &Elf<'data>) -> impl Iterator<Item = Symbol<'data>> {
    let versions = elf.elf_section_table().versions(LittleEndian, elf.data());
    let versions = versions.ok().flatten().unwrap_or_default();
    elf.dynamic_symbols().filter_map(move |symbol| {
        let index = versions.version_index(LittleEndian, symbol.index());
        let version = versions.version(index.index()).ok().flatten();
        Some(Symbol {
            version: version.map(|version| String::from_utf8_lossy(version.name())),
            superseded: index.is_hidden(),
            exported: true,
            ..function(&symbol)?
        })
    })
}

/// From `.symtab`, whose names with a version are in `.dynsym` too.
fn listed<'data>(elf: &Elf<'data>) -> impl Iterator<Item = Symbol<'data>> {
    let functions = elf.symbols().filter_map(|symbol| function(&symbol));
    functions.filter(|symbol| !symbol.name.contains('@'))
}
