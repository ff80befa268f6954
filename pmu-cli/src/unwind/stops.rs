//! What is known of each address that a walk passes. Most frames are those of the samples before,
//! so this spares them the search of mappings and rules.

use indexmap::IndexMap;

use super::{
    Place, UserStack,
    processes::{Processes, Version},
    rules::{Rule, Rules, Site},
    step::Registers,
};

const MAX_STOPS: usize = 4096;

pub struct Stop {
    pub place: Place,
    pub site: Site,
}

#[derive(Default)]
pub struct Stops {
    pub processes: Processes,
    pub rules: Rules,
    /// By the mappings, the instruction pointer and whether a call returns there.
    pub known: IndexMap<(Version, u64, bool), Stop, foldhash::fast::RandomState>,
    /// That of the sample's mappings.
    version: Version,
}

impl Stops {
    /// Indices last until this is called again. False when the sample has no user stack.
    pub fn prepare(&mut self, stack: &UserStack) -> bool {
        if self.known.len() > MAX_STOPS {
            self.known.clear();
        }
        let version = self.processes.prepare(stack.pid, stack.tid, stack.ip);
        version.map(|version| self.version = version).is_some()
    }

    /// An index into `known`, or `None` outside every mapping.
    #[inline]
    pub fn find(&mut self, stack: &UserStack, registers: &Registers) -> Option<usize> {
        let key = (self.version, registers.ip, registers.is_return);
        self.known.get_index_of(&key).or_else(|| {
            let stop = self.look_up(stack, registers)?;
            Some(self.known.insert_full(key, stop).0)
        })
    }

    #[cold]
    fn look_up(&mut self, stack: &UserStack, registers: &Registers) -> Option<Stop> {
        let mut place = (self.processes).place(stack.pid, stack.tid, registers.address())?;
        let mut site = Site::UNKNOWN;
        if let Place::File { binary, offset } = &mut place {
            site = self.rules.site(binary, *offset, registers.is_return);
            // No call precedes a trampoline, so the byte before it is another function's.
            if let (Rule::Signal, _) | (Rule::Entry, None) = (&site.rule, site.call) {
                *offset += u64::from(registers.is_return);
            }
        }
        Some(Stop { place, site })
    }

    /// Places keep their files open.
    pub fn retire(&mut self) {
        self.known.clear();
        self.rules.retire();
        self.processes.retire();
    }
}
