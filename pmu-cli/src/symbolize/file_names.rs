//! Names addresses in one binary, from the best source that it has for each.

use std::{cell::OnceCell, sync::Arc};

use super::{
    Frames,
    debug_files::{DebugFiles, has_dwarf},
    debuginfod::Debuginfod,
    demangle::{bounded, demangle},
    dwarf::{Dwarf, Scope},
    plt::{Plt, Target},
};
use crate::{
    elf::{Elf, GoTable, Symbols, UnwindTable},
    profile::{Frame, Module},
    unwind::{Binary, Contents},
};

pub struct FileNames {
    elf: Arc<Elf>,
    debug: Option<Arc<Elf>>,
    /// The file is no longer the one that ran, so only what was saved or is elsewhere holds.
    pub was_overwritten: bool,
    /// A debuginfod server may yet send a file for it.
    pub awaits_download: bool,
    /// The debug file's table or its own, then MiniDebugInfo's, then the exported symbols.
    symbols: [OnceCell<Option<Symbols>>; 3],
    dwarf: Option<Dwarf>,
    go: Option<GoTable>,
    unwind: OnceCell<Vec<UnwindTable>>,
    plt: Plt,
}

impl FileNames {
    pub fn open(
        binary: &Binary,
        files: &DebugFiles,
        mut server: Option<&mut Debuginfod>,
    ) -> Option<Self> {
        let Contents {
            elf,
            root,
            saved_symbols,
        } = binary.contents()?;
        let (root, was_overwritten) = (root.as_deref(), binary.was_overwritten(&elf));
        let own = (!was_overwritten).then_some(&elf);
        let mut awaits_download = false;
        let mut download = |build_id: &str| {
            let file = server.as_mut()?.get(build_id);
            awaits_download |= file.is_none();
            file
        };
        let go = own.and_then(GoTable::of);
        let debug = (own
            .filter(|own| has_dwarf(own) && own.section(".symtab").is_some())
            .cloned())
        .or_else(|| files.by_build_id(&binary.build_id, root))
        .or_else(|| files.by_link(own?, &binary.path, root))
        .or_else(|| own.filter(|own| has_dwarf(own)).cloned())
        .or_else(|| go.is_none().then(|| download(&binary.build_id))?);
        let dwarf = debug
            .as_ref()
            .filter(|debug| has_dwarf(debug))
            .map(|debug| {
                let shared = files
                    .shared(debug, root)
                    .unwrap_or_else(|build_id| download(&build_id));
                Dwarf::new(debug, shared.as_ref())
            });
        let symbols: [OnceCell<_>; 3] = Default::default();
        if let Some(saved) = saved_symbols {
            symbols[0].get_or_init(|| Symbols::new(&saved));
        }
        Some(Self {
            plt: Plt::new(&elf),
            elf,
            debug,
            was_overwritten,
            awaits_download,
            symbols,
            dwarf,
            go,
            unwind: OnceCell::new(),
        })
    }

    /// False if the file has been overwritten since `open`.
    pub fn is_current(&self, binary: &Binary) -> bool {
        self.was_overwritten || !binary.was_overwritten(&self.elf)
    }

    pub fn bytes_held(&self) -> usize {
        let symbols = self
            .symbols
            .iter()
            .filter_map(|symbols| symbols.get()?.as_ref());
        symbols.map(|symbols| symbols.bytes_held).sum::<usize>()
            + self.dwarf.as_ref().map_or(0, Dwarf::bytes_held)
    }

    /// The frames at each of `offsets`.
    pub fn name(&mut self, offsets: &[u64], module: &Arc<Module>, lines: bool) -> Vec<Frames> {
        let addresses: Vec<_> = offsets
            .iter()
            .map(|&offset| self.elf.address_of(offset))
            .collect();
        let mut scopes: Vec<_> = (addresses.iter())
            .map(|&address| self.go_scopes(address?, lines))
            .map(Option::unwrap_or_default)
            .collect();
        let in_dwarf = |(address, scopes): (&Option<u64>, &Vec<Scope>)| {
            address.filter(|&address| scopes.is_empty() && self.elf.plt_stub(address).is_none())
        };
        let wanted: Vec<_> = addresses.iter().zip(&scopes).filter_map(in_dwarf).collect();
        let mut found = (self.dwarf.as_mut())
            .map(|dwarf| dwarf.scopes(wanted, lines))
            .unwrap_or_default();

        let mut named = Vec::with_capacity(offsets.len());
        for ((&offset, address), scopes) in offsets.iter().zip(addresses).zip(&mut scopes) {
            if let Some(address) = address.filter(|_| scopes.is_empty()) {
                *scopes = found
                    .remove(&address)
                    .unwrap_or_else(|| vec![Scope::default()]);
                // A symbol has the whole path of a name, and is the same without debug information.
                scopes[0].name = self.function_name(address).or(scopes[0].name.take());
            }
            let mut frames = Frames::new();
            for scope in std::mem::take(scopes) {
                let frame = match scope.name {
                    Some(name) => Frame {
                        name,
                        module: Some(Arc::clone(module)),
                        ..Frame::default()
                    },
                    None if frames.is_empty() => self.unnamed(module, offset, address),
                    None => continue,
                };
                let (file, line) = scope
                    .line
                    .map_or((None, 0), |(file, line)| (Some(file), line));
                frames.push(Frame {
                    file,
                    line,
                    inlined: !frames.is_empty(),
                    ..frame
                });
            }
            if frames.is_empty() {
                frames.push(unnamed(module, offset, None));
            }
            named.push(frames);
        }
        self.go.iter_mut().for_each(GoTable::release);
        self.unwind
            .get_mut()
            .into_iter()
            .flatten()
            .for_each(UnwindTable::release);
        named
    }

    fn go_scopes(&self, address: u64, lines: bool) -> Option<Vec<Scope>> {
        let function = self.go.as_ref()?.function(address)?;
        let scopes = function.frames(address)?.into_iter().map(|frame| {
            let line = lines.then(|| function.line(frame.address)).flatten();
            Scope {
                name: Some(bounded(&frame.name)),
                line: line.map(|(file, line)| (bounded(&file), line)),
            }
        });
        Some(scopes.collect())
    }

    fn function_name(&mut self, address: u64) -> Option<Arc<str>> {
        let Some(stub) = self.own().and_then(|own| own.plt_stub(address)) else {
            return self.symbol(address).map(demangle);
        };
        let name = match self.plt.target(self.elf.plt_slot(&stub)?)? {
            Target::Symbol(symbol) => demangle(&symbol),
            Target::Resolver(address) => demangle(self.symbol(address)?),
        };
        Some(format!("{name}@plt").into())
    }

    fn own(&self) -> Option<&Arc<Elf>> {
        (!self.was_overwritten).then_some(&self.elf)
    }

    fn symbol(&self, address: u64) -> Option<&str> {
        let copy = |source| match source {
            0 => self
                .debug
                .iter()
                .chain(self.own())
                .find_map(|elf| elf.copy_symbols(".symtab")),
            1 => self.own()?.mini_debug_info()?.copy_symbols(".symtab"),
            _ => self.own()?.copy_symbols(".dynsym"),
        };
        self.symbols
            .iter()
            .enumerate()
            .find_map(|(source, symbols)| {
                let symbols = symbols
                    .get_or_init(|| Symbols::new(&copy(source)?))
                    .as_ref()?;
                let symbol = symbols.at(address)?;
                let section = |address| {
                    self.elf
                        .code_section_at(address)
                        .map(|section| section.address)
                };
                let reaches = || {
                    section(symbol.address) == section(address)
                        && self
                            .function_start(address)
                            .is_none_or(|start| start <= symbol.address)
                };
                (symbol.has_size || reaches()).then_some(symbol.name)
            })
    }

    fn function_start(&self, address: u64) -> Option<u64> {
        let own = self.own()?;
        let mut tables = self.unwind.get_or_init(|| UnwindTable::all(own)).iter();
        let function = own
            .plt_stub(address)
            .or_else(|| tables.find_map(|table| table.function(address)));
        Some(function?.start)
    }

    fn unnamed(&self, module: &Arc<Module>, offset: u64, address: Option<u64>) -> Frame {
        let into_function =
            address.and_then(|address| Some(address - self.function_start(address)?));
        let back = into_function.filter(|&back| back <= offset).unwrap_or(0);
        unnamed(module, offset - back, address.map(|address| address - back))
    }
}

pub fn unnamed(module: &Arc<Module>, offset: u64, address: Option<u64>) -> Frame {
    let file = module.path.rsplit('/').next().unwrap_or_default();
    Frame {
        name: format!("{file}+{offset:#x}").into(),
        module: Some(Arc::clone(module)),
        unnamed_offset: address,
        ..Frame::default()
    }
}
