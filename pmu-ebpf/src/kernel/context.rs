//! A program's argument, and the two ways in which records leave the kernel.

use core::{arch::asm, ffi::c_void, ptr::from_ref};

use aya_ebpf::{EbpfContext, bindings::BPF_F_CURRENT_CPU, helpers::generated as raw};

use super::{Cgroup, Task, atomic, config, maps, object::Object, opaque, shared};

const ENOSPC: i64 = 28;

#[derive(Clone, Copy)]
pub struct Context(*mut c_void);

impl Context {
    #[inline(always)]
    pub fn new(context: *mut c_void) -> Self {
        Self(context)
    }

    /// The verifier wants the offset in the instruction, where the compiler may not leave it.
    #[inline(always)]
    pub fn argument<const INDEX: usize>(self) -> u64 {
        let value;
        // SAFETY: the verifier checks the offset against the program's type.
        unsafe {
            asm!("{0} = *(u64 *)({1} + {2})", lateout(reg) value, in(reg) self.0, const INDEX * 8, options(nostack, readonly));
        }
        value
    }

    #[inline(always)]
    pub fn task<const INDEX: usize>(self) -> Option<Task> {
        Object::new(self.argument::<INDEX>()).map(Task)
    }

    #[inline(always)]
    pub fn cgroup<const INDEX: usize>(self) -> Option<Cgroup> {
        Object::new(self.argument::<INDEX>()).map(Cgroup)
    }

    /// From `struct bpf_perf_event_data`: the period and the instruction pointer.
    #[inline(always)]
    pub fn overflow(self) -> (u64, u64) {
        if config().is_arm64 != 0 {
            (self.argument::<34>(), self.argument::<32>())
        } else {
            (self.argument::<21>(), self.argument::<16>())
        }
    }

    /// Returns the stack's size in bytes.
    #[inline(always)]
    pub fn kernel_stack<const N: usize>(self, frames: &mut [u64; N]) -> usize {
        let size = size_of_val(frames) as u32;
        // SAFETY: the buffer has that size.
        unsafe { raw::bpf_get_stack(self.0, frames.as_mut_ptr().cast(), size, 0) }.max(0) as usize
    }

    /// The file that an iterator writes to.
    #[inline(always)]
    pub fn sequence(self) -> Option<Sequence> {
        Object::new(self.argument::<0>())?.follow(0).map(Sequence)
    }
}

impl EbpfContext for Context {
    fn as_ptr(&self) -> *mut c_void {
        self.0
    }
}

pub trait Output: Copy {
    /// A record that was taken is sure to arrive, so it need not be sent again.
    const IS_FINAL: bool;

    fn write(self, data: *const c_void, size: u64) -> bool;

    /// Sends the first `size` bytes of a record, rounded up to whole words.
    #[inline(always)]
    fn send<T>(self, record: &T, size: usize) -> bool {
        let size = opaque(size.next_multiple_of(8));
        size <= size_of::<T>() && self.write(from_ref(record).cast(), size as u64)
    }
}

impl Output for Context {
    const IS_FINAL: bool = true;

    #[inline(always)]
    fn write(self, data: *const c_void, size: u64) -> bool {
        let buffers = from_ref(&maps::RECORDS).cast_mut().cast();
        // SAFETY: the verifier checks that `data` has `size` bytes.
        let status = unsafe {
            raw::bpf_perf_event_output(self.0, buffers, BPF_F_CURRENT_CPU, data.cast_mut(), size)
        };
        if status == -ENOSPC {
            atomic::add(&mut shared().refused, 1);
        }
        status == 0
    }
}

/// When its buffer fills, the kernel drops what was written for a task and visits that task again.
#[derive(Clone, Copy)]
pub struct Sequence(Object);

impl Output for Sequence {
    const IS_FINAL: bool = false;

    #[inline(always)]
    fn write(self, data: *const c_void, size: u64) -> bool {
        // SAFETY: the verifier checks that `data` has `size` bytes.
        unsafe { raw::bpf_seq_write(self.0.as_ptr().cast(), data, size as u32) == 0 }
    }
}
