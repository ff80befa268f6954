//! Tasks.

use aya_ebpf::helpers::generated as raw;

use super::{Cgroup, Memory, config, helpers, layout, object::Object, shared, user::Registers};

const PF_EXITING: u32 = 0x04;
const PF_IO_WORKER: u32 = 0x10;
const PF_KTHREAD: u32 = 0x0020_0000;
const TASK_DEAD: u32 = 0x80;
const TS_COMPAT: u32 = 2;
const TIF_32BIT: u32 = 1 << 22;

#[derive(Clone, Copy)]
pub struct Task(pub(super) Object);

/// `struct upid`.
#[repr(C)]
#[derive(Default)]
struct NumberInNamespace {
    number: u32,
    padding: u32,
    namespace: u64,
}

impl Task {
    #[inline(always)]
    pub fn current() -> Option<Self> {
        // SAFETY: takes no arguments.
        Object::new(unsafe { raw::bpf_get_current_task_btf() } as u64).map(Self)
    }

    #[inline(always)]
    pub fn address(self) -> u64 {
        self.0.as_ptr() as u64
    }

    /// How long the current task has been on its CPU, as of the scheduler's last look at the clock.
    #[inline(always)]
    pub fn time_on_cpu(self) -> Option<u64> {
        if layout().task_arrived == 0 || layout().queue_cpu == 0 {
            return None;
        }
        let now: u64 = self
            .0
            .follow(layout().task_queue)?
            .follow(layout().queue_cpu)?
            .load(layout().cpu_clock);
        now.checked_sub(self.0.load(layout().task_arrived))
    }

    #[inline(always)]
    pub fn is_idle(self) -> bool {
        self.0.load::<u32>(layout().task_pid) == 0
    }

    /// Pids are reused, but not at the same nanosecond.
    #[inline(always)]
    pub fn thread_id(self) -> u64 {
        self.started_ns() ^ (u64::from(self.0.load::<u32>(layout().task_pid)) << 42)
    }

    #[inline(always)]
    pub fn process_id(self) -> u64 {
        self.leader().map_or(0, Self::thread_id)
    }

    #[inline(always)]
    pub fn started_ns(self) -> u64 {
        self.0.load(layout().task_started)
    }

    #[inline(always)]
    pub fn leader(self) -> Option<Self> {
        self.0.follow(layout().task_leader).map(Self)
    }

    #[inline(always)]
    pub fn parent(self) -> Option<Self> {
        self.0.follow(layout().task_parent).map(Self)
    }

    #[inline(always)]
    pub fn comm(self) -> [u64; 2] {
        [
            self.0.load(layout().task_comm),
            self.0.load(layout().task_comm + 8),
        ]
    }

    #[inline(always)]
    pub fn exec_id(self) -> u64 {
        self.0.load::<u32>(layout().task_exec_id).into()
    }

    #[inline(always)]
    pub fn state(self) -> u32 {
        self.0.load(layout().task_state)
    }

    #[inline(always)]
    pub fn has_exited(self) -> bool {
        self.state() & TASK_DEAD != 0
    }

    #[inline(always)]
    pub fn is_exiting(self) -> bool {
        self.0.load::<u32>(layout().task_flags) & PF_EXITING != 0
    }

    /// Whether any map of any program has a value for it. Most tasks have none.
    #[inline(always)]
    pub fn has_storage(self) -> bool {
        self.0.follow(layout().task_storage).is_some()
    }

    #[inline(always)]
    pub fn cpu(self) -> u32 {
        self.0.load(layout().task_cpu)
    }

    #[inline(always)]
    pub fn is_on_cpu(self) -> bool {
        self.0.load::<u8>(layout().task_on_cpu) != 0
    }

    /// Whether the task is in a 32-bit syscall, whose number means something else.
    #[inline(always)]
    pub fn is_compat(self) -> bool {
        let bit = if config().is_arm64 != 0 {
            TIF_32BIT
        } else {
            TS_COMPAT
        };
        self.0.load::<u32>(layout().task_compat) & bit != 0
    }

    #[inline(always)]
    pub fn thread_pointer(self) -> u64 {
        self.0.load(layout().task_tls)
    }

    /// The depth of the task's pid namespace, and that namespace's address.
    #[inline(always)]
    pub fn pid_namespace(self) -> Option<(u64, u64)> {
        let level = self
            .0
            .follow(layout().task_pids)?
            .load::<u32>(layout().pid_level)
            .into();
        Some((level, self.number_at(level)?.namespace))
    }

    #[inline(always)]
    fn number_at(self, level: u64) -> Option<NumberInNamespace> {
        let pids = self.0.follow(layout().task_pids)?;
        if level > pids.load::<u32>(layout().pid_level).into() {
            return None;
        }
        let numbers = pids.as_ptr() as u64 + u64::from(layout().pid_numbers);
        helpers::read_kernel(numbers + (level & 63) * size_of::<NumberInNamespace>() as u64)
    }

    /// The thread's id as pmutrace sees it, or 0.
    #[inline(never)]
    pub fn visible_tid(self) -> u32 {
        let level = shared().pid_namespace_level;
        if level == 0 {
            return self.0.load(layout().task_pid);
        }
        let number = self
            .number_at(level)
            .filter(|it| it.namespace == shared().pid_namespace);
        number.map_or(0, |it| it.number)
    }

    #[inline(always)]
    pub fn visible_pid(self) -> u32 {
        self.leader().map_or(0, Self::visible_tid)
    }

    #[inline(always)]
    pub fn cgroup(self) -> Option<Cgroup> {
        self.0
            .follow(layout().task_cgroups)?
            .follow(layout().set_cgroup)
            .map(Cgroup)
    }

    /// Tasks with the same value are in the same cgroups.
    #[inline(always)]
    pub fn cgroup_set(self) -> u64 {
        self.0.load(layout().task_cgroups)
    }

    #[inline(always)]
    pub fn has_other_threads(self) -> bool {
        self.0
            .follow(layout().task_signal)
            .is_some_and(|signal| signal.load::<u32>(layout().signal_threads) > 1)
    }

    #[inline(always)]
    pub fn cgroup_id(self) -> u64 {
        self.cgroup().map_or(0, Cgroup::id)
    }

    #[inline(always)]
    pub fn cgroup_namespace_root(self) -> Option<Cgroup> {
        let namespace = self
            .0
            .follow(layout().task_nsproxy)?
            .follow(layout().nsproxy_cgroups)?;
        namespace
            .follow(layout().cgroup_ns_root)?
            .follow(layout().set_cgroup)
            .map(Cgroup)
    }

    /// The address space, of a task that runs user code.
    #[inline(always)]
    pub fn memory(self) -> Option<Memory> {
        let in_kernel = self.0.load::<u32>(layout().task_flags) & (PF_KTHREAD | PF_IO_WORKER) != 0;
        if in_kernel {
            None
        } else {
            self.0.follow(layout().task_mm).map(Memory)
        }
    }

    /// The registers with which the task last entered the kernel.
    #[inline(always)]
    pub fn registers(self) -> Option<Registers> {
        // SAFETY: the verifier checks that this is a task.
        Object::new(unsafe { raw::bpf_task_pt_regs(self.0.as_ptr().cast()) } as u64).map(Registers)
    }

    /// The kernel stack of a task that is not running; returns its size in bytes.
    #[inline(always)]
    pub fn kernel_stack<const N: usize>(self, frames: &mut [u64; N]) -> usize {
        let (task, size) = (self.0.as_ptr().cast(), size_of_val(frames) as u32);
        // SAFETY: the buffer has that size.
        unsafe { raw::bpf_get_task_stack(task, frames.as_mut_ptr().cast(), size, 0) }.max(0)
            as usize
    }

    /// The address of the counter of the time for which the task's run queue has been held back
    /// by a CPU quota, and whether it is now. `None` in a kernel without quotas.
    #[inline(always)]
    pub fn quota(self) -> Option<(u64, bool)> {
        if layout().queue_throttles == 0 || layout().queue_throttled_ns == 0 {
            return None;
        }
        let queue = self.0.follow(layout().task_queue)?;
        let counter = queue.as_ptr() as u64 + u64::from(layout().queue_throttled_ns);
        Some((counter, queue.load::<u32>(layout().queue_throttles) != 0))
    }
}
