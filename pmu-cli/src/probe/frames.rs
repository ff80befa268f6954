//! What `.eh_frame` says: where functions lie, named or not, and where they have a stack frame.

use std::ops::Range;

use gimli::{
    BaseAddresses, CfaRule, CieOrFde, EhFrame, EndianSlice, FrameDescriptionEntry, LittleEndian,
    UnwindContext, UnwindSection,
};
use object::{Object, ObjectSection};

use super::{binary::Binary, decode::Machine};

type Bytes<'data> = EndianSlice<'data, LittleEndian>;

pub struct Frames<'data> {
    machine: Machine,
    section: EhFrame<Bytes<'data>>,
    bases: BaseAddresses,
    /// By address.
    entries: Vec<FrameDescriptionEntry<Bytes<'data>>>,
}

impl<'data> Frames<'data> {
    pub fn read(binary: &Binary<'data>) -> Self {
        let (address, data) = (binary.elf.section_by_name(".eh_frame"))
            .and_then(|section| Some((section.address(), section.data().ok()?)))
            .unwrap_or_default();
        let section = EhFrame::new(data, LittleEndian);
        let bases = BaseAddresses::default().set_eh_frame(address);
        let mut entries = Vec::new();
        let mut all = section.entries(&bases);
        while let Ok(Some(entry)) = all.next() {
            if let CieOrFde::Fde(entry) = entry {
                entries.extend(entry.parse(EhFrame::cie_from_offset));
            }
        }
        entries.sort_by_key(FrameDescriptionEntry::initial_address);
        Self {
            machine: binary.machine,
            section,
            bases,
            entries,
        }
    }

    pub fn function_at(&self, address: u64) -> Option<Range<u64>> {
        let entry = self.entry_at(address)?;
        Some(entry.initial_address()..entry.end_address())
    }

    /// Whether the stack is known to be deeper than at the entry, so that a jump is no tail call.
    pub fn inside_frame(&self, address: u64) -> bool {
        let mut context = UnwindContext::new();
        let row = self.entry_at(address).and_then(|entry| {
            (entry.unwind_info_for_address(&self.section, &self.bases, &mut context, address)).ok()
        });
        row.is_some_and(|row| match *row.cfa() {
            CfaRule::RegisterAndOffset { register, offset } => {
                (register.0, offset) != self.machine.frame_at_entry()
            }
            CfaRule::Expression(_) => false,
        })
    }

    fn entry_at(&self, address: u64) -> Option<&FrameDescriptionEntry<Bytes<'data>>> {
        let after = (self.entries).partition_point(|entry| entry.initial_address() <= address);
        self.entries[..after]
            .last()
            .filter(|entry| entry.contains(address))
    }
}
