//! Recognizes the few instructions that tell about a stack where no table does.

use std::ops::Range;

use super::{ARM64, Elf};

/// The instruction that left a return address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Call {
    /// To a function that begins this far from the return address.
    Direct(i32),
    Indirect,
}

impl Elf {
    /// The call that ends at `address`, if the bytes there can be one.
    pub fn call_before(&self, address: u64) -> Option<Call> {
        let code: [u8; 8] = self.loaded(address.checked_sub(8)?)?;
        let last = i32::from_le_bytes(*code.last_chunk()?);
        if ARM64 {
            return match last as u32 {
                bl if bl >> 26 == 0b10_0101 => Some(Call::Direct((last << 6 >> 4) - 4)),
                // BLR, and its forms that authenticate the pointer.
                blr if blr & 0xfeff_f000 == 0xd63f_0000 => Some(Call::Indirect),
                _ => None,
            };
        }
        if code[3] == 0xe8 {
            return Some(Call::Direct(last));
        }
        // FF /2, in each length that its operand can give it.
        let indirect = |len: usize| code[8 - len] == 0xff && code[9 - len] >> 3 & 7 == 2;
        [2, 3, 4, 6, 7]
            .into_iter()
            .any(indirect)
            .then_some(Call::Indirect)
    }

    /// Whether `address` is at one of the two instructions that signal handlers return to, or
    /// just after them, as it is while the kernel runs their `rt_sigreturn`.
    pub fn is_signal_return(&self, address: u64) -> bool {
        let (code, stops): (&[u8], _) = if ARM64 {
            (&[0x68, 0x11, 0x80, 0xd2, 0x01, 0, 0, 0xd4], [0, 4, 8])
        } else {
            (&[0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05], [0, 7, 9])
        };
        let around = address
            .checked_sub(9)
            .and_then(|start| self.loaded::<18>(start));
        around.is_some_and(|around| {
            stops
                .iter()
                .any(|stop| around[9 - stop..].starts_with(code))
        })
    }

    /// Whether `address` is where glibc's `makecontext` has a coroutine return to.
    pub fn is_context_return(&self, address: u64) -> bool {
        // MOV %rbx, %rsp, perhaps after ENDBR64.
        let is_it = |code: [u8; 7]| {
            code[..3] == [0x48, 0x89, 0xdc] || code[3..] == [0xfa, 0x48, 0x89, 0xdc]
        };
        !ARM64 && self.loaded(address).is_some_and(is_it)
    }

    /// The addresses of the PLT stub that holds `address`.
    pub fn plt_stub(&self, address: u64) -> Option<Range<u64>> {
        let section = self.code_section_at(address)?;
        let starts_with_endbr = || self.loaded(section.address) == Some([0xf3, 0x0f, 0x1e, 0xfa]);
        let size = match &*section.name {
            ".plt.got" if !ARM64 && !starts_with_endbr() => 8,
            ".plt" | ".plt.got" | ".plt.sec" | ".iplt" => 16,
            _ => return None,
        };
        let start = address - (address - section.address) % size;
        Some(start..start.checked_add(size)?)
    }

    /// The address of the pointer that a PLT stub jumps through.
    pub fn plt_slot(&self, stub: &Range<u64>) -> Option<u64> {
        let code: [u8; 16] = self.loaded(stub.start)?;
        let word = |at: usize| Some(i32::from_le_bytes(*code.get(at..)?.first_chunk()?));
        if ARM64 {
            // ADRP x16, then LDR x17, [x16, offset].
            let at = [0, 4]
                .into_iter()
                .find(|&at| word(at).is_some_and(is_adrp_x16))?;
            let (adrp, ldr) = (word(at)?, word(at + 4)?);
            let pages = i64::from(adrp << 8 >> 13 << 2 | adrp >> 29 & 3);
            let offset = (pages << 12) + i64::from(ldr >> 10 & 0xfff) * 8;
            return (stub.start & !0xfff).checked_add_signed(offset);
        }
        // JMP *offset(%rip), perhaps after ENDBR64 and a BND prefix.
        let at = [0, 1, 4, 5]
            .into_iter()
            .find(|&at| code[at..at + 2] == [0xff, 0x25])?;
        (stub.start).checked_add_signed(at as i64 + 6 + i64::from(word(at + 2)?))
    }
}

fn is_adrp_x16(instruction: i32) -> bool {
    instruction as u32 & 0x9f00_001f == 0x9000_0010
}
