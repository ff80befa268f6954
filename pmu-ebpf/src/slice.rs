//! The counted ledger. A slice is a stretch of one CPU's time with one owner; at its end the
//! counters are read, and the owner is charged with the difference.

use aya_log_ebpf::debug;
use pmu_common::{
    IDLE, MAX_COUNTERS, Owner, Reading, ReadingsRecord, by, cpu_state, kind, loss, record_kind,
};

use crate::{
    announce::{self, Whose},
    counter::{self, Moment},
    kernel::{Context, Output, Task, atomic, config, shared},
    missed,
    state::{Cpu, lose},
    table, target,
};

#[inline(always)]
pub fn is_used() -> bool {
    config().counter_count != 0 && config().span_slots == 0
}

/// Ends the slice if `next` has another owner. `current` has been running in it.
#[inline(always)]
pub fn switch(context: Context, cpu: &mut Cpu, current: Task, next: Task, moment: &mut Moment) {
    catch_up(context, cpu, current);
    (cpu.running, cpu.is_fresh) = (next.address(), 0);
    if depends_on_cgroup_alone(next) && cpu.is_owned != 0 && cpu.cgroup_set == next.cgroup_set() {
        return;
    }
    let is_owned = target::includes_again(cpu, next);
    let mut owner = Owner::default();
    if is_owned {
        owner = target::owner(next, config().counted);
        if cpu.is_owned != 0 && is_same(&cpu.owner, &owner) {
            return;
        }
    } else if cpu.is_owned == 0 && !missed::wants_spare_reading(cpu) {
        return;
    }
    if config().counted & by::CGROUP != 0 && cpu.is_owned != 0 {
        (cpu.left, cpu.left_owner) = (current.address(), cpu.owner);
    }
    end(context, cpu, current, moment);
    begin(context, cpu, next, is_owned, owner);
}

/// Charges the running slice and begins another, after a change that may have changed its owner.
#[inline(always)]
pub fn restart(context: Context, cpu: &mut Cpu, current: Task, change: impl FnOnce(&mut Cpu)) {
    if !is_used() {
        return change(cpu);
    }
    atomic::store(&mut cpu.is_charging, 1);
    if cpu.state == cpu_state::COUNTING {
        catch_up(context, cpu, current);
    }
    end(context, cpu, current, &mut Moment::now());
    change(cpu);
    cpu.running = current.address();
    let is_owned = cpu.state == cpu_state::COUNTING && target::includes(current);
    begin(
        context,
        cpu,
        current,
        is_owned,
        target::owner(current, config().counted),
    );
    atomic::store(&mut cpu.is_charging, 0);
}

/// Gives the slice to `current`, if the switch to it was not reported.
#[inline(always)]
fn catch_up(context: Context, cpu: &mut Cpu, current: Task) {
    if cpu.running == current.address() || !target::includes(current) {
        return;
    }
    let owner = target::owner(current, config().counted);
    if cpu.is_owned == 0 {
        missed::rewind(cpu, current);
    } else if cpu.is_fresh == 0 && !is_same(&cpu.owner, &owner) {
        return lose(loss::SWITCHES);
    }
    begin(context, cpu, current, true, owner);
}

/// As [`catch_up`], for a task that may just have left the cgroup in which it ran.
#[inline(always)]
pub fn catch_up_with_move(cpu: &mut Cpu, current: Task) {
    if config().counted & by::CGROUP == 0 || cpu.running == current.address() {
        return;
    }
    if cpu.left == current.address() {
        if cpu.is_owned == 0 {
            missed::rewind(cpu, current);
        }
        (cpu.running, cpu.owner, cpu.is_owned) = (cpu.left, cpu.left_owner, 1);
    } else if target::includes(current) {
        lose(loss::SWITCHES);
    }
}

#[inline(always)]
fn depends_on_cgroup_alone(task: Task) -> bool {
    config().target == pmu_common::target::CGROUPS
        && config().counted & by::PROCESS == 0
        && !task.is_idle()
}

#[inline(always)]
fn is_same(a: &Owner, b: &Owner) -> bool {
    (a.cgroup ^ b.cgroup) | (a.process ^ b.process) | (a.thread ^ b.thread) == 0
}

#[inline(always)]
fn begin(context: Context, cpu: &mut Cpu, task: Task, is_owned: bool, owner: Owner) {
    cpu.owner = owner;
    cpu.cgroup_set = task.cgroup_set();
    cpu.is_owned = is_owned.into();
    // Not at the end, when the task may have been moved and the cgroup removed.
    if config().counted & by::CGROUP != 0 && is_owned {
        announce::cgroup_of(context, cpu, task);
    }
}

#[inline(always)]
fn end(context: Context, cpu: &mut Cpu, current: Task, moment: &mut Moment) {
    counter::each_unrolled(
        #[inline(always)]
        |index, counter| {
            let now = moment.read(cpu, index, counter).unwrap_or(cpu.last[index]);
            let (last, difference) = (&mut cpu.last[index], &mut cpu.charge.readings[index]);
            counter::words(counter, difference, &now, |difference, now| {
                *difference = now
            });
            counter::words(counter, difference, last, |difference, last| {
                *difference = difference.saturating_sub(last)
            });
            counter::words(counter, last, &now, |last, now| *last = now);
        },
    );
    cpu.is_fresh = 1;
    if cpu.is_owned != 0 {
        cpu.charge.record.slot = target::slot(cpu, cpu.owner, 0, kind::COUNTED);
        match table::find_at_once(&cpu.charge.record.slot) {
            Some(sums) => add_to(sums, cpu),
            None => add_slowly(context, cpu),
        }
        if config().counted & by::PROCESS != 0 {
            announce::task(context, cpu, current, Whose::Current);
        }
    }
}

#[inline(always)]
fn add_to(sums: &mut [Reading; MAX_COUNTERS], cpu: &Cpu) {
    counter::each_unrolled(
        #[inline(always)]
        |index, counter| {
            counter::words(
                counter,
                &mut sums[index],
                &cpu.charge.readings[index],
                |sum, amount| {
                    if amount != 0 {
                        atomic::add(sum, amount);
                    }
                },
            );
        },
    );
}

/// Readings go into the table, else through the perf buffer, else into the totals alone.
#[inline(never)]
fn add_slowly(context: Context, cpu: &mut Cpu) {
    if let Some(sums) = table::find_or_add(&cpu.charge.record.slot) {
        return add_to(sums, cpu);
    }
    let size = config().counter_count as usize * size_of::<Reading>();
    cpu.charge.record.header.kind = record_kind::READINGS;
    cpu.charge.record.header.tail = size as u16;
    if context.send(&cpu.charge, size_of::<ReadingsRecord>() + size) {
        return;
    }
    debug!(
        &context,
        "no room for the readings of cgroup {}", cpu.owner.cgroup
    );
    lose(loss::OWNERS);
    if cpu.owner.process != IDLE {
        counter::each_unrolled(
            #[inline(always)]
            |index, counter| {
                let reading = &cpu.charge.readings[index];
                if let Some([count, enabled, running]) =
                    shared().unowned.get_mut(counter.event as usize)
                {
                    atomic::add(count, reading.count);
                    atomic::add(enabled, reading.enabled);
                    atomic::add(running, reading.running);
                }
            },
        );
    }
}
