//! Walks a sample's stack, choosing for each frame how to find its caller.

use gimli::RegisterRule;

use super::{
    Place, Runtime, Unwind, UserStack,
    jit::is_python,
    rules::Rule,
    step::{Memory, Registers},
    stops::{Stop, Stops},
};
use crate::elf::{ARM64, Call};

/// As many as the largest copy of a stack can hold.
const MAX_FRAMES: usize = 16 << 10;
/// Callers lie above their callees, except where a signal or a runtime changed stacks.
const MAX_STACK_CHANGES: usize = 8;
/// How far into a function without a table a sample is still taken to belong to it.
const MAX_UNTABLED_BYTES: u64 = 4 << 10;

pub struct Walk<'a> {
    mode: Unwind,
    stops: &'a mut Stops,
    stack: &'a UserStack<'a>,
    memory: Memory<'a>,
}

struct Frame {
    registers: Registers,
    stop: usize,
}

impl<'a> Walk<'a> {
    pub fn new(mode: Unwind, stops: &'a mut Stops, stack: &'a UserStack<'a>) -> Self {
        Self {
            mode,
            stops,
            stack,
            memory: Memory::of(stack),
        }
    }

    /// Adds the places, innermost first, and says whether they reach the thread's entry.
    pub fn run(mut self, out: &mut Vec<Place>) -> bool {
        let Some(mut frame) = self.frame(Registers::of(self.stack)) else {
            out.push(Place::Unknown);
            return false;
        };
        let mut stack_changes = 0;
        while out.len() < MAX_FRAMES && stack_changes <= MAX_STACK_CHANGES {
            let is_at_entry = self.stack.at_entry && out.is_empty();
            out.push(self.stop(&frame).place.clone());
            let caller = match is_at_entry {
                true => (frame.registers.without_frame(&self.memory)).and_then(|it| self.frame(it)),
                false => self.caller(&frame),
            };
            let Some(caller) = caller else {
                return self.is_outermost(&frame);
            };
            stack_changes += usize::from(caller.registers.sp <= frame.registers.sp);
            frame = caller;
        }
        false
    }

    #[inline]
    fn frame(&mut self, registers: Registers) -> Option<Frame> {
        let stop = self.stops.find(self.stack, &registers)?;
        Some(Frame { registers, stop })
    }

    fn stop(&self, frame: &Frame) -> &Stop {
        &self.stops.known[frame.stop]
    }

    fn caller(&mut self, frame: &Frame) -> Option<Frame> {
        if let Some(caller) = self.caller_by_code(frame) {
            return Some(caller);
        }
        let (registers, memory) = (&frame.registers, &self.memory);
        let only_chain = self.mode == Unwind::Fp;
        let Stop { place, site } = &self.stops.known[frame.stop];
        let caller = match (&site.rule, place) {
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
                let rules = &mut self.stops.rules;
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
        let (registers, Stop { place, site }) = (&frame.registers, self.stop(frame));
        match (&site.rule, place) {
            (Rule::Code(epilogue), _) => {
                self.checked(registers.by_epilogue(epilogue, &self.memory)?)
            }
            // Before Python 3.14, the stub that stands for a function only aligns the stack and calls.
            (_, Place::Jit { jit, .. })
                if !ARM64 && jit.runtime == Runtime::Python && registers.fp != registers.sp =>
            {
                let caller = self.checked(registers.by_alignment(&self.memory)?)?;
                let Stop { place, site } = self.stop(&caller);
                let is_interpreter =
                    matches!(place, Place::File { binary, .. } if is_python(&binary.path));
                (is_interpreter && site.call == Some(Call::Indirect)).then_some(caller)
            }
            _ => None,
        }
    }

    /// A frame from a word that only ought to be a return address, unless it cannot be one.
    fn checked(&mut self, registers: Registers) -> Option<Frame> {
        let frame = self.frame(registers)?;
        let site = &self.stop(&frame).site;
        // The kernel and Go's runtime push return addresses of their own making.
        let is_made_up = matches!(site.rule, Rule::Signal | Rule::Go { .. } | Rule::Entry);
        (site.call.is_some() || is_made_up).then_some(frame)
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
            let Call::Direct(jump) = self.stop(frame).site.call? else {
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
        let is_generated =
            |frame: &Frame| !ARM64 && matches!(self.stop(frame).place, Place::Jit { .. });
        if distance(&frameless).is_some_and(|distance| distance < nearest)
            || frameless.as_ref().is_some_and(is_generated)
        {
            return frameless;
        }
        framed
    }

    fn is_outermost(&mut self, frame: &Frame) -> bool {
        let Stop { place, site } = &self.stops.known[frame.stop];
        match (&site.rule, place) {
            (Rule::Entry, _) => true,
            // Chains end early in a C library that has no frame pointers.
            (_, Place::File { binary, offset }) if self.mode == Unwind::Fp => {
                frame.registers.is_return && self.stops.rules.starts_threads(binary, *offset)
            }
            _ => false,
        }
    }
}
