//! The events themselves: overflows, tracepoints, syscalls and probes. Each is loaded once for
//! every event or span edge that it serves, with its own [`pmu_common::Hook`].

use pmu_common::{SyscallUse, role};

use crate::{
    hit,
    kernel::{Context, Task, config, hook, opaque},
    span::{
        self,
        function::{self, Frame},
    },
    state::Cpu,
    target,
};

#[inline(always)]
fn measured() -> Option<(&'static mut Cpu, Task)> {
    let task = Task::current().filter(|&task| target::includes(task))?;
    Some((Cpu::counting()?, task))
}

/// Does what the hook's role says.
#[inline(always)]
fn fire(context: Context, amount: u64) -> Option<u32> {
    let (cpu, task) = measured()?;
    let (role, span) = (hook().role, hook().span.into());
    match role {
        role::BEGIN => span::begin(context, cpu, task, span, &Frame::default()),
        role::END => span::end(context, cpu, task, 0),
        role::FUNCTION => function::probe(context, cpu, task)?,
        _ => hit::happened(context, cpu, task, hook().event, amount, 0)?,
    }
    None
}

program! {
    /// Returns 0, so that the kernel writes no sample of its own.
    "perf_event" fn on_overflow(context) {
        let (cpu, task) = measured()?;
        let (ip, period) = context.overflow();
        let (amount, ip) = if hook().role == role::OVERFLOW { (period, ip) } else { (1, 0) };
        hit::happened(context, cpu, task, hook().event, amount, ip);
        None
    }
}

program! {
    "raw_tp/any" fn on_tracepoint(context) {
        fire(context, if hook().counts_amount == 0 { 1 } else { context.argument::<1>() })
    }
}

program! {
    "kprobe" fn on_probe(context) {
        fire(context, 1)
    }
}

#[inline(always)]
fn syscall_use(number: u64) -> Option<SyscallUse> {
    config().syscalls.get(opaque(number as usize)).copied()
}

/// Serves a hook for one syscall, or else the table of all that are counted.
#[inline(always)]
fn on_syscall(context: Context, number: u64, event: u16) -> Option<u32> {
    if hook().syscall != 0 {
        let is_wanted = number + 1 == hook().syscall.into() && !Task::current()?.is_compat();
        return if is_wanted { fire(context, 1) } else { None };
    }
    let event = event.checked_sub(1)?;
    let (cpu, task) = measured().filter(|(_, task)| !task.is_compat())?;
    hit::happened(context, cpu, task, event.into(), 1, 0);
    None
}

program! {
    "raw_tp/sys_enter" fn on_sys_enter(context) {
        let number = context.argument::<1>();
        let uses = syscall_use(number)?;
        if hook().role != role::BEGIN || hook().syscall != 0 {
            return on_syscall(context, number, uses.enter_event);
        }
        if uses.span != 0 {
            let (cpu, task) = measured().filter(|(_, task)| !task.is_compat())?;
            span::begin(context, cpu, task, uses.span.into(), &Frame::default());
        }
        None
    }
}

program! {
    "raw_tp/sys_exit" fn on_sys_exit(context) {
        let task = Task::current()?;
        // By now the number may be gone, as after `rt_sigreturn`.
        if hook().role == role::END && hook().syscall == 0 {
            span::end(context, Cpu::watching()?, task, 0);
            return None;
        }
        let number = task.registers()?.syscall();
        on_syscall(context, number, syscall_use(number)?.exit_event)
    }
}
