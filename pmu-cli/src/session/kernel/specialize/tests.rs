use aya_obj::generated::BPF_PSEUDO_MAP_VALUE;

use super::{fold, instruction::*, prune, simplify};

const MAP: i32 = 7;
const MAP_ADDRESS: u64 = 1 << 40;
const LOAD_WORD: u8 = LOAD | MEMORY | 0x18;
const STORE_WORD: u8 = STORE | MEMORY | 0x18;

fn op(code: u8, target: u8, source: u8, offset: i16, immediate: i32) -> Instruction {
    Instruction {
        code,
        target,
        source,
        offset,
        immediate,
    }
}

fn run(code: &[Instruction], constants: &[u64], argument: u64) -> u64 {
    let (mut registers, mut slots, mut at) = ([0u64; 11], [0u64; SLOTS], 0);
    registers[1] = argument;
    loop {
        let it = code[at];
        let (target, source) = (usize::from(it.target), registers[usize::from(it.source)]);
        let operand = if it.has_register_operand() {
            source
        } else {
            it.immediate as u64
        };
        let slot = it.offset.unsigned_abs() as usize / 8;
        let mut next = at + it.width();
        match (it.class(), it.operation()) {
            (ALU, MOVE) => registers[target] = operand,
            (ALU, operation) => {
                registers[target] = fold::arithmetic(operation, registers[target], operand).unwrap()
            }
            (LOAD, _) if it.source == FRAME => registers[target] = slots[slot],
            (LOAD, _) => registers[target] = constants[(source - MAP_ADDRESS) as usize / 8 + slot],
            (STORE, _) => slots[slot] = source,
            (JUMP, EXIT) => return registers[0],
            (JUMP, operation)
                if fold::condition(operation, registers[target], operand).unwrap_or(true) =>
            {
                next = it.target(at)
            }
            (JUMP, _) => {}
            _ => registers[target] = MAP_ADDRESS,
        }
        at = next;
    }
}

fn specialized(mut code: Vec<Instruction>, constants: &[u64]) -> Vec<Instruction> {
    let mut is_kept = vec![false; code.len()];
    simplify(&mut code, &mut is_kept, &|map| {
        (map == MAP).then(|| bytemuck::cast_slice(constants))
    });
    let jumps = prune::falls_into_loops(&code, &is_kept, &[0]);
    prune::compact(&mut code, &is_kept, &jumps);
    code
}

fn constants_in_r9() -> Vec<Instruction> {
    vec![
        op(LOAD_WIDE, 9, BPF_PSEUDO_MAP_VALUE as u8, 0, MAP),
        op(0, 0, 0, 0, 0),
    ]
}

#[test]
fn a_branch_on_a_constant_leaves_only_the_side_that_is_taken() {
    let mut code = constants_in_r9();
    let exit = op(JUMP | EXIT, 0, 0, 0, 0);
    code.extend([
        op(LOAD_WORD, 0, 9, 0, 0),
        op(JUMP | 0x10, 0, 0, 1, 5),
        op(ALU | MOVE | REGISTER, 0, 1, 0, 0),
        exit,
    ]);
    assert_eq!(
        specialized(code.clone(), &[5]),
        [op(ALU | MOVE, 0, 0, 0, 5), exit]
    );
    assert_eq!(
        specialized(code, &[6]),
        [op(ALU | MOVE | REGISTER, 0, 1, 0, 0), exit]
    );
}

#[test]
fn a_random_loop_returns_what_it_did_before() {
    const BODY: i16 = 30;
    let mut rng = fastrand::Rng::with_seed(7);
    for _ in 0..1000 {
        let constants: Vec<u64> = (0..4)
            .map(|_| rng.u64(..) >> rng.choice([0, 60, 63]).unwrap())
            .collect();
        let mut code = constants_in_r9();
        code.extend([0, 2, 3, 8].map(|register| op(ALU | MOVE, register, 0, 0, 0)));
        for left in (0..BODY).rev() {
            let (target, source, slot, form) = (
                rng.u8(..4),
                rng.u8(..4),
                rng.i16(1..4) * 8,
                REGISTER * rng.u8(..2),
            );
            let (source_or_none, immediate) = if form == 0 {
                (0, rng.i32(0..4))
            } else {
                (source, 0)
            };
            code.push(match rng.u8(..8) {
                0 => op(LOAD_WORD, target, 9, slot, 0),
                1 => op(LOAD_WORD, target, FRAME, -slot, 0),
                2 => op(STORE_WORD, FRAME, source, -slot, 0),
                3 => op(
                    JUMP | rng.choice([0x10, 0x20, 0x50, 0x60, 0xb0]).unwrap() | form,
                    target,
                    source_or_none,
                    rng.i16(0..=left),
                    immediate,
                ),
                _ => op(
                    ALU | rng
                        .choice([ADD, SUBTRACT, MULTIPLY, OR, AND, SHIFT_LEFT, XOR, MOVE])
                        .unwrap()
                        | form,
                    target,
                    source_or_none,
                    0,
                    immediate,
                ),
            });
        }
        code.extend([
            op(ALU | ADD, 8, 0, 0, 1),
            op(JUMP | 0xa0, 8, 0, -BODY - 2, 3),
            op(JUMP | EXIT, 0, 0, 0, 0),
        ]);
        let shorter = specialized(code.clone(), &constants);
        for argument in [0, 1, rng.u64(..)] {
            assert_eq!(
                run(&shorter, &constants, argument),
                run(&code, &constants, argument),
                "{code:?}"
            );
        }
    }
}
