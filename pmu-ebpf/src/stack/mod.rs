//! Takes the current task's stack, and sends it unless user space has it already.

mod chain;
mod memory;

use pmu_common::{Header, StackRecord, kernel_stack, loss, record_kind, stack_flag};

pub use self::memory::{place, size};
use crate::{
    announce::{Mark, mix},
    kernel::{Context, Output, Sequence, Task, config, hook},
    scratch::{LEVELS, Scratch},
    state::{Cpu, lose},
};

/// Returns the stack's id. `ip` is where a counter says that the event happened, or 0.
#[inline(always)]
pub fn take(context: Context, cpu: &mut Cpu, task: Task, ip: u64) -> Option<core::num::NonZeroU64> {
    let id = Scratch::with(
        #[inline(always)]
        |scratch| {
            let kernel_bytes = if hook().kernel_stack != kernel_stack::NONE {
                context.kernel_stack(&mut scratch.stack.tail)
            } else {
                0
            };
            describe(scratch, task, kernel_bytes);
            if hook().kernel_stack == kernel_stack::TRACED {
                scratch.stack.record.flags |= stack_flag::TRACED;
            }
            scratch.stack.record.precise_ip = if ip as i64 > 0 { ip } else { 0 };
            scratch.hash = task.process_id() ^ task.exec_id();
            scratch.filled = 0;
            if scratch.stack.record.flags & stack_flag::HAS_USER != 0 {
                chain::walk(scratch);
            }
            if hook().stream != 0 {
                // The tally follows at once, so the id need only tell scratch spaces apart.
                scratch.stack.record.id = scratch.index + 1;
                send(context, scratch, task)?;
            } else {
                scratch.stack.record.id = identify(scratch, task);
                let mark = Mark::new(cpu, scratch.stack.record.id);
                let record = &scratch.stack.record;
                let copied = record.top - record.sp - (record.gap_end - record.gap_start);
                cpu.stack_bytes = copied + scratch.filled * 16 + u64::from(record.header.tail);
                if !mark.is_sent() {
                    cpu.backlog += cpu.stack_bytes + size_of::<StackRecord>() as u64;
                    send(context, scratch, task)?;
                    mark.set_sent();
                }
            }
            core::num::NonZeroU64::new(scratch.stack.record.id)
        },
    );
    if id.is_none() {
        lose(loss::SAMPLES);
    }
    id
}

/// Sends what the kernel knows of the stack of a task that is not running.
#[inline(always)]
pub fn send_asleep(sequence: Sequence, task: Task, id: u64) -> Option<()> {
    Scratch::with(|scratch| {
        let kernel_bytes = task.kernel_stack(&mut scratch.stack.tail);
        describe(scratch, task, kernel_bytes);
        scratch.stack.record.flags |= stack_flag::ASLEEP;
        scratch.stack.record.precise_ip = 0;
        scratch.stack.record.id = id;
        send_record(sequence, scratch, task)
    })
}

#[inline(always)]
fn describe(scratch: &mut Scratch, task: Task, kernel_bytes: usize) {
    let record = &mut scratch.stack.record;
    record.header = Header {
        kind: record_kind::STACK,
        tail: kernel_bytes as u16,
        level: (scratch.index % u64::from(LEVELS)) as u16,
        serial: record.header.serial.wrapping_add(1),
    };
    (record.flags, record.ip, record.sp) = (0, 0, 0);
    (record.top, record.gap_start, record.gap_end) = (0, 0, 0);
    if let Some((memory, registers)) = task.memory().zip(task.registers()) {
        record.flags = stack_flag::HAS_USER | (u64::from(hook().at_entry) * stack_flag::AT_ENTRY);
        // Copies are made of whole words.
        (record.ip, record.sp) = (registers.ip(), registers.sp() & !7);
        (record.fp, record.lr) = (registers.fp(), registers.lr());
        scratch.stack_top = memory::stack_top(task, memory, record.sp);
        memory::plan_copy(record, scratch.stack_top);
    }
}

/// A hash of all that decides what the stack unwinds to.
#[inline(always)]
fn identify(scratch: &mut Scratch, task: Task) -> u64 {
    if let Some(memory) = task.memory() {
        let record = &scratch.stack.record;
        scratch.hash = mix(
            mix(scratch.hash, record.ip),
            record.precise_ip ^ memory.executable_pages(),
        );
        if config().is_arm64 != 0 {
            scratch.hash = mix(scratch.hash, record.lr);
        }
        memory::hash(scratch, memory);
    }
    if hook().kernel_stack != kernel_stack::NONE {
        hash_kernel_frames(scratch);
    }
    // Small ids are those of streamed stacks.
    scratch.hash | 1 << 63
}

verified_once! {
    fn hash_kernel_frames(scratch: &mut Scratch) -> bool {
        let count = usize::from(scratch.stack.record.header.tail) / 8;
        scratch.hash = scratch.stack.tail.iter().take(count).fold(scratch.hash, |hash, &frame| mix(hash, frame));
        true
    }
}

#[inline(always)]
fn send(context: Context, scratch: &mut Scratch, task: Task) -> Option<()> {
    chain::send(context, scratch)?;
    memory::send(context, scratch)?;
    send_record(context, scratch, task)
}

#[inline(always)]
fn send_record(output: impl Output, scratch: &mut Scratch, task: Task) -> Option<()> {
    let record = &mut scratch.stack.record;
    (record.pid, record.tid) = (task.visible_pid(), task.visible_tid());
    if let Some(registers) = task.registers() {
        registers.copy_first(&mut record.general);
    }
    let size = size_of::<StackRecord>() + usize::from(record.header.tail);
    output.send(&scratch.stack, size).then_some(())
}
