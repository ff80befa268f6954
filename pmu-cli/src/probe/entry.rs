//! The instruction that stands for a function's entry: one that each call passes once, with the
//! stack pointer as the call left it.

use std::ops::Range;

use anyhow::Result;

use super::{
    decode::{Body, Flow, Instruction, Target},
    program::Program,
};
use crate::bad_input;

/// Far more than the padding that compilers leave for patching.
const MAX_PASSED: usize = 256;

pub struct Entry {
    pub address: u64,
    /// Go's code that grows the stack and starts the function again.
    pub regrowth: Range<u64>,
}

/// Counting needs only the first instructions, so the rest of the function may be anything.
pub fn for_counting(program: &Program, start: u64) -> Result<u64> {
    let body = program
        .body_at(start)
        .or_else(|error| program.beginning(start).ok_or(error))?;
    Ok(find(program, &body, start)?.address)
}

pub fn find(program: &Program, body: &Body, start: u64) -> Result<Entry> {
    let check = program.is_go(start).then(|| stack_check(body)).flatten();
    let (first, regrowth) = check.unwrap_or((start, 0..0));
    let address = first_probeable(body, first).ok_or_else(|| {
        bad_input!(
            "the kernel cannot step the instruction at {first:#x}, where the function begins"
        )
    })?;
    Ok(Entry { address, regrowth })
}

/// The first instruction from `address` on that can be probed in its place. It passes over `endbr64`
/// too, which the kernel would have to step, while it emulates the usual `push` at far less cost.
pub fn first_probeable(body: &Body, address: u64) -> Option<u64> {
    let is_jumped_to =
        |address| (body.instructions.iter()).any(|jump| jump.jump_target() == Some(address));
    for instruction in body.from(address).iter().take(MAX_PASSED) {
        let can_pass = matches!(instruction.flow, Flow::Next | Flow::Idle)
            && !instruction.moves_stack
            && !is_jumped_to(instruction.end);
        let better_follows = can_pass
            && instruction.flow == Flow::Idle
            && body
                .from(instruction.end)
                .first()
                .is_some_and(|next| next.probeable);
        if instruction.probeable && !better_follows {
            return Some(instruction.address);
        }
        if !can_pass {
            break;
        }
    }
    None
}

/// A Go function begins with branches to code that grows the stack and jumps back to the start.
/// Gives the address after the last of them, and that code.
fn stack_check(body: &Body) -> Option<(u64, Range<u64>)> {
    let goes_on = |instruction: &&Instruction| {
        !instruction.moves_stack
            && matches!(instruction.flow, Flow::Next | Flow::Idle | Flow::Branch(_))
    };
    let prologue = body.instructions.iter().take_while(goes_on);
    let checks = prologue.filter_map(|branch| {
        let target = branch.jump_target()?;
        let mut flows = (body.from(target).iter())
            .filter(|found| !matches!(found.flow, Flow::Next | Flow::Idle));
        let (call, jump) = (flows.next()?, flows.next()?);
        let regrows = matches!(call.flow, Flow::Call(_))
            && jump.flow == Flow::Jump(Target::Direct(body.range.start));
        regrows.then_some((branch.end, target..jump.end))
    });
    checks.last()
}
