//! A file's functions: their names, extents and instructions.

use std::ops::Range;

use anyhow::Result;
use gimli::{CfaRule, UnwindContext};

use super::{
    binary::Binary,
    decode::{Body, Flow, Target},
    symbols::{self, MOVED_OUT, Symbol},
};
use crate::{bad_input, elf::UnwindTable};

/// Decoded, code takes tens of times its size.
pub const MAX_CODE_BYTES: u64 = 4 << 20;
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
    unwind: Vec<UnwindTable>,
}

impl<'data> Program<'data> {
    pub fn new(binary: &'data Binary<'data>) -> Result<Self> {
        Ok(Self {
            binary,
            symbols: symbols::read(binary)?,
            unwind: UnwindTable::all(&binary.file),
        })
    }

    /// Whether the stack is known to be deeper than at the entry, so that a jump is no tail call.
    pub fn inside_frame(&self, address: u64) -> bool {
        let row = |table: &UnwindTable| table.row(address, &mut UnwindContext::new());
        self.unwind
            .iter()
            .find_map(row)
            .is_some_and(|(row, _)| match row.cfa {
                CfaRule::RegisterAndOffset { register, offset } => {
                    (register.0, offset) != self.binary.machine.frame_at_entry()
                }
                CfaRule::Expression(_) => false,
            })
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

    /// Before 1.18 Go's table had another layout, and x86-64 kept the goroutine in no register.
    pub fn check_goroutine_register(&self, address: u64) -> Result<()> {
        let is_old = self.binary.sections(".noptrdata").next().is_some()
            && !self.symbols.iter().any(|symbol| symbol.go);
        let is_assembly = self.is_go(address)
            && (self.symbols.iter())
                .any(|symbol| symbol.range.start == address && symbol.name.ends_with(".abi0"));
        match (is_old, is_assembly) {
            (true, _) => Err(bad_input!(
                "it was built with a Go older than 1.18, whose goroutines cannot be followed"
            )),
            (_, true) => Err(bad_input!(
                "it is Go assembly, whose goroutine is unknown; probe its caller"
            )),
            _ => Ok(()),
        }
    }

    /// Unwind tables have the functions that were stripped.
    pub fn function_at(&self, address: u64) -> Option<Range<u64>> {
        let named = self.symbol_at(address).map(|symbol| symbol.range.clone());
        named.or_else(|| self.unwind.iter().find_map(|table| table.function(address)))
    }

    /// The parts that the compiler moved out of the function at `address`.
    pub fn cold_parts(&self, address: u64) -> Vec<Range<u64>> {
        let Some(function) = self.symbol_at(address) else {
            return Vec::new();
        };
        let is_part = |name: &str| {
            name.strip_prefix(&*function.name)
                .is_some_and(|rest| MOVED_OUT.iter().any(|mark| rest.starts_with(mark)))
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
        if range.end.saturating_sub(range.start) > MAX_CODE_BYTES {
            return Err(bad_input!(
                "the function at {:#x} is over 4 MiB",
                range.start
            ));
        }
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
        let last = instructions
            .iter()
            .find(|last| !matches!(last.flow, Flow::Next | Flow::Idle))?;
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
