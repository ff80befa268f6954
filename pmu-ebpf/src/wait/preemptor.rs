//! Who held the CPU while a thread waited for it.

use pmu_common::{IDLE, QUOTA, TallyRecord, by};

use super::{PHASE, QUEUED, phase};
use crate::{
    announce,
    counter::{self, Moment},
    kernel::{Context, Output, Task, config, helpers, opaque},
    scratch::Scratch,
    state::{Cpu, TURNS, Turn, Waits},
    tally,
};

#[inline(always)]
pub fn names_preemptors() -> bool {
    config().counted & by::PREEMPTOR != 0
}

/// Splits a run-queue wait between the cgroup's own quota and the cgroups that held the CPU.
#[inline(always)]
pub fn blame(context: Context, host: &Cpu, task: Task, waits: &Waits, record: &mut TallyRecord) {
    let length = record.tally.weight;
    let throttled = match task.quota() {
        Some((_, true)) if phase(waits) == QUEUED => length,
        _ => helpers::read_kernel::<u64>(waits.quota_counter)
            .unwrap_or(0)
            .saturating_sub(waits.quota_ns)
            .min(length),
    };
    let undelivered = Scratch::with(|scratch| {
        (scratch.tally, scratch.filled, scratch.spilled) = (*record, 0, 0);
        give(scratch, QUOTA, throttled);
        share_among_turns(
            scratch,
            host.number,
            waits.since & !PHASE,
            length - throttled,
        );
        let size = scratch.filled as usize * 8;
        let is_delivered = size == 0 || context.send(&scratch.chain.tail, size);
        Some(if is_delivered { 0 } else { scratch.spilled })
    });
    record.tally.weight = undelivered.unwrap_or(length);
    if record.tally.weight != 0 {
        tally::count_as_lost(record);
    }
}

verified_once! {
    /// Shares the `length` before `end`. A wait longer than the turns that are remembered is shared
    /// in their proportions.
    fn share_among_turns(scratch: &mut Scratch, host: u64, end: u64, length: u64) -> bool {
        scratch.cursor = 0;
        (0..opaque(TURNS)).all(|age| give_to_turn(scratch, host, end, length, age as u64))
    }
}

verified_once! {
    /// Says whether some of the wait is left. The cursor is how much has been given.
    fn give_to_turn(scratch: &mut Scratch, host: u64, end: u64, length: u64, age: u64) -> bool {
        let Some(host) = Cpu::at(host as u32) else { return false };
        let turn = |age| &host.turns[opaque(host.turn.wrapping_sub(age) as usize) % TURNS];
        let oldest = TURNS as u64 - 1;
        let start = (end - length).max(turn(oldest).since_ns).min(end);
        let since = turn(age).since_ns.max(start).min(end);
        let (given, is_last) = (scratch.cursor, since == start || age == oldest);
        scratch.cursor = if is_last {
            length
        } else {
            counter::scale(end - since, length, end - start).max(given).min(length)
        };
        give(scratch, turn(age).cgroup, scratch.cursor - given);
        !is_last
    }
}

verified_once! {
    /// What finds no room in the table is kept in `chain`, since only the caller can send it.
    fn give(scratch: &mut Scratch, preemptor: u64, amount: u64) -> bool {
        const WORDS: usize = size_of::<TallyRecord>() / 8;
        (scratch.tally.key.preemptor, scratch.tally.tally.weight) = (preemptor, amount);
        if amount == 0 {
            return true;
        }
        let room = scratch.chain.tail.get_mut(opaque(scratch.filled as usize).min(TURNS * WORDS)..);
        if !tally::add_to_table(&scratch.tally) && let Some(room) = room.and_then(<[u64]>::first_chunk_mut::<WORDS>) {
            *room = bytemuck::cast(scratch.tally);
            (scratch.filled, scratch.spilled) = (scratch.filled + WORDS as u64, scratch.spilled + amount);
        }
        scratch.tally.tally.hits = 0;
        true
    }
}

/// Notes who holds the CPU from now on.
#[inline(always)]
pub fn take_turn(context: Context, cpu: &mut Cpu, task: Task, moment: &mut Moment) {
    if !names_preemptors() {
        return;
    }
    let cgroup = if task.is_idle() {
        IDLE
    } else {
        task.cgroup_id()
    };
    announce::cgroup_of(context, cpu, task);
    if cpu.turns[opaque(cpu.turn as usize) % TURNS].cgroup != cgroup {
        cpu.turn += 1;
        cpu.turns[opaque(cpu.turn as usize) % TURNS] = Turn {
            cgroup,
            since_ns: moment.ns(),
        };
    }
}
