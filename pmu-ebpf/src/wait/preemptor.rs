//! Who held the CPU while a thread waited for it.

use pmu_common::{IDLE, QUOTA, TallyRecord, by};

use super::{PHASE, QUEUED, phase};
use crate::{
    announce,
    counter::{self, Moment},
    kernel::{Context, Task, config, helpers, opaque},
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
    let mut give = |preemptor, amount| {
        if amount != 0 {
            (record.key.preemptor, record.tally.weight) = (preemptor, amount);
            tally::add(context, record);
            record.tally.hits = 0;
        }
    };
    give(QUOTA, throttled);
    // A wait longer than the turns that are remembered is shared in their proportions.
    let (end, rest) = (waits.since & !PHASE, length - throttled);
    // Were the loop to count in turns, not ages, the verifier could not see its end.
    let turn = |age| &host.turns[(host.turn as usize).wrapping_sub(opaque(age)) % TURNS];
    let start = (end - rest).max(turn(TURNS - 1).since_ns).min(end);
    let mut given = 0;
    for age in 0..TURNS {
        let since = turn(age).since_ns.max(start).min(end);
        let is_last = since == start || age == TURNS - 1;
        let due = if is_last {
            rest
        } else {
            counter::scale(end - since, rest, end - start)
                .max(given)
                .min(rest)
        };
        give(turn(age).cgroup, due - given);
        given = due;
        if is_last {
            break;
        }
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
