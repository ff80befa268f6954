//! Sends the names of tasks and cgroups, once each, while they still exist.

use pmu_common::{CgroupRecord, Header, TaskRecord, by, record_kind};

use crate::{
    kernel::{
        Cgroup, Memory, Output, Task, config, helpers,
        maps::{Entries, SENT},
        opaque,
    },
    scratch::Scratch,
    state::Cpu,
    target::CGROUP_DEPTH,
};

#[inline(always)]
pub fn mix(hash: u64, word: u64) -> u64 {
    let product = (hash ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    product ^ (product >> 32)
}

/// Something that user space may already know. Forgetting costs only a second copy.
#[derive(Clone, Copy)]
pub struct Mark(u64);

impl Mark {
    #[inline(always)]
    pub fn new(cpu: &Cpu, id: u64) -> Self {
        Self(mix(cpu.generation, id))
    }

    #[inline(always)]
    fn bucket(self) -> Option<&'static mut [u64; 4]> {
        SENT.entry(&(self.0 as u32 & config().sent_mask))
    }

    #[inline(always)]
    pub fn is_sent(self) -> bool {
        let is_mark = |&mark: &u64| mark == self.0;
        self.bucket()
            .is_some_and(|bucket| bucket.iter().any(is_mark))
    }

    #[inline(always)]
    pub fn set_sent(self) {
        if let Some(bucket) = self.bucket() {
            *bucket = [self.0, bucket[0], bucket[1], bucket[2]];
        }
    }
}

/// Whether a task's command line can be read: only the current task's memory can.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Whose {
    Current,
    Other,
}

/// Announces what an owner with these keys is called.
#[inline(always)]
pub fn owner(output: impl Output, cpu: &Cpu, task: Task, keys: u32, whose: Whose) {
    if keys & by::CGROUP != 0 {
        cgroup_of(output, cpu, task);
    }
    if keys & by::PROCESS != 0 {
        self::task(output, cpu, task, whose);
    }
}

#[inline(always)]
pub fn task<O: Output>(output: O, cpu: &Cpu, task: Task, whose: Whose) {
    let [first, second] = task.comm();
    // An `exec` changes the name first, and the arguments later.
    let arguments = task.memory().map_or(0, Memory::arguments_end);
    let id = mix(mix(task.thread_id() ^ arguments, first), second);
    let mark = Mark::new(cpu, id.wrapping_add(whose as u64));
    if !mark.is_sent() && send_task(output, task, whose, 0) && O::IS_FINAL {
        mark.set_sent();
    }
}

/// `new_name` is the address of a name that the task is about to get, or 0.
#[inline(never)]
pub fn send_task(output: impl Output, task: Task, whose: Whose, new_name: u64) -> bool {
    Scratch::with(|scratch| {
        let (record, leader) = (&mut scratch.task.record, task.leader()?);
        record.process = leader.thread_id();
        record.thread = task.thread_id();
        record.parent = leader.parent().map_or(0, Task::process_id);
        record.started_ns = leader.started_ns();
        record.pid = leader.visible_tid();
        record.tid = task.visible_tid();
        record.process_comm = leader.comm();
        record.thread_comm = task.comm();
        if new_name != 0 {
            helpers::read_kernel_text(&mut record.thread_comm, new_name);
        }
        let length = if whose == Whose::Current {
            read_command_line(task, &mut scratch.task.tail)
        } else {
            0
        };
        record.header.kind = record_kind::TASK;
        record.header.tail = length as u16;
        output
            .send(&scratch.task, size_of::<TaskRecord>() + length)
            .then_some(())
    })
    .is_some()
}

#[inline(always)]
fn read_command_line<const N: usize>(task: Task, into: &mut [u64; N]) -> usize {
    let Some(memory) = task.memory() else {
        return 0;
    };
    let start = memory.arguments_start();
    let length = memory
        .arguments_end()
        .wrapping_sub(start)
        .min(size_of_val(into) as u64);
    if helpers::read_user(into, length, start) {
        length as usize
    } else {
        0
    }
}

#[inline(always)]
pub fn cgroup_of<O: Output>(output: O, cpu: &Cpu, task: Task) {
    let Some(cgroup) = task.cgroup() else { return };
    let mark = Mark::new(cpu, cgroup.id());
    if !mark.is_sent() && send_cgroup(output, cgroup) && O::IS_FINAL {
        mark.set_sent();
    }
}

/// Sends a cgroup and its ancestors, which together spell its path.
#[inline(never)]
pub fn send_cgroup(output: impl Output, cgroup: Cgroup) -> bool {
    Scratch::with(|scratch| {
        (scratch.cursor, scratch.filled) = (cgroup.address(), 0);
        for _ in 0..opaque(CGROUP_DEPTH) {
            if !append_cgroup(scratch) {
                break;
            }
        }
        output
            .send(&scratch.chain.tail, scratch.filled as usize * 8)
            .then_some(())
    })
    .is_some()
}

verified_once! {
    /// Adds a record for the cgroup at the cursor, moves on to its parent, and says whether there is one.
    fn append_cgroup(scratch: &mut Scratch) -> bool {
        const HEAD: usize = size_of::<CgroupRecord>() / 8;
        const NAME: usize = 32;
        let at = opaque(scratch.filled as usize).min(CGROUP_DEPTH * (HEAD + NAME));
        let Some((head, name)) = (scratch.chain.tail.get_mut(at..))
            .and_then(|rest| rest.split_first_chunk_mut::<HEAD>())
            .and_then(|(head, rest)| Some((head, rest.first_chunk_mut::<NAME>()?)))
        else {
            return false;
        };
        let cgroup = Cgroup::read(scratch.cursor);
        let length = helpers::read_kernel_text(name, cgroup.name_address);
        let header = Header { kind: record_kind::CGROUP, tail: length as u16, ..Header::default() };
        *head = bytemuck::cast(CgroupRecord { header, id: cgroup.id, parent: Cgroup::read(cgroup.parent_address).id });
        scratch.filled += (HEAD + length.div_ceil(8)) as u64;
        scratch.cursor = cgroup.parent_address;
        cgroup.parent_address != 0
    }
}
