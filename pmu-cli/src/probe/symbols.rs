//! Gathers a file's functions from every table that lists them.

use std::{borrow::Cow, fs::File, ops::Range, path::Path, sync::Arc};

use object::{LittleEndian, Object, ObjectSymbol, SymbolKind};

use super::{
    binary::{Binary, Elf, ElfSymbol, is_ifunc},
    load,
};
use crate::{
    elf::{self, GoTable, Root},
    symbolize::DebugFiles,
};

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
pub fn read<'data>(binary: &Binary<'data>) -> Vec<Symbol<'data>> {
    let mut symbols: Vec<_> = exported(&binary.elf).chain(listed(&binary.elf)).collect();
    if let Some(file) = File::open(binary.path)
        .ok()
        .and_then(elf::Elf::parse)
        .map(Arc::new)
    {
        if binary.elf.symbol_table().is_none() {
            symbols.extend(in_debug_file(&file, binary.path).into_iter().flatten());
        }
        symbols.extend(GoTable::of(&file).iter().flat_map(in_go_table));
    }
    symbols.sort_by_key(|symbol| (symbol.range.start, symbol.range.end, symbol.go));
    symbols
}

fn in_debug_file(file: &elf::Elf, path: &Path) -> Option<Vec<Symbol<'static>>> {
    // A container's debug files are in the container.
    let pid = path
        .strip_prefix("/proc")
        .ok()
        .and_then(|rest| rest.iter().next()?.to_str()?.parse().ok());
    let (root, files) = (pid.and_then(Root::of), DebugFiles::new(Vec::new()));
    let debug = (files.by_build_id(&file.build_id, root.as_ref()))
        .or_else(|| files.by_link(file, &path.canonicalize().ok()?, root.as_ref()))?;
    let data = load::without_dwarf(&debug).ok()?;
    let debug = Elf::parse(&data).ok()?;
    let owned = listed(&debug).map(|symbol| Symbol {
        name: symbol.name.into_owned().into(),
        range: symbol.range,
        ifunc: symbol.ifunc,
        ..Symbol::default()
    });
    Some(owned.collect())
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
