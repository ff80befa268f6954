//! The events themselves: overflows, tracepoints, syscalls and probes. A program is loaded once for
//! every event that it serves, with its own [`pmu_common::Hook`].

use pmu_common::role;

use super::{measured, measured_syscall, syscall_use};
use crate::{
    counter, hit,
    kernel::{Context, Task, hook},
};

program! {
    /// Returns 0, so that the kernel writes no sample of its own.
    "perf_event" fn on_overflow(context) {
        let (mut amount, mut ip) = (1, 0);
        if hook().role == role::OVERFLOW {
            (amount, ip) = context.overflow();
            amount = counter::since_last_overflow().unwrap_or(amount);
        }
        let (cpu, task) = measured()?;
        hit::happened(context, cpu, task, hook().event, amount, ip);
        None
    }
}

program! {
    "raw_tp/any" fn on_tracepoint(context) {
        let (cpu, task) = measured()?;
        let amount = if hook().counts_amount == 0 { 1 } else { context.argument::<1>() };
        hit::happened(context, cpu, task, hook().event, amount, 0);
        None
    }
}

program! {
    "kprobe" fn on_probe(context) {
        let (cpu, task) = measured()?;
        hit::happened(context, cpu, task, hook().event, 1, 0);
        None
    }
}

#[inline(always)]
fn on_syscall(context: Context, event: u16) -> Option<u32> {
    let event = event.checked_sub(1)?;
    let (cpu, task) = measured_syscall()?;
    hit::happened(context, cpu, task, event.into(), 1, 0);
    None
}

program! {
    "raw_tp/sys_enter" fn on_sys_enter(context) {
        on_syscall(context, syscall_use(context.argument::<1>())?.enter_event)
    }
}

program! {
    "raw_tp/sys_exit" fn on_sys_exit(context) {
        on_syscall(context, syscall_use(Task::current()?.registers()?.syscall())?.exit_event)
    }
}
