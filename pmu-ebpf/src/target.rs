//! Whether a task is measured, and under which key.

use pmu_common::{IDLE, MAX_TARGETS, Owner, Slot, by, kind, loss, member, target};

use crate::{
    announce::mix,
    kernel::{Task, config, maps::MEMBERS, opaque, shared},
    state::{Cpu, INCLUDED, lose},
};

pub const CGROUP_DEPTH: usize = 32;

#[inline(always)]
pub fn includes(task: Task) -> bool {
    let kind = config().target;
    kind == target::MACHINE
        || (kind & target::TASKS != 0 && is_member(task))
        || (kind & target::CGROUPS != 0 && is_in_cgroups(task))
}

/// As [`includes`], on a hot path: the CPU remembers the threads or cgroups that it last found to be.
#[inline(always)]
pub fn includes_again(cpu: &mut Cpu, task: Task) -> bool {
    let id = match config().target {
        target::MACHINE => return true,
        // Only its exit ends a task's membership.
        target::TASKS if task.has_storage() && !task.is_exiting() => task.thread_id(),
        target::CGROUPS if !task.is_idle() => task.cgroup_id(),
        _ => 0,
    };
    let known = &mut cpu.included[opaque(mix(0, id) as usize) % INCLUDED];
    if id != 0 && *known == id {
        return true;
    }
    let is_included = includes(task);
    if is_included {
        *known = id;
    }
    is_included
}

#[inline(always)]
pub fn is_member(task: Task) -> bool {
    MEMBERS.of(task).is_some_and(|state| *state == member::YES)
}

#[inline(never)]
fn is_in_cgroups(task: Task) -> bool {
    let Some(mut cgroup) = task.cgroup().filter(|_| !task.is_idle()) else {
        return false;
    };
    for _ in 0..CGROUP_DEPTH {
        if lists(
            &shared().target_cgroups,
            config().target_cgroups,
            cgroup.id(),
        ) {
            return true;
        }
        let Some(parent) = cgroup.parent() else {
            return false;
        };
        cgroup = parent;
    }
    lose(loss::TASKS);
    false
}

#[inline(always)]
pub fn lists(list: &[u64; MAX_TARGETS], length: u32, id: u64) -> bool {
    list.iter()
        .take(length as usize)
        .any(|&listed| listed == id)
}

/// The task's owner, with only the keys in `keys`.
#[inline(always)]
pub fn owner(task: Task, keys: u32) -> Owner {
    let cgroup = if keys & by::CGROUP != 0 {
        task.cgroup_id()
    } else {
        0
    };
    if config().target == target::MACHINE && task.is_idle() {
        return Owner {
            cgroup,
            process: IDLE,
            thread: 0,
        };
    }
    Owner {
        cgroup,
        process: if keys & by::PROCESS != 0 {
            task.process_id()
        } else {
            0
        },
        thread: if keys & by::THREAD != 0 {
            task.thread_id()
        } else {
            0
        },
    }
}

/// Stacks keep every key, so that a recording can be viewed from any side.
pub const STACK_KEYS: u32 = by::CGROUP | by::PROCESS | by::THREAD;

#[inline(always)]
pub fn slot(cpu: &Cpu, owner: Owner, event: u32, kind: u8) -> Slot {
    let keys = if kind == kind::COUNTED {
        by::CPU | by::SHARD
    } else {
        by::CPU
    };
    let number = if config().counted & keys != 0 {
        cpu.number as u16 + 1
    } else {
        0
    };
    Slot {
        owner,
        cpu: number,
        event: event as u16,
        span: 0,
        kind,
        epoch: cpu.epoch as u8,
    }
}
