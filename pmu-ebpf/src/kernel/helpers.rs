//! The kernel's helper functions.

use core::{ffi::c_void, ptr::from_ref};

use aya_ebpf::helpers::generated as raw;
use pmu_common::Reading;

use super::{maps, opaque};

#[inline(always)]
pub fn now_ns() -> u64 {
    // SAFETY: takes no arguments.
    unsafe { raw::bpf_ktime_get_ns() }
}

/// A coarse clock that costs one load.
#[inline(always)]
pub fn jiffies() -> u64 {
    // SAFETY: takes no arguments.
    unsafe { raw::bpf_jiffies64() }
}

#[inline(always)]
pub fn cpu() -> u32 {
    // SAFETY: takes no arguments.
    unsafe { raw::bpf_get_smp_processor_id() }
}

#[inline(always)]
pub fn random() -> u64 {
    // SAFETY: takes no arguments.
    unsafe { raw::bpf_get_prandom_u32() }.into()
}

/// For plain old data.
#[inline(always)]
pub fn read_kernel<T: Default>(address: u64) -> Option<T> {
    let mut value = T::default();
    // SAFETY: the helper writes only to `value`, and survives a bad address.
    let status = unsafe {
        raw::bpf_probe_read_kernel((&raw mut value).cast(), size_of::<T>() as u32, address as _)
    };
    (status == 0).then_some(value)
}

/// Copies a string, and returns its length.
#[inline(always)]
pub fn read_kernel_text<const N: usize>(into: &mut [u64; N], address: u64) -> usize {
    let size = size_of_val(into) as u32;
    // SAFETY: the helper writes only to `into`, and survives a bad address.
    let copied =
        unsafe { raw::bpf_probe_read_kernel_str(into.as_mut_ptr().cast(), size, address as _) };
    (copied - 1).max(0) as usize
}

/// Copies `size` bytes of the current task's memory. It fails when a page is not present.
#[inline(always)]
pub fn read_user<const N: usize>(into: &mut [u64; N], size: u64, address: u64) -> bool {
    let size = opaque(size as usize);
    // SAFETY: the size is checked, and the helper survives a bad address.
    size <= size_of_val(into)
        && unsafe { raw::bpf_probe_read_user(into.as_mut_ptr().cast(), size as u32, address as _) }
            == 0
}

#[inline(always)]
pub fn read_user_word(address: u64) -> u64 {
    let mut word = [0];
    read_user(&mut word, 8, address);
    word[0]
}

fn counters() -> *mut c_void {
    from_ref(&maps::COUNTERS).cast_mut().cast()
}

/// A count, or an error number.
#[inline(always)]
pub fn read_count(index: u32) -> Result<u64, i64> {
    // SAFETY: the map is an array of perf events.
    let count = unsafe { raw::bpf_perf_event_read(counters(), index.into()) };
    if count as i64 >= 0 {
        Ok(count)
    } else {
        Err(-(count as i64))
    }
}

#[inline(always)]
pub fn read_timed(index: u32) -> Result<Reading, i64> {
    let mut reading = Reading::default();
    let size = size_of::<Reading>() as u32;
    // SAFETY: `Reading` is laid out as `struct bpf_perf_event_value`.
    match unsafe {
        raw::bpf_perf_event_read_value(counters(), index.into(), (&raw mut reading).cast(), size)
    } {
        0 => Ok(reading),
        error => Err(-error),
    }
}

/// Writes `name+offset/size [module]`, or the bare address when it has no symbol.
#[inline(always)]
pub fn name_kernel_address<const N: usize>(into: &mut [u64; N], mut address: u64) {
    static FORMAT: [u8; 4] = *b"%pS\0";
    let size = size_of_val(into) as u32;
    // SAFETY: the format is constant, and takes one word.
    unsafe {
        raw::bpf_snprintf(
            into.as_mut_ptr().cast(),
            size,
            FORMAT.as_ptr().cast(),
            &raw mut address,
            8,
        )
    };
}

/// Wakes pmutrace now, where the perf buffers would wait until they fill.
#[inline(always)]
pub fn ring_doorbell(reason: u32) {
    let _ = maps::DOORBELL.output::<u32>(reason, 0);
}
