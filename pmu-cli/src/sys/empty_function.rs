//! Functions that do nothing, on which the cost of a pair of probes is measured.
//!
//! The kernel emulates some instructions under a probe and single-steps the others, at several
//! times the cost, so there is one function for each kind of first instruction.

use std::arch::naked_asm;

pub struct EmptyFunction {
    pub call: extern "C" fn(),
    /// From the entry to the return instruction.
    pub return_offset: u64,
}

#[cfg(target_arch = "x86_64")]
pub fn like(first_instruction: [u8; 4]) -> EmptyFunction {
    // SAFETY: restores the one register that it pushes, and returns.
    #[unsafe(naked)]
    extern "C" fn emulated() {
        naked_asm!("push rbp", "pop rbp", "ret")
    }
    // SAFETY: changes only a register that callers do not keep, and returns.
    #[unsafe(naked)]
    extern "C" fn stepped() {
        naked_asm!("xor eax, eax", "ret")
    }
    let is_emulated = matches!(
        first_instruction,
        [0x50..=0x57 | 0x70..=0x7f | 0x90 | 0xe8 | 0xe9 | 0xeb, ..] | [0x41, 0x50..=0x57, ..]
    );
    EmptyFunction {
        call: if is_emulated { emulated } else { stepped },
        return_offset: 2,
    }
}

#[cfg(target_arch = "aarch64")]
pub fn like(first_instruction: [u8; 4]) -> EmptyFunction {
    // SAFETY: changes only a register that callers do not keep, and returns.
    #[unsafe(naked)]
    extern "C" fn emulated() {
        naked_asm!("adr x0, .", "ret")
    }
    // SAFETY: as above.
    #[unsafe(naked)]
    extern "C" fn stepped() {
        naked_asm!("mov x0, #0", "ret")
    }
    let word = u32::from_le_bytes(first_instruction);
    let (is_address, is_branch) = (
        word & 0x1f00_0000 == 0x1000_0000,
        word & 0x1c00_0000 == 0x1400_0000,
    );
    let is_hint = word >> 24 == 0xd5;
    EmptyFunction {
        call: if is_address || (is_branch && !is_hint) {
            emulated
        } else {
            stepped
        },
        return_offset: 4,
    }
}
