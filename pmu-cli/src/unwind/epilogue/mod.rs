//! Finds the caller of x86-64 code that has no table, by reading on to where it returns.
//!
//! musl, busybox and most assembly have neither tables nor frame pointers.

mod path;

use std::collections::VecDeque;

use foldhash::HashSet;
use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic};

use self::path::Path;
pub use self::path::{Epilogue, Saved};
use crate::elf::Elf;

const MAX_INSTRUCTIONS: usize = 4096;
const CHUNK_BYTES: usize = 512;

/// `is_return` says that a call ends at `address`. Ways with the fewest calls are tried first,
/// since any call may be one that never returns.
pub fn find(elf: &Elf, address: u64, is_return: bool) -> Option<Epilogue> {
    let mut first = Path::starting_at(address);
    if is_return {
        first.call();
    }
    let (mut paths, mut seen) = (VecDeque::from([first]), HashSet::default());
    let mut code = Code::new(elf);
    while let Some(mut path) = paths.pop_front() {
        if !seen.insert(path.address) {
            continue;
        }
        let Some(instruction) = code.run_straight(&mut path) else {
            continue;
        };
        let target = instruction.near_branch_target();
        match instruction.flow_control() {
            FlowControl::UnconditionalBranch => paths.push_front(path.continued_at(target)),
            FlowControl::ConditionalBranch => {
                paths.push_front(path.continued_at(target));
                paths.push_front(path);
            }
            _ if instruction.mnemonic() == Mnemonic::Call => {
                path.call();
                paths.push_back(path);
            }
            flow => {
                // A jump through a pointer at a fixed address is a tail call.
                let leaves = flow == FlowControl::Return
                    || flow == FlowControl::IndirectBranch
                        && instruction.is_ip_rel_memory_operand();
                if leaves && let Some(epilogue) = path.epilogue() {
                    return Some(epilogue);
                }
            }
        }
    }
    None
}

/// A file's instructions, up to a limit.
struct Code<'a> {
    elf: &'a Elf,
    start: u64,
    bytes: Vec<u8>,
    instructions_left: usize,
}

impl<'a> Code<'a> {
    fn new(elf: &'a Elf) -> Self {
        Self {
            elf,
            start: 0,
            bytes: Vec::new(),
            instructions_left: MAX_INSTRUCTIONS,
        }
    }

    /// Executes up to an instruction that may lead elsewhere, and leaves the path just after that.
    fn run_straight(&mut self, path: &mut Path) -> Option<Instruction> {
        loop {
            self.instructions_left = self.instructions_left.checked_sub(1)?;
            let instruction = self.decode(path.address).or_else(|| {
                self.load(path.address)?;
                self.decode(path.address)
            })?;
            path.address = instruction.next_ip();
            match (instruction.mnemonic(), instruction.flow_control()) {
                (Mnemonic::Hlt, _) => return None,
                (Mnemonic::Syscall, _) | (_, FlowControl::Next) => path.execute(&instruction),
                _ => return Some(instruction),
            }
        }
    }

    fn decode(&self, address: u64) -> Option<Instruction> {
        let bytes = self
            .bytes
            .get(address.checked_sub(self.start)? as usize..)?;
        let instruction = Decoder::with_ip(64, bytes, address, DecoderOptions::NONE).decode();
        (!instruction.is_invalid()).then_some(instruction)
    }

    fn load(&mut self, address: u64) -> Option<()> {
        let mut code = self.elf.loaded_from(address).filter(|it| it.executable)?;
        code.size = code.size.min(CHUNK_BYTES as u64);
        (self.start, self.bytes) = (address, self.elf.contents(&code, code.size)?);
        Some(())
    }
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use gimli::{CfaRule, UnwindContext};

    use super::*;
    use crate::{elf::UnwindTable, unwind::address_space::AddressSpace};

    /// The C library's tables are the known answer for its code.
    #[test]
    fn it_agrees_with_the_tables_of_the_c_library() {
        let space = AddressSpace::read("self");
        let mut paths = space.iter().filter_map(|it| Some(&it.file.as_ref()?.path));
        let path = paths.find(|path| path.ends_with("libc.so.6")).unwrap();
        let elf = Elf::parse(std::fs::File::open(path).unwrap()).unwrap();
        let (table, text) = (&UnwindTable::all(&elf)[0], elf.section(".text").unwrap());
        let code = elf.contents(text, u64::MAX).unwrap();
        let (mut context, mut random) = (UnwindContext::new(), fastrand::Rng::with_seed(1));
        let (mut right, mut wrong, mut unknown) = (0, Vec::new(), 0);
        for instruction in Decoder::with_ip(64, &code, text.address, DecoderOptions::NONE) {
            let is_call = instruction.mnemonic() == Mnemonic::Call;
            let is_padding = matches!(instruction.mnemonic(), Mnemonic::Nop | Mnemonic::Xchg);
            if is_padding || random.u32(..if is_call { 4 } else { 40 }) != 0 {
                continue;
            }
            let row = table.row(instruction.ip(), &mut context);
            let Some(CfaRule::RegisterAndOffset { register, offset }) = row.map(|it| it.0.cfa)
            else {
                continue;
            };
            let address = [instruction.ip(), instruction.next_ip()][usize::from(is_call)];
            match find(&elf, address, is_call).map(|epilogue| epilogue.cfa) {
                // The frame pointer and the stack pointer can both be right.
                Some(cfa) if cfa.register != register => {}
                Some(cfa) if i64::from(cfa.plus) == offset => right += 1,
                Some(_) => wrong.push(address),
                None => unknown += 1,
            }
        }
        let is_good = right > 5000 && unknown < right / 10 && wrong.len() < right / 1000;
        assert!(
            is_good,
            "{right} right, {unknown} unknown, wrong: {wrong:x?}"
        );
    }
}
