//! An event that happens to the current task: it is counted, and its stack may be taken.

use pmu_common::{TallyRecord, kind, role};

use crate::{
    announce::{self, Whose},
    counter::{self, Moment},
    kernel::{Context, Task, config, hook},
    pace, span, stack,
    state::Cpu,
    tally,
    target::{self, STACK_KEYS},
};

/// `amount` is 1 for most hits, and the period for an overflow.
#[inline(always)]
pub fn happened(
    context: Context,
    cpu: &mut Cpu,
    task: Task,
    event: u32,
    mut amount: u64,
    ip: u64,
) -> Option<()> {
    if hook().role == role::COUNT {
        count(context, cpu, task, event, amount);
    } else if task.is_idle() {
        return None;
    }
    if !pace::takes_stacks() {
        return None;
    }
    let hits = if hook().role == role::OVERFLOW {
        amount = pace::overflow_weight(cpu, amount, stack::size(task));
        u64::from(amount != 0)
    } else {
        pace::weight(cpu, event)
    };
    if hits == 0 || (config().span_slots != 0 && !span::is_inside(task)) {
        return None;
    }
    let stack = stack::take(context, cpu, task, ip)?.get();
    if hook().role != role::OVERFLOW {
        pace::note_size(cpu, event, hits);
    }
    announce::owner(context, cpu, task, STACK_KEYS, Whose::Current);
    let slot = target::slot(cpu, target::owner(task, STACK_KEYS), event, kind::SAMPLED);
    let mut sample = tally::record(slot, stack, hits * amount, 1);
    add_sample(context, task, &mut sample);
    if hook().followers != 0 {
        add_followers(context, cpu, task, &mut sample);
    }
    Some(())
}

#[inline(always)]
fn count(context: Context, cpu: &Cpu, task: Task, event: u32, amount: u64) {
    if config().span_slots != 0 {
        return span::add(task, event, amount);
    }
    let keys = config().counted;
    announce::owner(context, cpu, task, keys, Whose::Current);
    let slot = target::slot(cpu, target::owner(task, keys), event, kind::COUNTED);
    tally::add(context, &tally::record(slot, 0, amount, 0));
}

#[inline(always)]
fn add_sample(context: Context, task: Task, sample: &mut TallyRecord) {
    if config().span_slots != 0 {
        span::add_sample(context, task, sample);
    } else if hook().stream != 0 {
        tally::send(context, sample);
    } else {
        tally::add(context, sample);
    }
}

/// Gives the stack each follower's count for as long as the leader's weight, at their recent ratio.
#[inline(always)]
fn add_followers(context: Context, cpu: &mut Cpu, task: Task, sample: &mut TallyRecord) {
    let (mut moment, mut leader, weight) = (Moment::now(), 0, sample.tally.weight);
    let mut growth = |cpu: &mut Cpu, index: usize, counter| {
        let now = moment
            .read(cpu, index, counter)
            .map_or(0, |reading| reading.count);
        // Nothing from before the slice belongs to this owner.
        let before = cpu.at_sample[index].max(cpu.last[index].count);
        cpu.at_sample[index] = now;
        now.saturating_sub(before)
    };
    counter::each(|index, counter| {
        if index == hook().counter as usize {
            leader = growth(cpu, index, counter);
        }
    });
    counter::each(|index, counter| {
        if hook().followers >> index & 1 != 0 {
            sample.key.slot.event = counter.event as u16;
            sample.tally.weight = counter::scale(growth(cpu, index, counter), weight, leader);
            add_sample(context, task, sample);
        }
    });
}
