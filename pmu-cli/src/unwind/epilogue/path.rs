//! What a run of instructions does to the stack pointer, in terms of the registers before it.

use iced_x86::{Instruction, Mnemonic, OpKind, Register};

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
pub struct Path {
    pub address: u64,
    registers: [Option<Held>; 16],
    /// The highest stack pointer at a call on the way.
    called_at: Option<Value>,
}

impl Path {
    pub fn starting_at(address: u64) -> Self {
        Self {
            address,
            registers: std::array::from_fn(|number| Some(Held::Is(Value::of(number)))),
            called_at: None,
        }
    }

    pub fn continued_at(&self, address: u64) -> Self {
        Self { address, ..*self }
    }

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
    pub fn execute(&mut self, instruction: &Instruction) {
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

    pub fn call(&mut self) {
        let sp = self.value(Register::RSP);
        let rise = sp.zip(self.called_at).and_then(|(sp, at)| sp.above(at));
        if sp.is_some() && rise.is_none_or(|rise| rise > 0) {
            self.called_at = sp;
        }
    }

    pub fn epilogue(&self) -> Option<Epilogue> {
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
