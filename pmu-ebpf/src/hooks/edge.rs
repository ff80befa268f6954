//! The ends of spans.

use pmu_common::role;

use super::{measured, measured_syscall, syscall_use};
use crate::{
    kernel::{Context, Task, hook},
    span::{self, function},
    state::Cpu,
};

#[inline(always)]
fn edge(context: Context, (cpu, task): (&mut Cpu, Task), span: u64) -> Option<u32> {
    if hook().role == role::BEGIN {
        span::begin(context, cpu, task, span, &function::Frame::default());
    } else {
        span::end(context, cpu, task, 0);
    }
    None
}

program! {
    "raw_tp/any_edge" fn span_tracepoint(context) {
        edge(context, measured()?, hook().span.into())
    }
}

program! {
    "kprobe" fn span_probe(context) {
        let (cpu, task) = measured()?;
        if hook().role != role::FUNCTION {
            return edge(context, (cpu, task), hook().span.into());
        }
        function::probe(context, cpu, task);
        None
    }
}

program! {
    "raw_tp/sys_enter_edge" fn span_sys_enter(context) {
        let number = context.argument::<1>();
        let span = match u64::from(hook().syscall) {
            0 => syscall_use(number)?.span.into(),
            wanted => if number + 1 == wanted { hook().span.into() } else { 0 },
        };
        if span == 0 { None } else { edge(context, measured_syscall()?, span) }
    }
}

program! {
    "raw_tp/sys_exit_edge" fn span_sys_exit(context) {
        let (task, wanted) = (Task::current()?, u64::from(hook().syscall));
        // Whatever call is open ends. Its number may be gone by now, as after `rt_sigreturn`.
        let measured = if wanted == 0 {
            (Cpu::watching()?, task)
        } else if task.registers()?.syscall() + 1 == wanted {
            measured_syscall()?
        } else {
            return None;
        };
        edge(context, measured, hook().span.into())
    }
}
