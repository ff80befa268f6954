//! A file's DWARF: finds the unit of each address, and asks it.

use std::{collections::BTreeMap, iter, mem, ops::Range, sync::Arc};

use foldhash::{HashMap, HashSet};
use gimli::{DebugAranges, SectionId};

use super::{
    budget::Deadline,
    lines::Lines,
    names::{Names, Source},
    scopes::covering,
    sections::Sections,
    unit::Unit,
};
use crate::elf::Elf;

const MAX_RANGES: usize = 4 << 20;

/// A function at an address. All but the first are inlined.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    pub name: Option<Arc<str>>,
    /// The line that it is running, which for all but the last is a call.
    pub line: Option<(Arc<str>, u32)>,
}

pub struct Dwarf {
    main: Sections,
    shared: Option<Sections>,
    /// Code by its start, with the offset of its unit.
    units: Vec<(Range<u64>, usize)>,
    has_read_index: bool,
    /// Where the search for units that are not in the index goes on. `None` when it is over.
    unsearched: Option<usize>,
}

impl Dwarf {
    pub fn new(elf: &Arc<Elf>, shared: Option<&Arc<Elf>>) -> Self {
        Self {
            main: Sections::of(elf),
            shared: shared.map(Sections::of),
            units: Vec::new(),
            has_read_index: false,
            unsearched: Some(0),
        }
    }

    pub fn bytes_held(&self) -> usize {
        self.main.bytes_held()
            + self.shared.as_ref().map_or(0, Sections::bytes_held)
            + size_of_val(&*self.units)
    }

    /// Frees all but the list of units. What was compressed is costly to read again.
    pub fn forget(&mut self) {
        self.main.forget();
        self.shared.iter_mut().for_each(Sections::forget);
    }

    /// The scopes of each address, outermost first: none where no unit covers it. An address that
    /// there was no time for is left out.
    pub fn scopes(
        &mut self,
        addresses: &[u64],
        lines: bool,
        deadline: &Deadline,
    ) -> HashMap<u64, Vec<Scope>> {
        self.find_units(addresses, deadline);
        self.main.start_over();
        let mut scopes = HashMap::default();
        let mut by_unit = BTreeMap::<usize, Vec<u64>>::new();
        for &address in addresses {
            match self.unit_of(address) {
                Some(unit) => by_unit.entry(unit).or_default().push(address),
                None if deadline.was_hit() => {}
                None => _ = scopes.insert(address, Vec::new()),
            }
        }
        for (unit, mut addresses) in by_unit.into_iter().take_while(|_| !deadline.has_passed()) {
            addresses.sort_unstable();
            let found = self.ask_unit(unit, &addresses, lines, deadline);
            if !deadline.was_hit() {
                let found = found.into_iter().flatten().chain(iter::repeat(Vec::new()));
                scopes.extend(addresses.into_iter().zip(found));
            }
            self.main.release();
            self.shared.iter_mut().for_each(Sections::release);
        }
        scopes
    }

    fn ask_unit(
        &self,
        start: usize,
        addresses: &[u64],
        lines: bool,
        deadline: &Deadline,
    ) -> Option<Vec<Vec<Scope>>> {
        self.main
            .get(SectionId::DebugInfo)
            .expect(start..self.main.unit_end(start)?);
        let mut dwarf = self.main.dwarf();
        self.shared
            .iter()
            .for_each(|shared| dwarf.set_sup(shared.dwarf()));
        let shared = self.shared.as_ref().zip(dwarf.sup());
        let mut names = Names::new(
            Source {
                sections: &self.main,
                dwarf: &dwarf,
            },
            shared.map(|(sections, dwarf)| Source { sections, dwarf }),
        );
        let unit = Unit::open(&self.main, &dwarf, start)?;
        let mut table = lines.then(|| Lines::of(&self.main, &unit)).flatten();
        let innermost = table
            .as_ref()
            .map(|table| table.find(addresses, deadline))
            .unwrap_or_default();

        let chains = covering(&unit, addresses, deadline).into_iter().enumerate();
        let scopes = chains.map(|(index, chain)| {
            let calls = chain.iter().skip(1).map(|inlined| inlined.call);
            let lines = calls.chain([innermost.get(index).copied().flatten()]);
            let scopes = lines.enumerate().map(|(depth, line)| Scope {
                name: chain
                    .get(depth)
                    .and_then(|function| names.of(&unit, function.entry)),
                line: line.and_then(|line| table.as_mut()?.resolve(line)),
            });
            scopes.collect()
        });
        Some(scopes.collect())
    }

    fn unit_of(&self, address: u64) -> Option<usize> {
        let after = self
            .units
            .partition_point(|(code, _)| code.start <= address);
        let (code, unit) = &self.units[after.checked_sub(1)?];
        code.contains(&address).then_some(*unit)
    }

    fn find_units(&mut self, addresses: &[u64], deadline: &Deadline) {
        if !addresses.is_empty() && !mem::replace(&mut self.has_read_index, true) {
            self.read_index();
            self.units.sort_unstable_by_key(|(code, _)| code.start);
        }
        // Clang leaves its units out of the index. But startup code is in no unit either, and is
        // not worth decompressing everything for.
        let is_cheap = self.units.is_empty()
            || self.unsearched != Some(0)
            || !self.main.get(SectionId::DebugInfo).is_compressed();
        let is_unknown = |&address: &u64| self.unit_of(address).is_none();
        if let Some(start) = self.unsearched
            && is_cheap
            && addresses.iter().any(is_unknown)
        {
            self.unsearched = self.read_unindexed_units(start, deadline);
            self.units.sort_unstable_by_key(|(code, _)| code.start);
        }
    }

    fn read_index(&mut self) -> Option<()> {
        let mut lists =
            DebugAranges::from(self.main.get(SectionId::DebugAranges).reader()).headers();
        loop {
            let list = lists.next().ok()??;
            let mut entries = list.entries();
            while let Ok(Some(entry)) = entries.next() {
                let range = entry.range();
                add(
                    &mut self.units,
                    range.begin..range.end,
                    list.debug_info_offset().0,
                );
            }
        }
    }

    /// Returns where the deadline stopped it.
    fn read_unindexed_units(&mut self, mut start: usize, deadline: &Deadline) -> Option<usize> {
        let indexed: HashSet<_> = self.units.iter().map(|&(_, unit)| unit).collect();
        while !deadline.has_passed() {
            let end = self.main.unit_end(start)?;
            if !indexed.contains(&start) {
                let dwarf = self.main.dwarf();
                if let Some(unit) = Unit::open(&self.main, &dwarf, start) {
                    unit.code(|code| add(&mut self.units, code, start));
                }
            }
            self.main.release();
            start = end;
        }
        Some(start)
    }
}

fn add(units: &mut Vec<(Range<u64>, usize)>, code: Range<u64>, unit: usize) {
    // The linker leaves discarded functions at address 0.
    if code.start != 0 && !code.is_empty() && units.len() < MAX_RANGES {
        units.push((code, unit));
    }
}
