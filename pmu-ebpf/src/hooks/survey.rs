//! Visits to every task, for what no hook can see: tasks that were there before, or that sleep on.

use pmu_common::{MAX_TARGETS, member};

use super::process;
use crate::{
    announce::{self, Whose},
    kernel::{helpers, shared},
    pace, stack,
    state::Cpu,
    target, wait,
};

program! {
    /// Admits the threads of the target pids.
    "iter/task" fn seed(context) {
        let task = context.task::<1>()?;
        let pid = task.visible_pid();
        if pid != 0 && target::lists(&shared().target_pids, MAX_TARGETS as u32, pid.into()) {
            process::admit(task, member::YES);
        }
        None
    }
}

program! {
    /// Charges waits that are still going on, and begins those of tasks that are new to the target.
    "iter/task" fn survey(context) {
        let (task, sequence, cpu) = (context.task::<1>()?, context.sequence()?, Cpu::watching()?);
        let waits = process::prepare(task)?;
        let (now, is_included) = (helpers::now_ns(), target::includes(task) && !task.has_exited());
        if wait::phase(waits) != wait::RUNNING {
            wait::advance(context, cpu, task, waits, now, |phase| if is_included { phase } else { wait::RUNNING });
        } else if is_included && !task.is_on_cpu() {
            let phase = if task.state() == 0 { wait::QUEUED } else { wait::ASLEEP };
            if !wait::begin(waits, task, phase, now) {
                return None;
            }
            (waits.stack, waits.is_fresh, waits.is_unsent) = (0, 1, pace::takes_stacks().into());
        } else {
            return None;
        }
        announce::owner(sequence, cpu, task, wait::keys(), Whose::Other);
        if waits.is_unsent != 0 {
            let id = (task.thread_id() ^ now) | 1 << 63;
            stack::send_asleep(sequence, task, id)?;
            (waits.stack, waits.is_unsent) = (id, 0);
        }
        None
    }
}
