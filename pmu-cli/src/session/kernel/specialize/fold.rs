//! Finds the values that are the same on every path, and the paths that are never taken.

use std::collections::{BTreeMap, BTreeSet, btree_map::Entry};

use aya_obj::generated::BPF_PSEUDO_MAP_VALUE;

use super::{Constants, instruction::*};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Value {
    Unknown,
    Number(u64),
    /// A number with no bits but some of these. The compiler combines conditions as bits.
    Bits(u64),
    /// An offset in the frozen map with this descriptor.
    Constant(i32, u64),
}

impl Value {
    /// The bits that may be set.
    fn bits(self) -> u64 {
        match self {
            Self::Number(bits) | Self::Bits(bits) => bits,
            Self::Unknown | Self::Constant(..) => u64::MAX,
        }
    }

    fn within(bits: u64) -> Self {
        match bits {
            0 => Self::Number(0),
            u64::MAX => Self::Unknown,
            bits => Self::Bits(bits),
        }
    }
}

/// The registers, then the stack's slots.
#[derive(Clone)]
struct State([Value; 11 + SLOTS]);

struct Folder<'a> {
    body: &'a [Instruction],
    shared_from: i32,
    constants: Constants<'a>,
}

/// Rewrites `body` with what is known, and marks the instructions that can be reached.
pub fn fold(
    body: &mut [Instruction],
    is_kept: &mut [bool],
    shared_from: i32,
    constants: Constants,
) {
    let original = body.to_vec();
    let folder = Folder {
        body: &original,
        shared_from,
        constants: &|fd| constants(fd),
    };
    let joins: BTreeSet<_> = original
        .iter()
        .enumerate()
        .filter(|(_, it)| it.is_branch())
        .map(|(at, it)| it.target(at))
        .collect();
    let mut states = BTreeMap::from([(0, State([Value::Unknown; 11 + SLOTS]))]);
    let mut pending = BTreeSet::from([0]);
    // Knowledge only shrinks, so an instruction's last visit leaves the right rewrite.
    while let Some(mut at) = pending.pop_first() {
        let mut state = states[&at].clone();
        loop {
            let rewritten = folder.step(at, &mut state);
            let width = original[at].width();
            is_kept[at..at + width].fill(rewritten.is_some());
            body[at] = rewritten.unwrap_or(original[at]);
            let next =
                Some(at + width).filter(|_| rewritten.is_none_or(Instruction::falls_through));
            let branch = rewritten
                .filter(|it| it.is_branch())
                .map(|it| it.target(at));
            for join in branch
                .into_iter()
                .chain(next.filter(|next| joins.contains(next)))
            {
                if merge(states.entry(join), &state) {
                    pending.insert(join);
                }
            }
            match next.filter(|next| !joins.contains(next) && *next < original.len()) {
                Some(next) => at = next,
                None => break,
            }
        }
    }
}

/// Says whether anything changed.
fn merge(known: Entry<usize, State>, arriving: &State) -> bool {
    let mut has_changed = matches!(known, Entry::Vacant(_));
    for (known, arriving) in known
        .or_insert_with(|| arriving.clone())
        .0
        .iter_mut()
        .zip(&arriving.0)
    {
        if known != arriving {
            let merged = Value::within(known.bits() | arriving.bits());
            has_changed |= std::mem::replace(known, merged) != merged;
        }
    }
    has_changed
}

impl Folder<'_> {
    /// Applies an instruction to `state`, and gives its simplest form: `None` for a branch never taken.
    fn step(&self, at: usize, State(state): &mut State) -> Option<Instruction> {
        let it = self.body[at];
        let (target, source) = (usize::from(it.target), usize::from(it.source));
        let operand = if it.has_register_operand() {
            state[source]
        } else {
            Value::Number(it.immediate as u64)
        };
        let with_immediate = match small(operand) {
            // The verifier refuses a constant shift that is too wide, or a constant divisor of zero.
            Some(immediate)
                if it.has_register_operand() && it.offset * i16::from(it.class() == ALU) == 0 =>
            {
                let is_refused = it.class() == ALU
                    && match it.operation() {
                        DIVIDE | REMAINDER => immediate == 0,
                        SHIFT_LEFT | SHIFT_RIGHT | SHIFT_SIGNED => !(0..64).contains(&immediate),
                        _ => false,
                    };
                if is_refused {
                    it
                } else {
                    Instruction {
                        code: it.code & !REGISTER,
                        source: 0,
                        immediate,
                        ..it
                    }
                }
            }
            _ => it,
        };
        let (result, otherwise) = match it.class() {
            ALU if it.offset == 0 => (
                calculate(it.operation(), state[target], operand),
                with_immediate,
            ),
            LOAD => (self.load(it, state), it),
            ALU | ALU32 => (Value::Unknown, it),
            STORE | STORE_IMMEDIATE => {
                if let Some(slot) = it.private_slot(it.target, self.shared_from) {
                    let is_spill = it.class() == STORE && it.mode() == MEMORY && it.size() == 8;
                    state[11 + slot] = if is_spill {
                        state[source]
                    } else {
                        Value::Unknown
                    };
                }
                // All but the plain atomic add give back what they found.
                if it.mode() == ATOMIC && it.immediate != 0 {
                    (state[0], state[source]) = (Value::Unknown, Value::Unknown);
                }
                return Some(it);
            }
            JUMP if it.is_branch() && it.falls_through() => {
                return match compare(it.operation(), state[target], operand) {
                    Some(true) => Some(Instruction {
                        code: JUMP | ALWAYS,
                        target: 0,
                        source: 0,
                        immediate: 0,
                        ..it
                    }),
                    Some(false) => None,
                    None => Some(with_immediate),
                };
            }
            JUMP | JUMP32 => {
                if it.operation() == CALL {
                    state[..=5].fill(Value::Unknown);
                }
                return Some(it);
            }
            _ => {
                state[target] = self.load_wide(it, self.body[at + 1].immediate as u32);
                return Some(it);
            }
        };
        state[target] = result;
        Some(small(result).map_or(otherwise, |immediate| Instruction {
            code: ALU | MOVE,
            source: 0,
            offset: 0,
            immediate,
            ..it
        }))
    }

    fn load_wide(&self, it: Instruction, high: u32) -> Value {
        match u32::from(it.source) {
            0 => Value::Number(u64::from(high) << 32 | u64::from(it.immediate as u32)),
            BPF_PSEUDO_MAP_VALUE if (self.constants)(it.immediate).is_some() => {
                Value::Constant(it.immediate, high.into())
            }
            _ => Value::Unknown,
        }
    }

    fn load(&self, it: Instruction, state: &[Value]) -> Value {
        let constant = || {
            let Value::Constant(map, offset) = state[usize::from(it.source)] else {
                return None;
            };
            let bytes = (self.constants)(map)?
                .get(offset.wrapping_add_signed(it.offset.into()) as usize..)?
                .get(..it.size())?;
            Some(Value::Number(
                bytes
                    .iter()
                    .rev()
                    .fold(0, |number, &byte| number << 8 | u64::from(byte)),
            ))
        };
        let spilled = it
            .private_slot(it.source, self.shared_from)
            .filter(|_| it.size() == 8)
            .map(|slot| state[11 + slot]);
        spilled
            .or_else(constant)
            .filter(|_| it.mode() == MEMORY)
            .unwrap_or(Value::Unknown)
    }
}

/// A number that fits in an immediate.
fn small(value: Value) -> Option<i32> {
    let Value::Number(number) = value else {
        return None;
    };
    i32::try_from(number as i64).ok()
}

fn calculate(operation: u8, left: Value, right: Value) -> Value {
    use Value::{Constant, Number, Unknown};
    match (operation, left, right) {
        (MOVE, _, value) => value,
        (ADD, Constant(map, offset), Number(more)) | (ADD, Number(more), Constant(map, offset)) => {
            Constant(map, offset.wrapping_add(more))
        }
        (MULTIPLY, Number(0), _) | (MULTIPLY, _, Number(0)) => Number(0),
        (_, Number(left), Number(right)) => {
            arithmetic(operation, left, right).map_or(Unknown, Number)
        }
        (AND, ..) => Value::within(left.bits() & right.bits()),
        (OR | XOR, ..) => Value::within(left.bits() | right.bits()),
        _ => Unknown,
    }
}

pub(super) fn arithmetic(operation: u8, left: u64, right: u64) -> Option<u64> {
    Some(match operation {
        ADD => left.wrapping_add(right),
        SUBTRACT => left.wrapping_sub(right),
        MULTIPLY => left.wrapping_mul(right),
        DIVIDE => left.checked_div(right)?,
        OR => left | right,
        AND => left & right,
        SHIFT_LEFT => left.wrapping_shl(right as u32),
        SHIFT_RIGHT => left.wrapping_shr(right as u32),
        NEGATE => left.wrapping_neg(),
        REMAINDER => left.checked_rem(right)?,
        XOR => left ^ right,
        SHIFT_SIGNED => (left as i64).wrapping_shr(right as u32) as u64,
        _ => return None,
    })
}

fn compare(operation: u8, left: Value, right: Value) -> Option<bool> {
    let (Value::Number(left), Value::Number(right)) = (left, right) else {
        return None;
    };
    condition(operation, left, right)
}

pub(super) fn condition(operation: u8, left: u64, right: u64) -> Option<bool> {
    let signed = (left as i64).cmp(&(right as i64));
    Some(match operation {
        0x10 => left == right,
        0x20 => left > right,
        0x30 => left >= right,
        0x40 => left & right != 0,
        0x50 => left != right,
        0x60 => signed.is_gt(),
        0x70 => signed.is_ge(),
        0xa0 => left < right,
        0xb0 => left <= right,
        0xc0 => signed.is_lt(),
        0xd0 => signed.is_le(),
        _ => return None,
    })
}
