//! Removes instructions whose results nothing uses, and closes the gaps.

use super::instruction::*;

/// A bit for each register, then for each stack slot.
type Places = u128;

const ARGUMENTS: Places = 0b11_1110;

struct Effect {
    reads: Places,
    writes: Places,
    /// Writing is all that it does.
    is_pure: bool,
}

fn effect(it: Instruction, shared_from: i32) -> Effect {
    let (target, source): (Places, Places) = (1 << it.target, 1 << it.source);
    let operand = if it.has_register_operand() { source } else { 0 };
    let slot = |base| {
        it.private_slot(base, shared_from)
            .map_or(0, |slot| 1 << (11 + slot))
    };
    let (reads, writes, is_pure) = match it.class() {
        ALU | ALU32 if it.operation() == MOVE => (operand, target, true),
        ALU | ALU32 => (target | operand, target, true),
        LOAD => (source | slot(it.source), target, true),
        STORE if it.mode() == ATOMIC => (
            target | source | slot(it.target) | Places::from(it.immediate != 0),
            0,
            false,
        ),
        STORE if it.size() == 8 && slot(it.target) != 0 => (source, slot(it.target), true),
        STORE => (target | source, 0, false),
        STORE_IMMEDIATE => (target, 0, false),
        _ if it.code == LOAD_WIDE => (0, target, true),
        _ => match it.operation() {
            CALL => (ARGUMENTS, ARGUMENTS | 1, false),
            EXIT => (1, 0, false),
            ALWAYS => (0, 0, false),
            _ => (target | operand, 0, false),
        },
    };
    Effect {
        reads,
        writes,
        is_pure,
    }
}

pub fn drop_unused(body: &[Instruction], is_kept: &mut [bool], shared_from: i32) {
    // The second half of a wide load has no code, and goes with the first.
    let kept: Vec<_> = (0..body.len())
        .filter(|&at| is_kept[at] && body[at].code != 0)
        .collect();
    let effects: Vec<_> = kept
        .iter()
        .map(|&at| effect(body[at], shared_from))
        .collect();
    let position = |at: usize| kept.partition_point(|&kept| kept < at);
    let branches: Vec<_> = kept
        .iter()
        .map(|&at| body[at].is_branch().then(|| position(body[at].target(at))))
        .collect();
    let mut needed_before: Vec<Places> = vec![0; kept.len() + 1];
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        for (index, (&at, effect)) in kept.iter().zip(&effects).enumerate().rev() {
            let next = if body[at].falls_through() {
                needed_before[index + 1]
            } else {
                0
            };
            let after = next | branches[index].map_or(0, |branch| needed_before[branch]);
            let is_used = !effect.is_pure || effect.writes & after != 0;
            is_kept[at..at + body[at].width()].fill(is_used);
            let before = if is_used {
                after & !effect.writes | effect.reads
            } else {
                after
            };
            has_changed |= std::mem::replace(&mut needed_before[index], before) != before;
        }
    }
    // A branch to where control would go anyway.
    let mut next_kept = body.len();
    for &at in kept.iter().rev() {
        if body[at].is_branch() && (at + 1..=next_kept).contains(&body[at].target(at)) {
            is_kept[at] = false;
        } else if is_kept[at] {
            next_kept = at;
        }
    }
}

/// Moves the slots that are still used up against the variables that are. The verifier allows 512
/// bytes for a function and all that it calls.
pub fn shrink_frame(body: &mut [Instruction], is_kept: &[bool], shared_from: i32) {
    let kept: Vec<_> = body
        .iter()
        .zip(is_kept)
        .filter(|&(_, &is_kept)| is_kept)
        .map(|(&it, _)| it)
        .collect();
    let offsets = kept
        .iter()
        .filter(|it| it.base() == Some(FRAME))
        .map(|it| i32::from(it.offset));
    let lowest = offsets
        .filter(|&offset| offset >= shared_from & !7)
        .fold(lowest_taken_address(&kept), i32::min);
    let mut used = indexmap::IndexSet::new();
    for (it, _) in body
        .iter_mut()
        .zip(is_kept)
        .filter(|&(_, &is_kept)| is_kept)
    {
        if let Some(slot) = it
            .base()
            .and_then(|base| it.private_slot(base, shared_from))
        {
            let below = used.insert_full(slot).0 as i16 + 1;
            it.offset = (lowest & !7) as i16 - 8 * below + (it.offset & 7);
        }
    }
}

/// Verifiers before Linux 6.7 allow a loop only if a jump closes it, in the order in which they
/// search. This finds the instructions that close one by running on into the next.
pub fn falls_into_loops(code: &[Instruction], is_kept: &[bool], starts: &[usize]) -> Vec<bool> {
    let next_kept = |from: usize| (from..code.len()).find(|&at| is_kept[at]);
    let (mut closes, mut is_seen, mut is_on_path) = (
        vec![false; code.len()],
        vec![false; code.len()],
        vec![false; code.len()],
    );
    for start in starts.iter().filter_map(|&start| next_kept(start)) {
        let mut path = vec![start];
        while let Some(&at) = path.last() {
            (is_seen[at], is_on_path[at]) = (true, true);
            let it = code[at];
            let next = it
                .falls_through()
                .then(|| next_kept(at + it.width()))
                .flatten();
            closes[at + it.width() - 1] |=
                !it.is_branch() && next.is_some_and(|next| is_on_path[next]);
            let branch = it.is_branch().then(|| next_kept(it.target(at))).flatten();
            match next.into_iter().chain(branch).find(|&next| !is_seen[next]) {
                Some(unseen) => path.push(unseen),
                None => is_on_path[path.pop().unwrap_or(at)] = false,
            }
        }
    }
    closes
}

/// Keeps what `is_kept` says, with a jump to the next instruction after each that `jumps` marks.
/// Gives, for each old position and for the end, the new position of the next instruction kept.
pub fn compact(code: &mut Vec<Instruction>, is_kept: &[bool], jumps: &[bool]) -> Vec<usize> {
    let mut moved = vec![0];
    for (&is_kept, &jumps) in is_kept.iter().zip(jumps) {
        moved.push(moved[moved.len() - 1] + usize::from(is_kept) + usize::from(jumps));
    }
    let old = std::mem::take(code);
    for (at, mut it) in old.into_iter().enumerate().filter(|&(at, _)| is_kept[at]) {
        let distance = || moved[it.target(at)] as i32 - moved[at] as i32 - 1;
        if it.is_branch() {
            it.offset = distance() as i16;
        } else if it.is_local_call() {
            it.immediate = distance();
        }
        code.push(it);
        code.extend(jumps[at].then_some(Instruction {
            code: JUMP | ALWAYS,
            target: 0,
            source: 0,
            offset: 0,
            immediate: 0,
        }));
    }
    moved
}
