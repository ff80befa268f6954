//! Machine code, reduced to what decides where a probe may go.

mod arm64;
mod x86;

use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Machine {
    X86_64,
    Arm64,
}

#[derive(Clone, Debug)]
pub struct Instruction {
    pub address: u64,
    pub end: u64,
    pub flow: Flow,
    /// An address that it computes or reads.
    pub reference: Option<u64>,
    /// The kernel can step or emulate it, and does so correctly.
    pub probeable: bool,
    pub moves_stack: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Next,
    /// Does nothing: padding, or a landing mark for indirect branches.
    Idle,
    /// Traps.
    Stop,
    Return,
    Call(Target),
    Jump(Target),
    /// A conditional jump.
    Branch(u64),
}

/// Where a jump or call goes. For a register it is a guess, from the last instruction before the
/// jump that wrote to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    Direct(u64),
    /// To the word at this address.
    Slot(u64),
    /// To a register that was set to this address.
    Constant(u64),
    /// To a register that was loaded from this address.
    Loaded(u64),
    /// To an element of the table of addresses that starts here.
    Table(u64),
    /// To a base plus an offset, as a `switch` compiles to.
    Sum,
    Unknown,
}

impl Machine {
    /// Fails with the address of bytes that are no instruction.
    pub fn decode(self, code: &[u8], address: u64) -> Result<Vec<Instruction>, u64> {
        match self {
            Self::X86_64 => x86::decode(code, address),
            Self::Arm64 => arm64::decode(code, address),
        }
    }

    /// Places in `code` that may call or mention an address that `wanted` accepts, found without
    /// decoding. Some may lie inside other instructions.
    pub fn mentions(self, code: &[u8], address: u64, wanted: impl Fn(u64) -> bool) -> Vec<u64> {
        match self {
            Self::X86_64 => x86::mentions(code, address, wanted),
            Self::Arm64 => arm64::mentions(code, address, wanted),
        }
    }

    /// The DWARF number of the stack pointer, and how far the caller's lies above it at an entry.
    pub fn frame_at_entry(self) -> (u16, i64) {
        match self {
            Self::X86_64 => (7, 8),
            Self::Arm64 => (31, 0),
        }
    }
}

/// A function, or a part of one that lies elsewhere, decoded.
pub struct Body {
    pub range: Range<u64>,
    pub instructions: Vec<Instruction>,
}

impl Body {
    /// The instructions from `address` on; none unless one starts there.
    pub fn from(&self, address: u64) -> &[Instruction] {
        let index = (self.instructions).binary_search_by_key(&address, |found| found.address);
        index.map_or(&[], |index| &self.instructions[index..])
    }
}

impl Instruction {
    /// Where it may jump directly.
    pub fn jump_target(&self) -> Option<u64> {
        match self.flow {
            Flow::Jump(Target::Direct(target)) | Flow::Branch(target) => Some(target),
            _ => None,
        }
    }
}
