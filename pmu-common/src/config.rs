//! Constants fixed at load time. The verifier sees them, and drops the code that a run does not need.

use bytemuck::{Pod, Zeroable};

pub const MAX_EVENTS: usize = 4096;
/// Events that are read at a context switch.
pub const MAX_COUNTERS: usize = 32;
pub const MAX_TARGETS: usize = 64;
pub const MAX_SYSCALLS: usize = 512;
pub const MAX_STACK_COPY: u32 = 256 << 10;
pub const MAX_SPAN_EVENTS: usize = 12;
/// Spans that can be open on one thread at once. All syscalls share one slot.
pub const SPAN_SLOTS: usize = 4;

/// Whose events count.
pub mod target {
    pub const MACHINE: u32 = 0;
    /// Tasks marked as members, and those that they start.
    pub const TASKS: u32 = 1;
    pub const CGROUPS: u32 = 2;
    pub const TASKS_OR_CGROUPS: u32 = TASKS | CGROUPS;
}

/// The bits of [`Config::counted`].
pub mod by {
    pub const CGROUP: u32 = 1;
    pub const PROCESS: u32 = 2;
    pub const THREAD: u32 = 4;
    pub const CPU: u32 = 8;
    pub const PREEMPTOR: u32 = 16;
    /// With so few keys, each CPU gets its own, so that CPUs do not fight over a cache line.
    pub const SHARD: u32 = 32;
}

/// How a counter is read.
pub mod read {
    /// Not a counter: a span adds its hits or waits as they happen.
    pub const NEVER: u32 = 0;
    pub const CLOCK: u32 = 1;
    /// The count alone.
    pub const COUNT: u32 = 2;
    /// As `COUNT`, for `context-switches`, which counts a switch only after the hook has run.
    pub const SWITCHES: u32 = 3;
    /// The count with its enabled and running times.
    pub const TIMED: u32 = 4;
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Config {
    pub slower_than_ns: u64,
    /// The size of each CPU's perf buffer.
    pub buffer_bytes: u64,
    pub layout: Layout,
    pub is_arm64: u32,
    pub target: u32,
    pub target_cgroups: u32,
    pub counted: u32,
    /// One more than the highest possible CPU number.
    pub cpus: u32,
    pub events: u32,
    pub jiffies_per_second: u32,
    /// How many bytes of a user stack to copy at most; 0 walks frame pointers alone.
    pub copy_limit: u32,
    /// One less than the number of buckets in the table of what was sent.
    pub sent_mask: u32,
    /// The cells that each table has for one epoch: a power of two.
    pub reading_cells: u32,
    pub tally_cells: u32,
    /// The event's index plus one, or 0.
    pub off_cpu: u32,
    pub runqueue_wait: u32,
    pub span_slots: u32,
    /// A bit for each slot whose calls belong to goroutines.
    pub go_slots: u32,
    /// A span can begin where memory cannot be allocated, so each task gets its state in advance.
    pub calls_in_advance: u32,
    pub counter_count: u32,
    /// No counter is costly to read.
    pub reads_are_cheap: u32,
    pub has_compare_swap: u32,
    pub counters: [Counter; MAX_COUNTERS],
    pub syscalls: [SyscallUse; MAX_SYSCALLS],
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Counter {
    pub read: u32,
    pub event: u32,
}

/// Each field is an index plus one, or 0.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct SyscallUse {
    pub enter_event: u16,
    pub exit_event: u16,
    pub span: u16,
    pub padding: u16,
}

/// What one copy of a program does when it fires.
pub mod role {
    /// Counts the hit, and may take its stack.
    pub const COUNT: u32 = 0;
    /// May take the stack of a hit that a counter counts.
    pub const SAMPLE: u32 = 1;
    /// Takes the stack of a counter's overflow.
    pub const OVERFLOW: u32 = 2;
    pub const BEGIN: u32 = 3;
    pub const END: u32 = 4;
    /// A function's entry, a way out of it, or both.
    pub const FUNCTION: u32 = 5;
}

/// How a call leaves at a probe.
pub mod exit {
    pub const NONE: u32 = 0;
    pub const RETURN: u32 = 1;
    /// A jump back to the entry, which is then no new call.
    pub const RESTART: u32 = 2;
    /// A tail call into code that is not probed.
    pub const AWAY: u32 = 3;
}

pub const MAX_WATCHED_RETURNS: usize = 64;

/// Whether a hook takes the kernel's stack.
pub mod kernel_stack {
    pub const NONE: u32 = 0;
    pub const WHOLE: u32 = 1;
    /// It begins with the frames that called the program.
    pub const TRACED: u32 = 2;
}

/// The constants of one copy of a program.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Pod, Zeroable)]
pub struct Hook {
    /// A stack for every so many hits; at 0, `frequency` a second; with both at 0, none.
    pub period: u64,
    pub frequency: u32,
    pub role: u32,
    pub event: u32,
    /// The tracepoint counts its second argument, not its hits.
    pub counts_amount: u32,
    /// The syscall, plus one, of a `BEGIN` or `END`. At 0 the table of syscalls decides.
    pub syscall: u32,
    /// The span's index plus one.
    pub span: u32,
    pub span_slot: u32,
    /// The hook's own counter, and a bit for each counter that is read when it takes a stack.
    pub counter: u32,
    pub followers: u32,
    pub kernel_stack: u32,
    /// The probe is on a function's first instruction.
    pub at_entry: u32,
    /// Send each stack, where that is cheaper than finding out whether it is new.
    pub stream: u32,
    pub enters: u32,
    pub exit: u32,
    /// From an [`exit::AWAY`] probe to each return address that has a probe of its own.
    pub watched_returns: [i32; MAX_WATCHED_RETURNS],
}

macro_rules! layout {
    ($($field:ident: $($path:literal)|+,)*) => {
        /// Offsets in the running kernel's structures, from its BTF.
        #[repr(C)]
        #[derive(Clone, Copy, Pod, Zeroable)]
        pub struct Layout {
            $(pub $field: u32,)*
        }

        impl Layout {
            /// Asks `find` for each field, with the paths that it has had in some kernel or
            /// architecture. A path that ends in `?` may be missing.
            pub fn resolve<E>(mut find: impl FnMut(&[&str]) -> Result<u32, E>) -> Result<Self, E> {
                Ok(Self { $($field: find(&[$($path),+])?,)* })
            }
        }
    };
}

layout! {
    task_pid: "task_struct.pid",
    task_flags: "task_struct.flags",
    task_state: "task_struct.__state" | "task_struct.state",
    task_comm: "task_struct.comm",
    task_leader: "task_struct.group_leader",
    task_parent: "task_struct.real_parent",
    task_started: "task_struct.start_boottime",
    task_exec_id: "task_struct.self_exec_id",
    task_mm: "task_struct.mm",
    task_pids: "task_struct.thread_pid",
    task_nsproxy: "task_struct.nsproxy",
    task_cgroups: "task_struct.cgroups",
    task_signal: "task_struct.signal",
    task_storage: "task_struct.bpf_storage",
    signal_threads: "signal_struct.nr_threads",
    task_cpu: "task_struct.thread_info.cpu" | "task_struct.cpu",
    task_on_cpu: "task_struct.on_cpu",
    task_compat: "task_struct.thread_info.status" | "task_struct.thread_info.flags",
    task_tls: "task_struct.thread.fsbase" | "task_struct.thread.uw.tp_value",
    task_queue: "task_struct.se.cfs_rq?",
    task_arrived: "task_struct.sched_info.last_arrival?",
    queue_cpu: "cfs_rq.rq?",
    cpu_clock: "rq.clock?",
    queue_throttles: "cfs_rq.throttle_count?",
    queue_throttled_ns: "cfs_rq.throttled_clock_pelt_time" | "cfs_rq.throttled_clock_task_time?",
    pid_level: "pid.level",
    pid_numbers: "pid.numbers",
    nsproxy_cgroups: "nsproxy.cgroup_ns",
    cgroup_ns_root: "cgroup_namespace.root_cset",
    set_cgroup: "css_set.dfl_cgrp",
    cgroup_node: "cgroup.kn",
    cgroup_hierarchy: "cgroup.root",
    cgroup_parent: "cgroup.self.parent",
    state_cgroup: "cgroup_subsys_state.cgroup",
    node_id: "kernfs_node.id",
    node_name: "kernfs_node.name",
    mm_arg_start: "mm_struct.arg_start",
    mm_arg_end: "mm_struct.arg_end",
    mm_start_code: "mm_struct.start_code",
    mm_end_code: "mm_struct.end_code",
    mm_start_stack: "mm_struct.start_stack",
    mm_mmap_base: "mm_struct.mmap_base",
    mm_exec_pages: "mm_struct.exec_vm",
    regs_ip: "pt_regs.ip" | "pt_regs.pc",
    regs_sp: "pt_regs.sp",
    regs_syscall: "pt_regs.orig_ax" | "pt_regs.syscallno",
    regs_fp: "pt_regs.bp" | "pt_regs.regs+232",
    regs_lr: "pt_regs.regs+240?",
    regs_goroutine: "pt_regs.r14" | "pt_regs.regs+224",
}
