//! A BPF instruction.

use aya_obj::generated::bpf_insn;

pub const LOAD_WIDE: u8 = 0x18;
pub const LOAD: u8 = 0x01;
pub const STORE_IMMEDIATE: u8 = 0x02;
pub const STORE: u8 = 0x03;
pub const ALU32: u8 = 0x04;
pub const JUMP: u8 = 0x05;
pub const JUMP32: u8 = 0x06;
pub const ALU: u8 = 0x07;
/// The operand is a register, not the immediate.
pub const REGISTER: u8 = 0x08;

pub const ADD: u8 = 0x00;
pub const SUBTRACT: u8 = 0x10;
pub const MULTIPLY: u8 = 0x20;
pub const DIVIDE: u8 = 0x30;
pub const OR: u8 = 0x40;
pub const AND: u8 = 0x50;
pub const SHIFT_LEFT: u8 = 0x60;
pub const SHIFT_RIGHT: u8 = 0x70;
pub const NEGATE: u8 = 0x80;
pub const REMAINDER: u8 = 0x90;
pub const XOR: u8 = 0xa0;
pub const SHIFT_SIGNED: u8 = 0xc0;
pub const MOVE: u8 = 0xb0;
pub const ALWAYS: u8 = 0x00;
pub const CALL: u8 = 0x80;
pub const EXIT: u8 = 0x90;
pub const MEMORY: u8 = 0x60;
pub const ATOMIC: u8 = 0xc0;

pub const FRAME: u8 = 10;
pub const SLOTS: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Instruction {
    pub code: u8,
    pub target: u8,
    pub source: u8,
    pub offset: i16,
    pub immediate: i32,
}

impl Instruction {
    pub fn class(self) -> u8 {
        self.code & 0x07
    }

    pub fn operation(self) -> u8 {
        self.code & 0xf0
    }

    pub fn mode(self) -> u8 {
        self.code & 0xe0
    }

    pub fn has_register_operand(self) -> bool {
        self.code & REGISTER != 0
    }

    /// The bytes that a load or store moves.
    pub fn size(self) -> usize {
        [4, 2, 1, 8][usize::from(self.code >> 3 & 3)]
    }

    /// The places that it takes.
    pub fn width(self) -> usize {
        1 + usize::from(self.code == LOAD_WIDE)
    }

    pub fn is_branch(self) -> bool {
        matches!(self.class(), JUMP | JUMP32) && !matches!(self.operation(), CALL | EXIT)
    }

    pub fn is_local_call(self) -> bool {
        self.code == JUMP | CALL && self.source == 1
    }

    pub fn falls_through(self) -> bool {
        !matches!(self.code ^ JUMP, ALWAYS | EXIT)
    }

    /// Where a branch or a local call at `at` goes.
    pub fn target(self, at: usize) -> usize {
        let distance = if self.is_local_call() {
            self.immediate as isize
        } else {
            self.offset.into()
        };
        (at + 1).wrapping_add_signed(distance)
    }

    /// The register that holds the address of a load or store.
    pub fn base(self) -> Option<u8> {
        match self.class() {
            LOAD => Some(self.source),
            STORE | STORE_IMMEDIATE => Some(self.target),
            _ => None,
        }
    }

    /// The stack slot that a load or store through `base` touches, if nothing else can reach it.
    pub fn private_slot(self, base: u8, shared_from: i32) -> Option<usize> {
        let slot = usize::try_from(-1 - self.offset).ok()? / 8;
        (base == FRAME && slot < SLOTS && slot as i32 * -8 <= shared_from).then_some(slot)
    }
}

/// The lowest offset in the frame whose address is taken. The compiler puts spilled registers
/// below every variable, so what lies below is reached only through the frame pointer itself.
pub fn lowest_taken_address(body: &[Instruction]) -> i32 {
    let taken = body
        .iter()
        .enumerate()
        .filter(|(_, it)| it.source == FRAME && it.class() != LOAD);
    let offset = |(at, it): (usize, &Instruction)| match body.get(at + 1) {
        Some(add)
            if it.code == ALU | MOVE | REGISTER
                && add.code == ALU | ADD
                && add.target == it.target =>
        {
            add.immediate
        }
        _ => i32::MIN,
    };
    taken.map(offset).min().unwrap_or(0)
}

impl From<&bpf_insn> for Instruction {
    fn from(it: &bpf_insn) -> Self {
        Self {
            code: it.code,
            target: it.dst_reg(),
            source: it.src_reg(),
            offset: it.off,
            immediate: it.imm,
        }
    }
}

impl From<Instruction> for bpf_insn {
    fn from(it: Instruction) -> Self {
        let _bitfield_1 = Self::new_bitfield_1(it.target, it.source);
        Self {
            code: it.code,
            _bitfield_align_1: [],
            _bitfield_1,
            off: it.offset,
            imm: it.immediate,
        }
    }
}
