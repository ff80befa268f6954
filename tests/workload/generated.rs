//! Runs code that it wrote to memory, at an address that a perf map can name beforehand.

use std::{ffi::c_void, hint::black_box, time::Duration};

use anyhow::Result;
use rustix::mm::{self, MapFlags, MprotectFlags, ProtFlags};

use crate::work;

const ADDRESS: usize = 0x7000_0000;

/// A function with a frame, that counts its argument down.
#[cfg(target_arch = "x86_64")]
const CODE: &[u8] = b"\x55\x48\x89\xe5\x48\xff\xcf\x75\xfb\x5d\xc3";
#[cfg(target_arch = "aarch64")]
const CODE: &[u8] = b"\xfd\x7b\xbf\xa9\xfd\x03\x00\x91\x00\x04\x00\xf1\xe1\xff\xff\x54\xfd\x7b\xc1\xa8\xc0\x03\x5f\xd6";

#[inline(never)]
pub fn run() -> Result<()> {
    let (access, flags) = (
        ProtFlags::READ | ProtFlags::WRITE,
        MapFlags::PRIVATE | MapFlags::FIXED_NOREPLACE,
    );
    // SAFETY: the mapping replaces nothing, and holds a whole function that only changes registers.
    let function: extern "C" fn(u64) = unsafe {
        let memory = mm::mmap_anonymous(ADDRESS as *mut c_void, CODE.len(), access, flags)?;
        memory.cast::<u8>().copy_from(CODE.as_ptr(), CODE.len());
        mm::mprotect(
            memory,
            CODE.len(),
            MprotectFlags::READ | MprotectFlags::EXEC,
        )?;
        std::mem::transmute(memory)
    };
    let end = work::thread_cpu_ns() + Duration::from_millis(400).as_nanos() as u64;
    while work::thread_cpu_ns() < end {
        function(black_box(1_000_000));
    }
    Ok(())
}
