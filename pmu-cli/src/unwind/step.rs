//! The ways from a frame's registers to its caller's. Each fails rather than guess at memory.

use std::cell::Cell;

use gimli::{CfaRule, EvaluationResult, Register, RegisterRule, UnwindExpression, Value};

use super::{
    UserStack,
    epilogue::{Epilogue, Saved},
};
use crate::elf::{ARM64, BX, FP, RETURN_ADDRESS, Row, SP, UnwindTable};

/// Leaves out the bits that arm64 signs a return address with.
const ADDRESS_MASK: u64 = if ARM64 { (1 << 48) - 1 } else { u64::MAX };
const MAX_EXPRESSION_STEPS: u32 = 64;

#[derive(Clone, Copy, Debug)]
pub struct Registers {
    pub ip: u64,
    /// `ip` is where a call returns to, not where the thread was interrupted.
    pub is_return: bool,
    pub sp: u64,
    /// `sp` is only a lower bound: an arm64 frame record can be anywhere in its frame.
    sp_is_bound: bool,
    pub fp: u64,
    lr: Option<u64>,
    bx: Option<u64>,
    /// A bit for each other register that, as far as the tables say, is still as it was sampled.
    as_sampled: u32,
}

/// What a sample holds of its stack.
pub struct Memory<'a> {
    stack: &'a UserStack<'a>,
    /// The record of the chain that was read last. Frames are visited in the chain's order.
    cursor: Cell<usize>,
}

impl<'a> Memory<'a> {
    pub fn of(stack: &'a UserStack<'a>) -> Self {
        Self {
            stack,
            cursor: Cell::new(0),
        }
    }

    fn read(&self, address: u64) -> Option<u64> {
        if let Some(word) = self.stack.word(address) {
            return Some(word);
        }
        let chain = self.stack.chain;
        (self.cursor.get()..chain.len()).find_map(|index| {
            let at = index
                .checked_sub(1)
                .map_or(self.stack.fp, |inner| chain[inner].saved_fp);
            let word = match address.wrapping_sub(at) {
                0 => chain[index].saved_fp,
                8 => chain[index].return_address,
                _ => return None,
            };
            self.cursor.set(index);
            Some(word)
        })
    }
}

impl Registers {
    pub fn of(stack: &UserStack) -> Self {
        let bx = stack.register(BX.0);
        let interrupted = Self::interrupted(stack.ip, stack.sp, stack.fp, stack.lr, bx);
        Self {
            as_sampled: u32::MAX,
            ..interrupted
        }
    }

    fn interrupted(ip: u64, sp: u64, fp: u64, lr: u64, bx: Option<u64>) -> Self {
        Self {
            ip,
            is_return: false,
            sp,
            sp_is_bound: false,
            fp,
            lr: ARM64.then_some(lr),
            bx,
            as_sampled: 0,
        }
    }

    fn caller(return_address: u64, sp: u64, fp: u64, bx: Option<u64>) -> Self {
        let ip = return_address & ADDRESS_MASK;
        Self {
            ip,
            is_return: true,
            sp,
            sp_is_bound: false,
            fp,
            lr: None,
            bx,
            as_sampled: 0,
        }
    }

    /// An address within the frame's current instruction.
    pub fn address(&self) -> u64 {
        self.ip.wrapping_sub(self.is_return.into())
    }

    pub fn without_frame(&self, memory: &Memory) -> Option<Self> {
        let (return_address, sp) = match ARM64 {
            true => (self.lr?, self.sp),
            false => (memory.read(self.sp)?, self.sp.checked_add(8)?),
        };
        Some(Self::caller(return_address, sp, self.fp, self.bx))
    }

    pub fn by_frame_pointer(&self, memory: &Memory) -> Option<Self> {
        let sp = self.fp.checked_add(16).filter(|sp| sp.is_multiple_of(8))?;
        let (fp, return_address) = (memory.read(self.fp)?, memory.read(self.fp + 8)?);
        Some(Self {
            sp_is_bound: ARM64,
            ..Self::caller(return_address, sp, fp, None)
        })
    }

    /// For an interrupted Go function, which may not have set its frame pointer.
    pub fn by_go_frame_size(&self, size: u32, memory: &Memory) -> Option<Self> {
        if size == 0 {
            return self.without_frame(memory);
        }
        let end = self.sp.checked_add(size.into())?;
        if ARM64 {
            return Some(Self::caller(memory.read(self.sp)?, end, end - 8, None));
        }
        if self.fp == end.wrapping_sub(8) {
            return self.by_frame_pointer(memory);
        }
        Some(Self::caller(
            memory.read(end)?,
            end.checked_add(8)?,
            self.fp,
            None,
        ))
    }

    /// Reads the kernel's `rt_sigframe`.
    pub fn before_signal(&self, memory: &Memory) -> Option<Self> {
        let start = if ARM64 { 312 } else { 40 };
        // arm64 puts a frame record right after the frame, whose size depends on the CPU.
        let frame = if self.sp_is_bound {
            self.find_signal_frame(memory)?
        } else {
            self.sp
        };
        let saved = |index: u64| memory.read(frame.checked_add(start + index * 8)?);
        let [ip, sp, fp, lr, bx] = if ARM64 {
            [32, 31, 29, 30, 19]
        } else {
            [16, 15, 10, 0, 11]
        };
        Some(Self::interrupted(
            saved(ip)?,
            saved(sp)?,
            saved(fp)?,
            saved(lr)?,
            saved(bx),
        ))
    }

    /// The arm64 signal frame whose saved x29 and x30 are those of the record at `fp`.
    fn find_signal_frame(&self, memory: &Memory) -> Option<u64> {
        let record = |at: u64| memory.read(at).zip(memory.read(at.checked_add(8)?));
        let wanted = record(self.fp)?;
        let mut starts = (self.sp.checked_next_multiple_of(16)?..self.fp)
            .step_by(16)
            .take(4096);
        starts.find(|start| record(start.wrapping_add(312 + 29 * 8)) == Some(wanted))
    }

    /// `table` is asked only for a row with an expression.
    pub fn by_row(
        &self,
        row: &Row,
        table: Option<(&UnwindTable, u64)>,
        memory: &Memory,
    ) -> Option<Self> {
        let evaluate = |expression, cfa| self.evaluate(table?, expression, cfa, memory);
        let cfa = match (&row.cfa, &row.fp) {
            (CfaRule::RegisterAndOffset { register: SP, .. }, RegisterRule::Offset(record))
                if self.sp_is_bound =>
            {
                self.fp.checked_sub_signed(*record)?
            }
            (CfaRule::RegisterAndOffset { register, offset }, _) => {
                self.get(*register, memory)?.checked_add_signed(*offset)?
            }
            (CfaRule::Expression(expression), _) => evaluate(expression, None)?,
        };
        let restore = |rule, unchanged: Option<u64>| {
            let address = match rule {
                &RegisterRule::SameValue => return unchanged,
                &RegisterRule::Register(register) => return self.get(register, memory),
                &RegisterRule::ValOffset(offset) => return cfa.checked_add_signed(offset),
                RegisterRule::ValExpression(expression) => return evaluate(expression, Some(cfa)),
                &RegisterRule::Offset(offset) => cfa.checked_add_signed(offset)?,
                RegisterRule::Expression(expression) => evaluate(expression, Some(cfa))?,
                _ => return None,
            };
            // Tables go on naming a slot after an epilogue has popped it.
            if address < self.sp && !self.is_return {
                unchanged
            } else {
                memory.read(address)
            }
        };
        let return_address = restore(&row.return_address, self.lr)?;
        // An unknown frame pointer leads nowhere, and the caller may not need one.
        let fp = restore(&row.fp, Some(self.fp)).unwrap_or(u64::MAX);
        let bx = if ARM64 {
            None
        } else {
            restore(&row.bx, self.bx)
        };
        Some(Self {
            as_sampled: self.as_sampled & !row.saved,
            ..Self::caller(return_address, cfa, fp, bx)
        })
    }

    pub fn by_epilogue(&self, epilogue: &Epilogue, memory: &Memory) -> Option<Self> {
        let mut base = self.get(epilogue.cfa.register, memory)?;
        if let Some(offset) = epilogue.cfa.read_at {
            base = memory.read(base.checked_add_signed(offset.into())?)?;
        }
        let cfa = base.checked_add_signed(epilogue.cfa.plus.into())?;
        let restore = |saved, unchanged| match saved {
            Saved::Unchanged => unchanged,
            Saved::At(offset) => match cfa.checked_add_signed(offset.into())? {
                // The prologue has yet to push it.
                address if address < self.sp => unchanged,
                address => memory.read(address),
            },
            Saved::Unknown => None,
        };
        let fp = restore(epilogue.fp, Some(self.fp)).unwrap_or(u64::MAX);
        let return_address = restore(Saved::At(-8), None)?;
        let bx = restore(epilogue.bx, self.bx);
        Some(Self::caller(return_address, cfa, fp, bx))
    }

    /// For an x86-64 frame that holds nothing, and at most aligns the stack for a call.
    pub fn by_alignment(&self, memory: &Memory) -> Option<Self> {
        let sp = self.sp | 8;
        Self { sp, ..*self }.without_frame(memory)
    }

    fn get(&self, register: Register, memory: &Memory) -> Option<u64> {
        match register {
            SP => (!self.sp_is_bound).then_some(self.sp),
            FP => Some(self.fp),
            BX => self.bx,
            RETURN_ADDRESS if ARM64 => self.lr,
            RETURN_ADDRESS => Some(self.ip),
            Register(number) => {
                let sampled = memory.stack.register(number);
                sampled.filter(|_| self.as_sampled >> number & 1 != 0)
            }
        }
    }

    fn evaluate(
        &self,
        (table, address): (&UnwindTable, u64),
        expression: &UnwindExpression<usize>,
        cfa: Option<u64>,
        memory: &Memory,
    ) -> Option<u64> {
        let mut evaluation = table.expression(address, expression)?;
        evaluation.set_max_iterations(MAX_EXPRESSION_STEPS);
        cfa.inspect(|&cfa| evaluation.set_initial_value(cfa));
        let mut state = evaluation.evaluate();
        loop {
            state = match state.ok()? {
                EvaluationResult::Complete => return evaluation.value_result()?.to_u64(!0).ok(),
                EvaluationResult::RequiresRegister { register, .. } => {
                    evaluation.resume_with_register(Value::Generic(self.get(register, memory)?))
                }
                EvaluationResult::RequiresMemory {
                    address, size: 8, ..
                } => evaluation.resume_with_memory(Value::Generic(memory.read(address)?)),
                _ => return None,
            };
        }
    }
}

impl Row {
    pub(super) fn has_expression(&self) -> bool {
        let rules = [&self.return_address, &self.fp, &self.bx];
        matches!(self.cfa, CfaRule::Expression(_))
            || rules.iter().any(|rule| {
                matches!(
                    rule,
                    RegisterRule::Expression(_) | RegisterRule::ValExpression(_)
                )
            })
    }
}
