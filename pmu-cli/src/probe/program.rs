//! A file's functions: their names, extents and instructions.

use std::{borrow::Cow, cell::OnceCell, ops::Range};

use anyhow::Result;
use object::{LittleEndian, Object, ObjectSymbol, SymbolKind};

use super::{
    binary::{Binary, Elf, ElfSymbol, is_ifunc},
    decode::{Body, Flow, Target},
    frames::Frames,
};
use crate::bad_input;

/// The longest stub in a PLT has six instructions.
const STUB_BYTES: u64 = 24;
/// Functions that are commonly replaced by another library's, even for their own library's calls.
const REPLACED: [&str; 8] = [
    "malloc", "calloc", "realloc", "free", "memalign", "_Zn", "_Zdl", "_Zda",
];

pub struct Program<'data> {
    pub binary: &'data Binary<'data>,
    /// By address.
    pub symbols: Vec<Symbol<'data>>,
    frames: OnceCell<Frames<'data>>,
}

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

impl<'data> Program<'data> {
    pub fn new(binary: &'data Binary<'data>) -> Result<Self> {
        let mut symbols: Vec<_> = exported(&binary.elf).chain(listed(&binary.elf)).collect();
        symbols.sort_by_key(|symbol| (symbol.range.start, symbol.range.end, symbol.go));
        Ok(Self {
            binary,
            symbols,
            frames: OnceCell::new(),
        })
    }

    pub fn frames(&self) -> &Frames<'data> {
        self.frames.get_or_init(|| Frames::read(self.binary))
    }

    pub fn symbol_at(&self, address: u64) -> Option<&Symbol<'data>> {
        let after = (self.symbols).partition_point(|symbol| symbol.range.start <= address);
        let sized = self.symbols[..after]
            .iter()
            .rfind(|symbol| !symbol.range.is_empty());
        sized.filter(|symbol| symbol.range.contains(&address))
    }

    pub fn is_go(&self, address: u64) -> bool {
        self.symbol_at(address).is_some_and(|symbol| symbol.go)
    }

    /// Unwind tables have the functions that were stripped.
    pub fn function_at(&self, address: u64) -> Option<Range<u64>> {
        let named = self.symbol_at(address).map(|symbol| symbol.range.clone());
        named.or_else(|| self.frames().function_at(address))
    }

    /// The parts that the compiler moved out of the function at `address`.
    pub fn cold_parts(&self, address: u64) -> Vec<Range<u64>> {
        let Some(function) = self.symbol_at(address) else {
            return Vec::new();
        };
        let is_part = |name: &str| {
            name.strip_prefix(&*function.name)
                .is_some_and(|rest| rest.starts_with(".cold"))
        };
        let parts = self
            .symbols
            .iter()
            .filter(|part| is_part(&part.name) && !part.range.is_empty());
        parts.map(|part| part.range.clone()).collect()
    }

    /// The function that code which ends at `address` runs on into, over any padding.
    pub fn runs_into(&self, mut address: u64) -> Option<u64> {
        while self.function_at(address).is_none() {
            let first = self.beginning(address)?.instructions.into_iter().next()?;
            address = (first.flow == Flow::Idle).then_some(first.end)?;
        }
        Some(address)
    }

    /// The function that holds `address`.
    pub fn body_at(&self, address: u64) -> Result<Body> {
        let range = self.function_at(address).ok_or_else(|| {
            bad_input!(
                "neither a symbol nor an unwind table gives the size of the code at {address:#x}"
            )
        })?;
        self.decode(range)
    }

    fn decode(&self, range: Range<u64>) -> Result<Body> {
        let code = (self.binary.bytes(range.clone()))
            .ok_or_else(|| bad_input!("the code at {:#x} is not in the file", range.start))?;
        let instructions = (self.binary.machine.decode(code, range.start))
            .map_err(|at| bad_input!("the bytes at {at:#x} are not an instruction"))?;
        Ok(Body {
            range,
            instructions,
        })
    }

    /// As much as decodes of the few bytes at `address`, for code whose size is unknown.
    pub fn beginning(&self, address: u64) -> Option<Body> {
        let mut lengths = (1..=STUB_BYTES).rev();
        lengths.find_map(|length| self.decode(address..address.checked_add(length)?).ok())
    }

    /// A few instructions and a jump, which linkers add to reach far or to avoid a CPU's erratum.
    pub fn veneer(&self, address: u64) -> Option<Body> {
        let instructions = self.beginning(address)?.instructions;
        let last = instructions.iter().find(|last| !matches!(last.flow, Flow::Next | Flow::Idle))?;
        matches!(last.flow, Flow::Jump(_)).then(|| self.decode(address..last.end).ok())?
    }

    /// For a stub in the PLT: its jump's address, and that of the word that it jumps through.
    pub fn stub(&self, address: u64) -> Option<(u64, u64)> {
        if !self.binary.is_in(".plt", address) && !self.binary.is_in(".iplt", address) {
            return None;
        }
        let instructions = self.beginning(address)?.instructions;
        instructions
            .iter()
            .find_map(|instruction| match instruction.flow {
                Flow::Jump(Target::Slot(slot) | Target::Loaded(slot)) => {
                    Some((instruction.address, slot))
                }
                _ => None,
            })
    }

    /// The function in this file that a word of the GOT leads to. Any other word can change.
    pub fn linked(&self, slot: u64) -> Option<u64> {
        let name = self.binary.imported_name(slot).unwrap_or_default();
        let fixed = self.binary.is_in(".got", slot)
            && !REPLACED.iter().any(|replaced| name.starts_with(replaced));
        self.binary
            .pointer(slot)
            .filter(|&target| fixed && target != 0)
    }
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
