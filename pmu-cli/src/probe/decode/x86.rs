//! x86-64, through iced.

use iced_x86::{
    Decoder, DecoderOptions, EncodingKind, FlowControl, Instruction as Raw, Mnemonic, OpKind,
    Register,
};

use super::{Flow, Instruction, Target};

pub fn decode(code: &[u8], address: u64) -> Result<Vec<Instruction>, u64> {
    let mut registers = Registers([Target::Unknown; 16]);
    let mut instructions = Vec::new();
    for raw in Decoder::with_ip(64, code, address, DecoderOptions::NONE) {
        if raw.is_invalid() {
            return Err(raw.ip());
        }
        let flow = flow(&raw, &registers);
        registers.update(&raw, flow);
        instructions.push(Instruction {
            address: raw.ip(),
            end: raw.next_ip(),
            flow,
            reference: reference(&raw),
            probeable: probeable(&raw),
            moves_stack: raw.is_stack_instruction()
                || raw.op0_register() == Register::RSP && raw.mnemonic() != Mnemonic::Cmp,
        });
    }
    Ok(instructions)
}

/// Calls and operands that are relative to the instruction pointer end in a 32-bit distance.
pub fn mentions(code: &[u8], address: u64, wanted: impl Fn(u64) -> bool) -> Vec<u64> {
    const CALL: u8 = 0xe8;
    let is_relative_operand = |modrm: u8| modrm & 0xc7 == 0x05;
    (address..)
        .zip(code.array_windows())
        .filter(|&(place, &[before, distance @ ..]): &(u64, &[u8; 5])| {
            let distance = i32::from_le_bytes(distance).into();
            (before == CALL || is_relative_operand(before))
                && wanted((place + 5).wrapping_add_signed(distance))
        })
        .map(|(place, _)| place)
        .collect()
}

fn flow(raw: &Raw, registers: &Registers) -> Flow {
    let target = || match raw.op0_kind() {
        OpKind::NearBranch64 => Target::Direct(raw.near_branch_target()),
        OpKind::Register => registers.get(raw.op0_register()),
        _ if raw.is_ip_rel_memory_operand() => Target::Slot(raw.ip_rel_memory_address()),
        _ => registers.load(raw),
    };
    match (raw.mnemonic(), raw.flow_control()) {
        (Mnemonic::Nop | Mnemonic::Endbr64, _) => Flow::Idle,
        (Mnemonic::Int3 | Mnemonic::Hlt, _) | (_, FlowControl::Exception) => Flow::Stop,
        (Mnemonic::Call, _) => Flow::Call(target()),
        (Mnemonic::Jmp, _) => Flow::Jump(target()),
        (_, FlowControl::ConditionalBranch) => Flow::Branch(raw.near_branch_target()),
        (_, FlowControl::Return) => Flow::Return,
        _ => Flow::Next,
    }
}

fn reference(raw: &Raw) -> Option<u64> {
    if raw.is_ip_rel_memory_operand() {
        return Some(raw.ip_rel_memory_address());
    }
    // Code that is not position independent has addresses as plain numbers.
    raw.op_kinds().find_map(|kind| match kind {
        OpKind::Memory if raw.memory_base() == Register::None => Some(raw.memory_displacement64()),
        OpKind::Immediate32 => Some(raw.immediate32().into()),
        OpKind::Immediate32to64 => u64::try_from(raw.immediate32to64()).ok(),
        _ => None,
    })
}

/// The kernel refuses some prefixes and opcodes. It also takes the opcode of a vector instruction
/// for a plain one, so it would emulate `vzeroupper` as a conditional jump and harm the program.
fn probeable(raw: &Raw) -> bool {
    let segment = raw.segment_prefix();
    raw.encoding() == EncodingKind::Legacy
        && matches!(segment, Register::None | Register::FS | Register::GS)
        && !(raw.has_lock_prefix() || raw.is_privileged() || raw.is_string_instruction())
        && !raw.op0_register().is_segment_register()
        && !matches!(raw.mnemonic(), Mnemonic::Syscall | Mnemonic::Xbegin)
        && !matches!(
            raw.flow_control(),
            FlowControl::Interrupt | FlowControl::Exception
        )
}

/// What each general register was last set to, in the order of addresses.
struct Registers([Target; 16]);

impl Registers {
    fn get(&self, register: Register) -> Target {
        match register.is_gpr64() {
            true => self.0[register.number()],
            false => Target::Unknown,
        }
    }

    fn load(&self, raw: &Raw) -> Target {
        let displacement = raw.memory_displacement64();
        match (raw.memory_base(), raw.memory_index_scale()) {
            (Register::RIP, _) => Target::Loaded(raw.ip_rel_memory_address()),
            (Register::None, 8) => Target::Table(displacement),
            (base, 8) => match self.get(base) {
                Target::Constant(table) => Target::Table(table.wrapping_add(displacement)),
                _ => Target::Unknown,
            },
            _ => Target::Unknown,
        }
    }

    fn update(&mut self, raw: &Raw, flow: Flow) {
        match flow {
            Flow::Next => {}
            Flow::Call(_) => return self.0[Register::RAX.number()] = Target::Unknown,
            // What follows is reached from elsewhere, where only a hoisted address still holds.
            Flow::Jump(_) | Flow::Return => {
                let sums = self.0.iter_mut().filter(|value| **value == Target::Sum);
                return sums.for_each(|value| *value = Target::Unknown);
            }
            _ => return,
        }
        let value = match (raw.mnemonic(), raw.op1_kind()) {
            (Mnemonic::Cmp | Mnemonic::Test | Mnemonic::Push, _) => return,
            (Mnemonic::Mov, OpKind::Memory) => self.load(raw),
            (Mnemonic::Mov, OpKind::Register) => self.get(raw.op1_register()),
            (Mnemonic::Lea, _) if raw.is_ip_rel_memory_operand() => {
                Target::Constant(raw.ip_rel_memory_address())
            }
            (Mnemonic::Lea, _) if raw.memory_index() != Register::None => Target::Sum,
            (Mnemonic::Add, OpKind::Register) => Target::Sum,
            _ => Target::Unknown,
        };
        if raw.op0_register().is_gpr() {
            self.0[raw.op0_register().full_register().number()] = value;
        }
    }
}
