//! Programs that user space runs, and the one that tells it of hotplug.

use aya_log_ebpf::debug;
use pmu_common::FLUSHED;

use crate::{
    announce,
    counter::Moment,
    kernel::{Task, atomic, helpers, shared},
    slice,
    state::Cpu,
    wait,
};

program! {
    /// Ends this CPU's epoch. A task that never leaves its CPU is charged only here.
    "raw_tp/flush" fn flush(context) {
        let (number, task) = (helpers::cpu(), Task::current()?);
        let cpu = Cpu::at(number)?;
        if atomic::load(&cpu.is_charging) != 0 {
            return None;
        }
        cpu.number = number.into();

        slice::restart(context, cpu, task, |cpu| {
            cpu.state = context.argument::<0>();
            cpu.epoch = context.argument::<1>();
            cpu.generation = context.argument::<2>();
        });
        wait::take_turn(context, cpu, task, &mut Moment::now());
        debug!(&context, "cpu {} is in epoch {}, state {}", number, cpu.epoch, cpu.state);
        Some(FLUSHED)
    }
}

program! {
    /// Notes pmutrace's own namespaces, in which users give and expect pids and paths.
    "raw_tp/introduce" fn introduce(context) {
        let task = Task::current()?;
        (shared().pid_namespace_level, shared().pid_namespace) = task.pid_namespace()?;
        let root = task.cgroup_namespace_root()?;
        shared().root_cgroup = root.id();
        if root.parent().is_some() {
            announce::send_cgroup(context, root);
        }
        None
    }
}

program! {
    /// Far cheaper than reading all of `/proc/kallsyms` for a few names.
    "raw_tp/name_kernel" fn name_kernel(context) {
        helpers::name_kernel_address(&mut shared().symbol, context.argument::<0>());
        None
    }
}

program! {
    /// Loads only where the kernel has the instruction, which arm64 got in Linux 5.18.
    "raw_tp/compare_swap" fn compare_swap(_) {
        Some(atomic::compare_swap(&mut shared().drains, 0, 0).into())
    }
}

program! {
    "raw_tp/cpuhp_exit" fn on_hotplug(context) {
        helpers::ring_doorbell(context.argument::<0>() as u32);
        None
    }
}
