//! Finds the caller of x86-64 code that has no table, by reading on to where it returns.
//!
//! musl, busybox and most assembly have neither tables nor frame pointers.

use std::collections::VecDeque;

use foldhash::HashSet;
use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic, OpKind, Register};

use crate::elf::Elf;

const MAX_INSTRUCTIONS: usize = 4096;
const CHUNK_BYTES: usize = 512;
/// DWARF's number for each register, in the order of the instruction set's.
const DWARF: [u16; 16] = [0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15];

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Epilogue {
    /// The caller's stack pointer.
    pub cfa: Value,
    pub fp: Saved,
    pub bx: Saved,
}

/// A register as the frame has it now, or the word that is `read_at` from it, and then `plus`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Value {
    pub register: gimli::Register,
    pub read_at: Option<i32>,
    pub plus: i32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Saved {
    Unchanged,
    /// This far from the caller's stack pointer.
    At(i32),
    Unknown,
}

impl Value {
    fn of(number: usize) -> Self {
        Self {
            register: gimli::Register(DWARF[number]),
            read_at: None,
            plus: 0,
        }
    }

    fn add(self, amount: i32) -> Option<Self> {
        let plus = self.plus.checked_add(amount)?;
        Some(Self { plus, ..self })
    }

    fn above(self, other: Self) -> Option<i32> {
        let has_same_base = (self.register, self.read_at) == (other.register, other.read_at);
        has_same_base.then(|| self.plus.checked_sub(other.plus))?
    }
}

#[derive(Clone, Copy)]
enum Held {
    Is(Value),
    LoadedFrom(Value),
}

/// One way through the code, with what each register holds at its end.
#[derive(Clone)]
struct Path {
    address: u64,
    registers: [Option<Held>; 16],
    /// The highest stack pointer at a call on the way.
    called_at: Option<Value>,
}

impl Path {
    fn value(&self, register: Register) -> Option<Value> {
        match register
            .is_gpr64()
            .then(|| self.registers[register.number()])??
        {
            Held::Is(value) => Some(value),
            Held::LoadedFrom(at) => at.read_at.is_none().then_some(Value {
                read_at: Some(at.plus),
                plus: 0,
                ..at
            }),
        }
    }

    fn set(&mut self, register: Register, held: Option<Held>) {
        if register.is_gpr() {
            let whole = held.filter(|_| register.is_gpr64());
            self.registers[register.full_register().number()] = whole;
        }
    }

    /// Follows what can move the stack pointer, or bring it back. No other value matters.
    fn execute(&mut self, instruction: &Instruction) {
        let mut target = instruction.op0_register();
        let operand = || {
            let base = self.value(instruction.memory_base());
            let base = base.filter(|_| instruction.memory_index() == Register::None)?;
            base.add(instruction.memory_displacement64() as i32)
        };
        let moved = |sign: i32| {
            let amount = (instruction.try_immediate(1).ok()? as i32).checked_mul(sign)?;
            self.value(target)?.add(amount).map(Held::Is)
        };
        let mut sp = self.value(Register::RSP);
        let mut growth = instruction.stack_pointer_increment();
        let held = match (instruction.mnemonic(), instruction.op1_kind()) {
            (Mnemonic::Cmp | Mnemonic::Test | Mnemonic::Push, _) => {
                target = Register::None;
                None
            }
            (Mnemonic::Pop, _) => sp.map(Held::LoadedFrom),
            (Mnemonic::Leave, _) => {
                (target, sp, growth) = (Register::RBP, self.value(Register::RBP), 8);
                sp.map(Held::LoadedFrom)
            }
            (Mnemonic::Mov, OpKind::Register) => {
                self.value(instruction.op1_register()).map(Held::Is)
            }
            (Mnemonic::Mov, OpKind::Memory) => operand().map(Held::LoadedFrom),
            (Mnemonic::Lea, _) => operand().map(Held::Is),
            (Mnemonic::Add, _) => moved(1),
            (Mnemonic::Sub, _) => moved(-1),
            _ => None,
        };
        if growth != 0 {
            self.set(
                Register::RSP,
                sp.and_then(|sp| sp.add(growth)).map(Held::Is),
            );
        }
        self.set(target, held);
    }

    fn call(&mut self) {
        let sp = self.value(Register::RSP);
        let rise = sp.zip(self.called_at).and_then(|(sp, at)| sp.above(at));
        if sp.is_some() && rise.is_none_or(|rise| rise > 0) {
            self.called_at = sp;
        }
    }

    fn epilogue(&self) -> Option<Epilogue> {
        let sp = self.value(Register::RSP)?;
        // A function that calls has a frame. So this one is the next, after a call that never returns.
        let frame = self.called_at.and_then(|at| sp.above(at));
        frame.is_none_or(|bytes| bytes > 0).then_some(())?;
        let cfa = sp.add(8)?;
        let saved = |register: Register| match self.registers[register.number()] {
            Some(Held::Is(value)) if value == Value::of(register.number()) => Saved::Unchanged,
            Some(Held::LoadedFrom(at)) => at.above(cfa).map_or(Saved::Unknown, Saved::At),
            _ => Saved::Unknown,
        };
        Some(Epilogue {
            cfa,
            fp: saved(Register::RBP),
            bx: saved(Register::RBX),
        })
    }
}

/// `is_return` says that a call ends at `address`. Ways with the fewest calls are tried first,
/// since any call may be one that never returns.
pub fn find(elf: &Elf, address: u64, is_return: bool) -> Option<Epilogue> {
    let mut first = Path {
        address,
        registers: std::array::from_fn(|number| Some(Held::Is(Value::of(number)))),
        called_at: None,
    };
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
        let jumped = || Path {
            address: instruction.near_branch_target(),
            ..path.clone()
        };
        let epilogue = match instruction.flow_control() {
            FlowControl::Return => path.epilogue(),
            // A tail call to another file.
            FlowControl::IndirectBranch if instruction.is_ip_rel_memory_operand() => {
                path.epilogue()
            }
            flow => {
                if matches!(
                    flow,
                    FlowControl::UnconditionalBranch | FlowControl::ConditionalBranch
                ) {
                    paths.push_front(jumped());
                }
                if flow == FlowControl::ConditionalBranch {
                    paths.push_front(path);
                } else if instruction.mnemonic() == Mnemonic::Call {
                    path.call();
                    paths.push_back(path);
                }
                None
            }
        };
        if epilogue.is_some() {
            return epilogue;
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
