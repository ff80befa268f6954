//! A task's life: fork, rename, exec and exit.

use pmu_common::{by, loss, member, target::TASKS};

use crate::{
    announce::{self, Whose},
    kernel::{
        Context, Task, config, helpers,
        maps::{CALLS, MEMBERS},
    },
    slice,
    state::{Cpu, lose},
    target, wait,
};

/// Gives a task the state that cannot be allocated where it is needed.
#[inline(always)]
pub fn prepare(task: Task) -> Option<&'static mut crate::state::Waits> {
    // Any task can be moved into a cgroup.
    if config().target == TASKS && !target::is_member(task) {
        return None;
    }
    if config().calls_in_advance != 0 && CALLS.create(task).is_none() {
        lose(loss::TASKS);
    }
    if wait::is_used() {
        wait::prepare(task)
    } else {
        None
    }
}

#[inline(always)]
pub fn admit(task: Task, membership: u64) {
    match MEMBERS.create(task) {
        Some(state) if *state == member::NO => *state = membership,
        Some(_) => {}
        None => lose(loss::TASKS),
    }
}

#[inline(always)]
fn set_membership(context: Context, task: Task, from: u64, to: u64) -> Option<()> {
    let state = MEMBERS.of(task).filter(|state| **state == from)?;
    match Cpu::watching() {
        Some(cpu) => slice::restart(context, cpu, task, |_| *state = to),
        None => *state = to,
    }
    Some(())
}

program! {
    "tp_btf/sched_process_fork" fn on_fork(context) {
        let (parent, child) = (context.task::<0>()?, context.task::<1>()?);
        if config().target & TASKS != 0 {
            match MEMBERS.of(parent).map_or(member::NO, |state| *state) {
                member::YES => admit(child, member::YES),
                member::LAUNCHER => admit(child, member::FROM_EXEC),
                _ => {}
            }
        }
        let (waits, cpu) = (prepare(child)?, Cpu::watching()?);
        if target::includes(child) {
            announce::owner(context, cpu, child, wait::keys(), Whose::Other);
            wait::begin(waits, child, wait::QUEUED, helpers::now_ns());
        }
        None
    }
}

program! {
    /// `exec` renames a task at the point where `perf stat` starts to count it.
    "tp_btf/task_rename" fn on_rename(context) {
        let task = context.task::<0>()?;
        if config().target & TASKS != 0 && set_membership(context, task, member::FROM_EXEC, member::YES).is_some() {
            prepare(task);
        }
        if config().counted & by::PROCESS != 0 && target::includes(task) {
            announce::send_task(context, task, Whose::Other, context.argument::<1>());
        }
        None
    }
}

program! {
    "tp_btf/sched_process_exec" fn on_exec(context) {
        let (task, cpu) = (context.task::<0>()?, Cpu::watching()?);
        if target::includes(task) {
            // A thread that calls `exec` takes its leader's place.
            if config().counted & by::THREAD != 0 {
                slice::restart(context, cpu, task, |_| ());
            }
            announce::send_task(context, task, Whose::Current, 0);
        }
        None
    }
}

program! {
    /// This is where `perf stat` stops counting a task, and the last place where it has its pids.
    "tp_btf/sched_process_exit" fn on_exit(context) {
        let task = context.task::<0>()?;
        if config().counted & by::PROCESS != 0 && target::includes(task) {
            announce::task(context, Cpu::watching()?, task, Whose::Current);
        }
        if config().target & TASKS != 0 {
            set_membership(context, task, member::YES, member::EXITED);
        }
        None
    }
}
