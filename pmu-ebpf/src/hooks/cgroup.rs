//! Cgroups that are made, and tasks that move between them.

use pmu_common::{CGROUP_PATH_BYTES, TASK_MOVED};

use crate::{
    kernel::{
        Task, helpers,
        maps::{Entries, TARGET_PATHS},
        opaque, shared,
    },
    slice,
    state::Cpu,
};

program! {
    /// A task that moves itself is charged here. One that runs elsewhere needs a flush.
    "tp_btf/cgroup_attach_task" fn on_move(context) {
        let (moved, current) = (context.task::<2>()?, Task::current()?);
        if moved.has_other_threads() || (moved.is_on_cpu() && moved.address() != current.address()) {
            helpers::ring_doorbell(TASK_MOVED);
        }
        let cpu = Cpu::counting()?;
        slice::catch_up_with_move(cpu, current);
        slice::restart(context, cpu, current, |_| ());
        None
    }
}

program! {
    /// A target that is removed and made again, as when a service restarts, is still the target.
    "tp_btf/cgroup_mkdir" fn on_mkdir(context) {
        let cgroup = context.cgroup::<0>()?;
        // A hybrid host makes the same path in each v1 hierarchy.
        if cgroup.hierarchy() != Task::current()?.cgroup()?.hierarchy() {
            return None;
        }
        let mut path = [0; CGROUP_PATH_BYTES / 8];
        helpers::read_kernel_text(&mut path, context.argument::<1>());
        let index = *TARGET_PATHS.entry(&path)? as usize;
        *shared().target_cgroups.get_mut(opaque(index))? = cgroup.id();
        None
    }
}
