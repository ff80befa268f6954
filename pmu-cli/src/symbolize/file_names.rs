//! Names addresses in one binary, from the best source that it has for each.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::{
    Frames,
    debug_files::{DebugFiles, has_dwarf},
    debuginfod::Debuginfod,
    demangle::bounded,
    dwarf::{Budget, Dwarf, Scope},
    functions::Functions,
};
use crate::{
    elf::{Elf, GoTable},
    profile::{Frame, Module},
    unwind::Binary,
};

pub struct FileNames {
    elf: Arc<Elf>,
    /// The file is no longer the one that ran, so only what was saved or is elsewhere holds.
    pub was_overwritten: bool,
    /// A debuginfod server may yet send a file for it.
    pub awaits_download: bool,
    /// The offsets whose DWARF the last call to `name` had no time for.
    pub hurried: Vec<u64>,
    functions: Functions,
    dwarf: Option<Dwarf>,
    go: Option<GoTable>,
}

impl FileNames {
    pub fn open(
        binary: &Binary,
        files: &DebugFiles,
        mut server: Option<&mut Debuginfod>,
    ) -> Option<Self> {
        let contents = binary.contents()?;
        let root = contents.root.as_deref();
        let own = Some(&contents.elf).filter(|elf| !binary.was_overwritten(elf));
        let mut awaits_download = false;
        let mut download = |build_id: &str| {
            let file = server.as_mut()?.get(build_id);
            awaits_download |= file.is_none();
            file
        };
        let go = own.and_then(GoTable::of);
        let debug = (own.filter(|own| has_dwarf(own)).cloned())
            .or_else(|| files.by_build_id(&binary.build_id, root))
            .or_else(|| files.by_link(own?, &binary.path, root))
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
        Some(Self {
            was_overwritten: own.is_none(),
            awaits_download,
            hurried: Vec::new(),
            functions: Functions::new(own.cloned(), debug, contents.saved_symbols),
            dwarf,
            go,
            elf: contents.elf,
        })
    }

    /// False if the file has been overwritten since `open`.
    pub fn is_current(&self, binary: &Binary) -> bool {
        self.was_overwritten || !binary.was_overwritten(&self.elf)
    }

    pub fn bytes_held(&self) -> usize {
        self.functions.bytes_held() + self.dwarf.as_ref().map_or(0, Dwarf::bytes_held)
    }

    pub fn forget_dwarf(&mut self) {
        self.dwarf.iter_mut().for_each(Dwarf::forget);
    }

    /// The frames at each of `offsets`.
    pub fn name(
        &mut self,
        offsets: &[u64],
        module: &Arc<Module>,
        lines: bool,
        budgets: [&mut Budget; 2],
    ) -> Vec<Frames> {
        let addresses = offsets
            .iter()
            .filter_map(|&offset| self.elf.address_of(offset));
        let (mut scopes, hurried) = self.scopes(addresses.collect(), lines, budgets);
        let is_hurried =
            |offset| (self.elf.address_of(offset)).is_some_and(|it| hurried.contains(&it));
        self.hurried = offsets
            .iter()
            .copied()
            .filter(|&it| is_hurried(it))
            .collect();
        let frames = offsets.iter().map(|&offset| {
            let scopes = self
                .elf
                .address_of(offset)
                .and_then(|address| scopes.remove(&address));
            self.frames(
                scopes.unwrap_or_else(|| vec![Scope::default()]),
                module,
                offset,
            )
        });
        let frames = frames.collect();
        self.go.iter_mut().for_each(GoTable::release);
        self.functions.release();
        frames
    }

    /// Also gives the addresses whose DWARF there was no time for.
    fn scopes(
        &mut self,
        mut addresses: Vec<u64>,
        lines: bool,
        [budget, of_all]: [&mut Budget; 2],
    ) -> (HashMap<u64, Vec<Scope>>, HashSet<u64>) {
        let mut scopes = HashMap::default();
        addresses.retain(|&address| {
            self.go_scopes(address, lines)
                .map(|found| scopes.insert(address, found))
                .is_none()
        });
        let names = self.functions.names(&addresses);
        let mut hurried = HashSet::default();
        if let Some(dwarf) = &mut self.dwarf {
            addresses.retain(|&address| self.elf.plt_stub(address).is_none());
            let read = budget.spend(of_all, |deadline| dwarf.scopes(&addresses, lines, deadline));
            let read = read.unwrap_or_default();
            hurried.extend(addresses.iter().filter(|it| !read.contains_key(it)));
            scopes.extend(read.into_iter().filter(|(_, found)| !found.is_empty()));
        }
        // A symbol has the whole path of a name, and is the same without debug information.
        for (address, name) in names {
            scopes
                .entry(address)
                .or_insert_with(|| vec![Scope::default()])[0]
                .name = Some(name);
        }
        (scopes, hurried)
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

    fn frames(&self, scopes: Vec<Scope>, module: &Arc<Module>, offset: u64) -> Frames {
        let frames = scopes.into_iter().enumerate().filter_map(|(depth, scope)| {
            let mut frame = match scope.name {
                Some(name) => Frame {
                    name,
                    module: Some(Arc::clone(module)),
                    ..Frame::default()
                },
                None if depth == 0 => self.unnamed_function(module, offset),
                None => return None,
            };
            frame.inlined = depth > 0;
            if let Some((file, line)) = scope.line {
                (frame.file, frame.line) = (Some(file), line);
            }
            Some(frame)
        });
        frames.collect()
    }

    fn unnamed_function(&self, module: &Arc<Module>, offset: u64) -> Frame {
        let address = self.elf.address_of(offset);
        let within = address.and_then(|address| Some(address - self.functions.start(address)?));
        let back = within.filter(|&back| back <= offset).unwrap_or(0);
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
