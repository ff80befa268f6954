//! The places in a file that a function returns to.
//!
//! They end the calls that leave by a tail call into unknown code. Probing the returns of, say,
//! libc's `free` would do that too, but would slow every process on the host.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    decode::{Flow, Target},
    entry::first_probeable,
    program::Program,
};

/// Calls from further places are still counted, as ending at the tail call.
const MAX_RETURNS: usize = 64;

/// Each return address, with the instruction to probe for it.
pub fn returns(program: &Program, starts: &BTreeSet<u64>) -> BTreeMap<u64, u64> {
    let binary = program.binary;
    let aliases = aliases(program, starts);
    let wanted = |address| starts.contains(&address) || aliases.contains(&address);
    let mentions = binary
        .code()
        .flat_map(|(address, code)| binary.machine.mentions(code, address, wanted));
    let callers: BTreeSet<_> = mentions
        .filter_map(|place| Some(program.function_at(place)?.start))
        .collect();

    let bodies = callers
        .into_iter()
        .filter_map(|start| program.body_at(start).ok());
    let returns = bodies.flat_map(|body| {
        let calls = body.instructions.iter().filter(|call| match call.flow {
            Flow::Call(
                Target::Direct(to) | Target::Slot(to) | Target::Constant(to) | Target::Loaded(to),
            ) => wanted(to),
            _ => false,
        });
        let returns = calls.filter_map(|call| Some((call.end, first_probeable(&body, call.end)?)));
        returns.collect::<Vec<_>>()
    });
    returns.take(MAX_RETURNS).collect()
}

/// The words of the GOT that lead to the functions, and the stubs that jump through those.
fn aliases(program: &Program, starts: &BTreeSet<u64>) -> BTreeSet<u64> {
    let binary = program.binary;
    let words = binary.sections(".got").flat_map(|got| got.step_by(8));
    let mut aliases: BTreeSet<_> = words
        .filter(|&slot| binary.pointer(slot).is_some_and(|to| starts.contains(&to)))
        .collect();
    if !aliases.is_empty() {
        let stubs = binary.sections(".plt").flat_map(|plt| plt.step_by(8));
        let stubs: Vec<_> = stubs
            .filter(|&stub| {
                program
                    .stub(stub)
                    .is_some_and(|(_, slot)| aliases.contains(&slot))
            })
            .collect();
        aliases.extend(stubs);
    }
    aliases
}
