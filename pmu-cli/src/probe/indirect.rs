//! Tells an indirect jump that leaves a function from one that stays: a `switch` or computed `goto`.

use std::ops::Range;

use anyhow::Result;

use super::{
    decode::{Body, Flow, Instruction, Target},
    program::Program,
};
use crate::bad_input;

/// A `switch`'s first cases may all lie in a cold part that has no symbol.
const CASES_TRIED: u64 = 4;

pub fn is_tail_call(
    program: &Program,
    jump: &Instruction,
    body: &Body,
    cold: &[Range<u64>],
) -> Result<bool> {
    // Go's compiler makes no indirect tail calls.
    if jump.flow == Flow::Jump(Target::Sum)
        || program.is_go(jump.address)
        || program.inside_frame(jump.address)
    {
        return Ok(false);
    }
    let is_label = |address: u64| {
        address > body.range.start && body.range.contains(&address)
            || cold.iter().any(|part| part.contains(&address))
    };
    let holds_label = |address: u64| program.binary.pointer(address).is_some_and(is_label);
    if let Flow::Jump(Target::Table(table)) = jump.flow {
        return Ok(!(0..CASES_TRIED).any(|case| holds_label(table.wrapping_add(case * 8))));
    }
    // With no label's address at hand, other than in a `switch`'s table, the target is a function.
    let is_switch = |table| {
        (body.instructions.iter()).any(|other| other.flow == Flow::Jump(Target::Table(table)))
    };
    let mut references = body
        .instructions
        .iter()
        .filter_map(|instruction| instruction.reference);
    if references.any(|address| is_label(address) || holds_label(address) && !is_switch(address)) {
        let at = jump.address;
        return Err(bad_input!(
            "the jump at {at:#x} could be a tail call or a `goto`; probe its caller"
        ));
    }
    Ok(true)
}
