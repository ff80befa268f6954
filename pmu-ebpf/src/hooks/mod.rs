//! The programs, by what they attach to.

mod cgroup;
mod control;
mod edge;
mod event;
mod process;
mod scheduler;
mod survey;

use pmu_common::SyscallUse;

use crate::{
    kernel::{Task, config, opaque},
    state::Cpu,
    target,
};

/// This CPU and the current task, if what happens now counts.
#[inline(always)]
fn measured() -> Option<(&'static mut Cpu, Task)> {
    let (cpu, task) = (Cpu::counting()?, Task::current()?);
    target::includes_again(cpu, task).then_some((cpu, task))
}

#[inline(always)]
fn measured_syscall() -> Option<(&'static mut Cpu, Task)> {
    measured().filter(|(_, task)| !task.is_compat())
}

#[inline(always)]
fn syscall_use(number: u64) -> Option<&'static SyscallUse> {
    config().syscalls.get(opaque(number as usize))
}
