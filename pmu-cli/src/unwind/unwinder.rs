//! Walks a sample's stack, choosing for each frame how to find its caller.

use gimli::RegisterRule;

use super::{
    Change, Place, Runtime, UserStack,
    jit::is_python,
    processes::Processes,
    rules::{Rule, Rules, Site},
    step::{Memory, Registers},
};
use crate::elf::{ARM64, Call};

/// As many as the largest copy of a stack can hold.
const MAX_FRAMES: usize = 16 << 10;
/// Callers lie above their callees, except where a signal or a runtime changed stacks.
const MAX_STACK_CHANGES: usize = 8;
/// How far into a function without a table a sample is still taken to belong to it.
const MAX_UNTABLED_BYTES: u64 = 4 << 10;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Unwind {
    /// Unwind tables or frame pointers, chosen for each frame
    #[default]
    Auto,
    /// Frame pointers alone, walked in the kernel: the cheapest
    Fp,
    /// Unwind tables wherever a file has them
    Dwarf,
}

pub struct Unwinder {
    mode: Unwind,
    processes: Processes,
    rules: Rules,
}

struct Frame {
    registers: Registers,
    place: Place,
    site: Site,
}

impl Unwinder {
    pub fn new(mode: Unwind) -> Self {
        Self {
            mode,
            processes: Processes::default(),
            rules: Rules::default(),
        }
    }

    /// Opens nothing for a process that has had no sample.
    pub fn apply(&mut self, change: Change) {
        self.processes.apply(change);
    }

    /// Reads a running process's mappings now, rather than at its first sample.
    pub fn watch(&mut self, pid: u32) {
        self.processes.watch(pid);
    }

    /// Forgets the processes that have exited. Call it about once a second.
    pub fn retire(&mut self) {
        self.rules.retire();
        self.processes.retire();
    }

    /// Replaces `out` with the stack, innermost first. False when it ends before the thread's entry.
    ///
    /// Inside `exec`, between two programs, a whole stack is empty.
    pub fn unwind(&mut self, stack: &UserStack, out: &mut Vec<Place>) -> bool {
        out.clear();
        if !self.processes.prepare(stack.pid, stack.tid, stack.ip) {
            return true;
        }
        let mut walk = Walk {
            unwinder: self,
            stack,
            memory: Memory::of(stack),
        };
        let Some(mut frame) = walk.frame(Registers::of(stack)) else {
            out.push(Place::Unknown);
            return false;
        };
        if stack.at_entry {
            frame.site.rule = Rule::NoFrame;
        }
        let mut stack_changes = 0;
        while out.len() < MAX_FRAMES && stack_changes <= MAX_STACK_CHANGES {
            let Some(caller) = walk.caller(&frame) else {
                let is_whole = walk.is_outermost(&frame);
                out.push(frame.place);
                return is_whole;
            };
            stack_changes += usize::from(caller.registers.sp <= frame.registers.sp);
            out.push(std::mem::replace(&mut frame, caller).place);
        }
        false
    }
}

struct Walk<'a> {
    unwinder: &'a mut Unwinder,
    stack: &'a UserStack<'a>,
    memory: Memory<'a>,
}

impl Walk<'_> {
    fn frame(&mut self, registers: Registers) -> Option<Frame> {
        let Unwinder {
            processes, rules, ..
        } = self.unwinder;
        let mut place = processes.place(self.stack.pid, self.stack.tid, registers.address())?;
        let mut site = Site::UNKNOWN;
        if let Place::File { binary, offset } = &mut place {
            site = rules.site(binary, *offset, registers.is_return);
            // No call precedes a trampoline, so the byte before it is another function's.
            let is_trampoline = matches!(
                (&site.rule, site.call),
                (Rule::Signal, _) | (Rule::Entry, None)
            );
            if is_trampoline && registers.is_return {
                *offset += 1;
            }
        }
        Some(Frame {
            registers,
            place,
            site,
        })
    }

    fn caller(&mut self, frame: &Frame) -> Option<Frame> {
        if let Some(caller) = self.caller_by_code(frame) {
            return Some(caller);
        }
        let (registers, memory) = (&frame.registers, &self.memory);
        let only_chain = self.unwinder.mode == Unwind::Fp;
        let caller = match (&frame.site.rule, &frame.place) {
            (Rule::Entry, _) => return None,
            // Its frame pointer register holds that of some outer frame, or anything else.
            (_, Place::Jit { jit, .. }) if jit.runtime == Runtime::JavaWithoutFramePointers => {
                return None;
            }
            (Rule::NoFrame, _) => registers.without_frame(memory),
            (Rule::Signal, _) => registers.before_signal(memory),
            (Rule::Table(row), Place::File { binary, offset })
                if !only_chain || ARM64 && row.return_address == RegisterRule::SameValue =>
            {
                let rules = &mut self.unwinder.rules;
                let table = row.has_expression().then(|| rules.table(binary, *offset));
                // The table knows where the caller is. If that was not copied, nothing else is right.
                Some(registers.by_row(row, table.flatten(), memory)?)
            }
            (
                &Rule::Go {
                    frame_size: Some(size),
                },
                _,
            ) if !registers.is_return => registers.by_go_frame_size(size, memory),
            (Rule::Unknown | Rule::Code(_), Place::File { .. }) if !registers.is_return => {
                return self.caller_of_untabled(registers);
            }
            _ => None,
        };
        match caller {
            Some(caller) => self.frame(caller),
            None => self.checked(registers.by_frame_pointer(memory)?),
        }
    }

    /// Code is less sure a guide than a table, so what it leads to is checked.
    fn caller_by_code(&mut self, frame: &Frame) -> Option<Frame> {
        let registers = &frame.registers;
        match (&frame.site.rule, &frame.place) {
            (Rule::Code(epilogue), _) => {
                self.checked(registers.by_epilogue(epilogue, &self.memory)?)
            }
            // Before Python 3.14, the stub that stands for a function only aligns the stack and calls.
            (_, Place::Jit { jit, .. })
                if !ARM64 && jit.runtime == Runtime::Python && registers.fp != registers.sp =>
            {
                let caller = self.checked(registers.by_alignment(&self.memory)?)?;
                let is_interpreter =
                    matches!(&caller.place, Place::File { binary, .. } if is_python(&binary.path));
                (is_interpreter && caller.site.call == Some(Call::Indirect)).then_some(caller)
            }
            _ => None,
        }
    }

    /// A frame from a word that only ought to be a return address, unless it cannot be one.
    fn checked(&mut self, registers: Registers) -> Option<Frame> {
        // The kernel and Go's runtime push return addresses of their own making.
        let is_plausible = |frame: &Frame| {
            frame.site.call.is_some()
                || matches!(
                    frame.site.rule,
                    Rule::Signal | Rule::Go { .. } | Rule::Entry
                )
        };
        self.frame(registers).filter(is_plausible)
    }

    /// Interrupted code without a table may have a frame or not. The call that led to it tells.
    fn caller_of_untabled(&mut self, registers: &Registers) -> Option<Frame> {
        let framed = registers
            .by_frame_pointer(&self.memory)
            .and_then(|caller| self.checked(caller));
        let frameless = registers
            .without_frame(&self.memory)
            .and_then(|caller| self.checked(caller));
        // How far the sample is into the function that a frame called.
        let distance = |frame: &Option<Frame>| {
            let frame = frame.as_ref()?;
            let Call::Direct(jump) = frame.site.call? else {
                return None;
            };
            let callee = frame.registers.ip.checked_add_signed(jump.into())?;
            let calls_itself = (callee..=registers.ip).contains(&frame.registers.ip);
            registers.ip.checked_sub(callee).filter(|_| !calls_itself)
        };
        let nearest = distance(&framed)
            .unwrap_or(u64::MAX)
            .min(MAX_UNTABLED_BYTES);
        // V8's handlers of bytecodes have no frames, and generated code calls them.
        let is_generated = |frame: &Frame| !ARM64 && matches!(frame.place, Place::Jit { .. });
        if distance(&frameless).is_some_and(|distance| distance < nearest)
            || frameless.as_ref().is_some_and(is_generated)
        {
            return frameless;
        }
        framed
    }

    fn is_outermost(&mut self, frame: &Frame) -> bool {
        match (&frame.site.rule, &frame.place) {
            (Rule::Entry, _) => true,
            // Chains end early in a C library that has no frame pointers.
            (_, Place::File { binary, offset }) if self.unwinder.mode == Unwind::Fp => {
                frame.registers.is_return && self.unwinder.rules.starts_threads(binary, *offset)
            }
            _ => false,
        }
    }
}
