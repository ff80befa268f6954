//! The function that holds an address: its name from a symbol table, or at least its start.

use std::{cell::OnceCell, sync::Arc};

use foldhash::HashMap;

use super::{
    demangle::demangle,
    plt::{Plt, Target},
};
use crate::elf::{Elf, Symbol, SymbolFile, Symbols, UnwindTable};

pub struct Functions {
    /// `None` once it has been overwritten.
    own: Option<Arc<Elf>>,
    debug: Option<Arc<Elf>>,
    saved: Option<Arc<SymbolFile>>,
    mini_debug_info: OnceCell<Option<Arc<Elf>>>,
    unwind: OnceCell<Vec<UnwindTable>>,
    plt: Option<Plt>,
}

/// In the order in which they are tried.
#[derive(Clone, Copy)]
enum Source {
    Full,
    MiniDebugInfo,
    Exported,
}

impl Functions {
    pub fn new(
        own: Option<Arc<Elf>>,
        debug: Option<Arc<Elf>>,
        saved: Option<Arc<SymbolFile>>,
    ) -> Self {
        Self {
            plt: own.as_ref().map(Plt::new),
            own,
            debug,
            saved,
            mini_debug_info: OnceCell::new(),
            unwind: OnceCell::new(),
        }
    }

    pub fn release(&mut self) {
        self.unwind
            .get_mut()
            .into_iter()
            .flatten()
            .for_each(UnwindTable::release);
    }

    pub fn bytes_held(&self) -> usize {
        let file = self
            .mini_debug_info
            .get()
            .and_then(|mini| mini.as_ref()?.file.metadata().ok());
        file.map_or(0, |file| file.len() as usize)
    }

    pub fn start(&self, address: u64) -> Option<u64> {
        let own = self.own.as_ref()?;
        let mut tables = self.unwind.get_or_init(|| UnwindTable::all(own)).iter();
        let function = own
            .plt_stub(address)
            .or_else(|| tables.find_map(|table| table.function(address)));
        Some(function?.start)
    }

    pub fn names(&mut self, addresses: &[u64]) -> HashMap<u64, Arc<str>> {
        let (mut wanted, mut stubs) = (Vec::new(), Vec::new());
        for &address in addresses {
            let target = self.stub_target(address);
            match target {
                None => wanted.push(address),
                Some(Target::Resolver(resolver)) => wanted.push(resolver),
                Some(Target::Symbol(_)) => {}
            }
            stubs.extend(target.map(|target| (address, target)));
        }
        let mut names = self.symbol_names(wanted);
        for (address, target) in stubs {
            let name = match target {
                Target::Symbol(symbol) => Some(demangle(&symbol)),
                Target::Resolver(resolver) => names.get(&resolver).cloned(),
            };
            names.extend(name.map(|name| (address, format!("{name}@plt").into())));
        }
        names
    }

    fn stub_target(&mut self, address: u64) -> Option<Target> {
        let own = self.own.as_ref()?;
        self.plt
            .as_mut()?
            .target(own.plt_slot(&own.plt_stub(address)?)?)
    }

    fn symbol_names(&self, mut addresses: Vec<u64>) -> HashMap<u64, Arc<str>> {
        addresses.sort_unstable();
        let mut names = HashMap::default();
        for source in [Source::Full, Source::MiniDebugInfo, Source::Exported] {
            let Some(symbols) = (!addresses.is_empty())
                .then(|| self.symbols(source, &addresses))
                .flatten()
            else {
                continue;
            };
            let mut demangled = HashMap::default();
            addresses.retain(|&address| {
                let symbol = symbols
                    .at(address)
                    .filter(|symbol| self.reaches(symbol, address));
                let name = symbol.map(|symbol| {
                    Arc::clone(
                        demangled
                            .entry(symbol.address)
                            .or_insert_with(|| demangle(symbol.name)),
                    )
                });
                name.map(|name| names.insert(address, name)).is_none()
            });
        }
        names
    }

    fn symbols(&self, source: Source, addresses: &[u64]) -> Option<Symbols> {
        let read = |elf: &Arc<Elf>, table| elf.symbols(table, Some(addresses))?.open();
        match (source, &self.saved) {
            (Source::Full, Some(saved)) => saved.open(),
            (Source::Full, None) => self
                .debug
                .iter()
                .chain(&self.own)
                .find_map(|elf| read(elf, ".symtab")),
            (Source::MiniDebugInfo, _) => {
                let unpack = || self.own.as_ref()?.mini_debug_info();
                read(
                    self.mini_debug_info.get_or_init(unpack).as_ref()?,
                    ".symtab",
                )
            }
            (Source::Exported, _) => read(self.own.as_ref()?, ".dynsym"),
        }
    }

    /// A symbol without a size ends with its section, or where another function begins.
    fn reaches(&self, symbol: &Symbol, address: u64) -> bool {
        let section = |address| Some(self.own.as_ref()?.code_section_at(address)?.address);
        symbol.has_size
            || section(address).is_some_and(|start| start <= symbol.address)
                && self
                    .start(address)
                    .is_none_or(|start| start <= symbol.address)
    }
}
