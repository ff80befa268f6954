//! arm64. Every instruction is one word, and the few kinds that matter are told by a mask.

use super::{Flow, Instruction, Target};

/// As the destination of an addition or the base of a load or store.
const STACK_POINTER: usize = 31;

#[derive(Clone, Copy)]
struct Word {
    bits: u32,
    address: u64,
}

pub fn decode(code: &[u8], address: u64) -> Result<Vec<Instruction>, u64> {
    if !address.is_multiple_of(4) || !code.len().is_multiple_of(4) {
        return Err(address);
    }
    let mut registers = [Target::Unknown; 32];
    let instructions = words(code, address).map(|word| {
        let flow = word.flow(&registers);
        let mut reference = None;
        if flow == Flow::Next && !word.is_store() && !word.is_conditional_compare() {
            let value = word.result(&registers);
            registers[word.register(0)] = value;
            // `adrp` gives only a page, and `adr` the base of a `switch`.
            if let (Target::Constant(address) | Target::Loaded(address), false) =
                (value, word.is(0x1f00_0000, 0x1000_0000))
            {
                reference = Some(address);
            }
        }
        Instruction {
            address: word.address,
            end: word.address + 4,
            flow,
            reference,
            probeable: word.probeable(),
            moves_stack: word.moves_stack(),
        }
    });
    Ok(instructions.collect())
}

pub fn mentions(code: &[u8], address: u64, wanted: impl Fn(u64) -> bool) -> Vec<u64> {
    let calls = words(code, address).filter(|word| word.is(0xfc00_0000, 0x9400_0000));
    let calls = calls.filter(|call| wanted(call.relative(0, 26)));
    calls.map(|call| call.address).collect()
}

fn words(code: &[u8], address: u64) -> impl Iterator<Item = Word> {
    let words = (address..).step_by(4).zip(code.as_chunks().0);
    words.map(|(address, &bytes)| Word {
        bits: u32::from_le_bytes(bytes),
        address,
    })
}

impl Word {
    fn is(self, mask: u32, pattern: u32) -> bool {
        self.bits & mask == pattern
    }

    fn field(self, lowest: u32, width: u32) -> u64 {
        u64::from(self.bits >> lowest) & ((1 << width) - 1)
    }

    fn signed(self, lowest: u32, width: u32) -> i64 {
        (self.field(lowest, width).cast_signed() << (64 - width)) >> (64 - width)
    }

    fn register(self, lowest: u32) -> usize {
        self.field(lowest, 5) as usize
    }

    fn relative(self, lowest: u32, width: u32) -> u64 {
        self.address
            .wrapping_add_signed(self.signed(lowest, width) * 4)
    }

    fn flow(self, registers: &[Target; 32]) -> Flow {
        let through_register = registers[self.register(5)];
        match self {
            _ if self.is(0xfc00_0000, 0x1400_0000) => {
                Flow::Jump(Target::Direct(self.relative(0, 26)))
            } // b
            _ if self.is(0xfc00_0000, 0x9400_0000) => {
                Flow::Call(Target::Direct(self.relative(0, 26)))
            } // bl
            _ if self.is(0xff00_0000, 0x5400_0000) => Flow::Branch(self.relative(5, 19)), // b.cond
            _ if self.is(0x7e00_0000, 0x3400_0000) => Flow::Branch(self.relative(5, 19)), // cbz, cbnz
            _ if self.is(0x7e00_0000, 0x3600_0000) => Flow::Branch(self.relative(5, 14)), // tbz, tbnz
            // br, blr and ret, with or without pointer authentication
            _ if self.is(0xfeff_f000, 0xd61f_0000) => Flow::Jump(through_register),
            _ if self.is(0xfeff_f000, 0xd63f_0000) => Flow::Call(through_register),
            _ if self.is(0xffff_f000, 0xd65f_0000) => Flow::Return,
            // nop and bti; brk and udf
            _ if self.bits == 0xd503_201f || self.is(0xffff_ff3f, 0xd503_241f) => Flow::Idle,
            _ if self.is(0xffe0_001f, 0xd420_0000) || self.is(0xffff_0000, 0) => Flow::Stop,
            _ => Flow::Next,
        }
    }

    /// What it leaves in its destination register.
    fn result(self, registers: &[Target; 32]) -> Target {
        let distance = self.signed(5, 19) * 4 + self.field(29, 2).cast_signed();
        let immediate = self.field(10, 12);
        match registers[self.register(5)] {
            // adrp and adr
            _ if self.is(0x9f00_0000, 0x9000_0000) => {
                Target::Constant((self.address & !0xfff).wrapping_add_signed(distance << 12))
            }
            _ if self.is(0x9f00_0000, 0x1000_0000) => {
                Target::Constant(self.address.wrapping_add_signed(distance))
            }
            // add of two registers, and mov
            _ if self.is(0xff00_0000, 0x8b00_0000) => Target::Sum,
            _ if self.is(0xffe0_ffe0, 0xaa00_03e0) => registers[self.register(16)],
            // add of a number; ldr at a fixed offset; ldr by an index
            Target::Constant(base) if self.is(0xffc0_0000, 0x9100_0000) => {
                Target::Constant(base.wrapping_add(immediate))
            }
            Target::Constant(base) if self.is(0xffc0_0000, 0xf940_0000) => {
                Target::Loaded(base.wrapping_add(immediate * 8))
            }
            Target::Constant(base) if self.is(0xffe0_0c00, 0xf860_0800) => Target::Table(base),
            _ => Target::Unknown,
        }
    }

    fn is_store(self) -> bool {
        self.is(0x3ac0_0000, 0x3800_0000) || self.is(0x3a40_0000, 0x2800_0000)
    }

    fn is_conditional_compare(self) -> bool {
        self.is(0x1fe0_0000, 0x1a40_0000)
    }

    fn moves_stack(self) -> bool {
        let sets_no_flags = self.is(0x3f00_0000, 0x1100_0000) || self.is(0x3fe0_0000, 0x0b20_0000);
        let writes_back = self.is(0x3a80_0000, 0x2880_0000) || self.is(0x3b20_0400, 0x3800_0400);
        sets_no_flags && self.register(0) == STACK_POINTER
            || writes_back && self.register(5) == STACK_POINTER
    }

    /// The kernel emulates plain branches and steps most else, but not these.
    fn probeable(self) -> bool {
        let authenticated_branch = self.is(0xfe00_0800, 0xd600_0800);
        let exception = self.is(0xff00_0000, 0xd400_0000) || self.is(0xffff_0000, 0);
        let writes_system_register =
            self.is(0xfff0_0000, 0xd510_0000) || self.is(0xfff8_f01f, 0xd500_401f);
        let waits = self.is(0xffff_ff1f, 0xd503_201f) && self.bits != 0xd503_201f;
        let loads_literal = self.is(0x3b00_0000, 0x1800_0000);
        let exclusive = self.is(0x3f80_0000, 0x0800_0000);
        let copies_memory = self.is(0x3b20_0c00, 0x1900_0400);
        !(authenticated_branch
            || exception
            || writes_system_register
            || waits
            || loads_literal
            || exclusive
            || copies_memory)
    }
}
