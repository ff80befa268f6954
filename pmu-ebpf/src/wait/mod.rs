//! `off-cpu` and `runqueue-wait`: each thread's phase, and what it is charged when that ends.

mod preemptor;

use core::num::NonZeroU64;

use pmu_common::{cpu_state, kind, loss};

pub use self::preemptor::take_turn;
use self::preemptor::{blame, names_preemptors};
use crate::{
    announce::{self, Mark, Whose},
    counter::Moment,
    kernel::{Context, Task, atomic, config, helpers, hook, maps::WAITS, opaque},
    pace, span, stack,
    state::{Allowance, Cpu, SITES, Site, Waits, lose},
    tally,
    target::{self, STACK_KEYS},
};

/// On a CPU, or not measured.
pub const RUNNING: u64 = 0;
pub const ASLEEP: u64 = 1;
pub const QUEUED: u64 = 2;
const PHASE: u64 = 3;

#[inline(always)]
pub fn is_used() -> bool {
    config().off_cpu | config().runqueue_wait != 0
}

#[inline(always)]
pub fn keys() -> u32 {
    if pace::takes_stacks() {
        STACK_KEYS
    } else {
        config().counted
    }
}

#[inline(always)]
pub fn phase(waits: &Waits) -> u64 {
    atomic::load(&waits.since) & PHASE
}

/// Gives a task its state, outside the scheduler's locks.
#[inline(always)]
pub fn prepare(task: Task) -> Option<&'static mut Waits> {
    let waits = WAITS.create(task);
    if waits.is_none() {
        lose(loss::TASKS);
    }
    waits
}

/// Starts a wait for a task that was running, and says whether it still was.
#[inline(always)]
pub fn begin(waits: &mut Waits, task: Task, phase: u64, now: u64) -> bool {
    let before = atomic::load(&waits.since);
    let began = before & PHASE == RUNNING
        && atomic::replace(&mut waits.since, before, now & !PHASE | phase);
    if began {
        note_queue(waits, task);
    }
    began
}

#[inline(always)]
fn note_queue(waits: &mut Waits, task: Task) {
    waits.cpu = task.cpu().into();
    if names_preemptors() {
        waits.quota_counter = task.quota().map_or(0, |(counter, _)| counter);
        waits.quota_ns = helpers::read_kernel(waits.quota_counter).unwrap_or(0);
    }
}

/// The current task leaves its CPU.
#[inline(always)]
pub fn leave(
    context: Context,
    cpu: &mut Cpu,
    task: Task,
    waits: &mut Waits,
    is_preempted: bool,
    moment: &mut Moment,
) {
    if task.has_exited() || !target::includes_again(cpu, task) {
        return;
    }
    let phase = if is_preempted || task.state() == 0 {
        QUEUED
    } else {
        ASLEEP
    };
    waits.since = moment.ns() & !PHASE | phase;
    note_queue(waits, task);
    announce::owner(context, cpu, task, keys(), Whose::Current);
    (waits.stack, waits.is_unsent) = (0, 0);
    if pace::takes_stacks()
        && (phase == ASLEEP || config().runqueue_wait != 0)
        && (config().span_slots == 0 || span::is_inside(task))
    {
        choose_stack(context, cpu, task, waits);
    }
}

/// How long a wait will be is not known when its stack can be taken, so none may go without one.
/// When waits are too frequent to take each, one reuses the last stack taken at the same place.
#[inline(never)]
fn choose_stack(context: Context, cpu: &mut Cpu, task: Task, waits: &mut Waits) {
    let place = stack::place(task);
    let known = waits.sites.iter().position(|site| site.place == place);
    let site = &mut waits.sites[opaque(known.unwrap_or(waits.next_site as usize)) % SITES];
    let can_reuse = site.place == place && Mark::new(cpu, site.stack).is_sent();
    // New places have a budget of their own, which frequent ones cannot use up.
    let budget = if can_reuse {
        config().off_cpu.max(config().runqueue_wait) - 1
    } else {
        config().events
    };
    let hits = if !can_reuse && take_allowance(cpu, &mut waits.allowance) {
        1
    } else {
        pace::weight(cpu, budget)
    };
    let taken = if hits != 0 {
        stack::take(context, cpu, task, 0)
    } else {
        None
    };
    waits.is_fresh = taken.is_some().into();
    if let Some(stack) = taken.map(NonZeroU64::get) {
        pace::note_size(cpu, budget, hits);
        waits.next_site += u64::from(site.place != place);
        *site = Site { place, stack };
        waits.stack = stack;
    } else if can_reuse {
        waits.stack = site.stack;
    }
}

/// Each thread has a few stacks of its own in a generation. No budget would cover thousands of threads.
#[inline(always)]
fn take_allowance(cpu: &mut Cpu, allowance: &mut Allowance) -> bool {
    if allowance.generation != cpu.generation {
        (allowance.generation, allowance.used) = (cpu.generation, 0);
    }
    // Hits can do with fewer stacks, and give way first.
    let is_allowed = hook().period == 0 && allowance.used < SITES as u64 && pace::pressure(cpu) < 8;
    allowance.used += u64::from(is_allowed);
    is_allowed
}

/// Charges the task's wait so far, and puts it in the phase that `next` gives for the one it had.
/// A survey on another CPU may be doing the same, so whoever moves `since` makes the charge.
#[inline(always)]
pub fn advance(
    context: Context,
    cpu: &Cpu,
    task: Task,
    waits: &mut Waits,
    now: u64,
    next: impl Fn(u64) -> u64,
) {
    let claim = |waits: &mut Waits| {
        let before = atomic::load(&waits.since);
        let after = now.max(before) & !PHASE | next(before & PHASE);
        atomic::replace(&mut waits.since, before, after).then_some(before)
    };
    if let Some(before) = claim(waits).or_else(|| claim(waits)) {
        charge(context, cpu, task, waits, before);
    }
}

/// Charges the time from `before` to the task's new `since`.
#[inline(never)]
fn charge(context: Context, cpu: &Cpu, task: Task, waits: &mut Waits, before: u64) {
    let is_queued = before & PHASE == QUEUED;
    if is_queued {
        waits.cpu = task.cpu().into();
    }
    let event = if is_queued {
        config().runqueue_wait
    } else {
        config().off_cpu
    };
    let host = Cpu::at(waits.cpu as u32).filter(|host| host.state == cpu_state::COUNTING);
    if let Some(host) = host.filter(|_| event != 0 && before & PHASE != RUNNING) {
        let end = waits.since & !PHASE;
        let length = end.saturating_sub(before & !PHASE);
        let mut slot = target::slot(host, target::owner(task, keys()), event - 1, kind::EXACT);
        slot.epoch = cpu.epoch as u8;
        let mut record = tally::record(slot, waits.stack, length, waits.is_fresh);
        if config().span_slots != 0 {
            span::add(task, event - 1, length);
            record.key.slot.kind = kind::SAMPLED;
            if waits.stack != 0 {
                span::add_sample(context, task, &mut record);
            }
        } else if names_preemptors() && is_queued {
            blame(context, host, task, waits, &mut record);
        } else {
            tally::add(context, &record);
        }
        if !is_queued || config().off_cpu == 0 {
            waits.is_fresh = 0;
        }
    }
    note_queue(waits, task);
}
