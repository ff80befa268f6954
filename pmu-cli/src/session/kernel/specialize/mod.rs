//! Puts a run's constants into a program, and removes the code that they make useless.
//!
//! The verifier would skip that code too, but its time grows with all that it is given, and it
//! leaves the loads of the constants in. A program shrinks to about a fifth.

mod fold;
mod instruction;
mod prune;
#[cfg(test)]
mod tests;

use aya_obj::Function;

use self::instruction::Instruction;
pub use self::instruction::LOAD_WIDE;

/// The contents of the frozen map with this descriptor.
pub type Constants<'a> = &'a dyn Fn(i32) -> Option<&'a [u8]>;

/// `program` is linked: its functions follow each other, as its `func_info` lists them.
pub fn specialize(program: &mut Function, constants: Constants) {
    let mut code: Vec<Instruction> = program.instructions.iter().map(Instruction::from).collect();
    let functions = &mut program.func_info.func_info;
    let starts: Vec<usize> = functions
        .iter()
        .map(|function| function.insn_off as usize)
        .collect();
    let length = code.len();
    let end_of = |start| {
        starts
            .iter()
            .copied()
            .filter(|&next| next > start)
            .min()
            .unwrap_or(length)
    };
    let mut is_kept = vec![false; length];
    let mut called = vec![0];
    while let Some(start) = called.pop() {
        let end = end_of(start);
        let (body, is_kept) = (&mut code[start..end], &mut is_kept[start..end]);
        if is_kept.contains(&true) {
            continue;
        }
        simplify(body, is_kept, constants);
        let calls = (start..)
            .zip(&*body)
            .zip(&*is_kept)
            .filter(|&((_, it), &is_kept)| is_kept && it.is_local_call());
        called.extend(calls.map(|((at, call), _)| call.target(at)));
    }
    let jumps = prune::falls_into_loops(&code, &is_kept, &starts);
    let moved = prune::compact(&mut code, &is_kept, &jumps);
    functions.retain_mut(|function| {
        let start = function.insn_off as usize;
        let end = end_of(start);
        function.insn_off = moved[start] as u32;
        moved[end] > moved[start]
    });
    program.func_info.num_info = functions.len() as u32;
    program.instructions = code.into_iter().map(Into::into).collect();
}

/// Rewrites one function, and marks the instructions that it still needs.
fn simplify(body: &mut [Instruction], is_kept: &mut [bool], constants: Constants) {
    let shared_from = instruction::lowest_taken_address(body);
    fold::fold(body, is_kept, shared_from, constants);
    prune::drop_unused(body, is_kept, shared_from);
    prune::shrink_frame(body, is_kept, shared_from);
}
