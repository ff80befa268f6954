//! Memory that pmutrace shares with the kernel.

use std::{
    io,
    os::fd::{AsFd, AsRawFd},
    slice,
    sync::atomic::{AtomicU64, Ordering},
};

use memmap2::{MmapOptions, MmapRaw};
use perf_event_open_sys::bindings::perf_event_mmap_page;

/// A mapped BPF array, or the head of a perf buffer.
pub struct Words(MmapRaw);

impl Words {
    pub fn map(fd: impl AsFd, bytes: usize) -> io::Result<Self> {
        MmapOptions::new()
            .len(bytes)
            .map_raw(fd.as_fd().as_raw_fd())
            .map(Self)
    }

    /// `count` words, from an offset in bytes.
    pub fn at(&self, offset: usize, count: usize) -> &[AtomicU64] {
        assert!(offset.is_multiple_of(8) && offset + count * 8 <= self.0.len());
        // SAFETY: aligned, within the mapping, and only ever accessed atomically from this side.
        unsafe { slice::from_raw_parts(self.0.as_ptr().add(offset).cast(), count) }
    }
}

/// A perf event's ring buffer.
pub struct Ring {
    mapping: Words,
    start: usize,
    size: usize,
}

impl Ring {
    /// `size` is a power of two, and a page at least.
    pub fn map(event: impl AsFd, size: usize) -> io::Result<Self> {
        let start = rustix::param::page_size();
        Ok(Self {
            mapping: Words::map(event, start + size)?,
            start,
            size,
        })
    }

    pub fn size(&self) -> usize {
        self.size
    }

    fn head(&self) -> &AtomicU64 {
        &self
            .mapping
            .at(std::mem::offset_of!(perf_event_mmap_page, data_head), 1)[0]
    }

    fn tail(&self) -> &AtomicU64 {
        &self
            .mapping
            .at(std::mem::offset_of!(perf_event_mmap_page, data_tail), 1)[0]
    }

    /// What has been written and not released: up to the buffer's end, and then from its start.
    pub fn unread(&self) -> [&[u8]; 2] {
        let tail = self.tail().load(Ordering::Relaxed);
        let length =
            (self.head().load(Ordering::Acquire).wrapping_sub(tail) as usize).min(self.size);
        let from = tail as usize % self.size;
        let first = length.min(self.size - from);
        // SAFETY: both lie within the mapping, and the kernel leaves them alone until `release`,
        // which cannot be called while they are borrowed.
        unsafe {
            let data = self.mapping.0.as_ptr().add(self.start);
            [
                slice::from_raw_parts(data.add(from), first),
                slice::from_raw_parts(data, length - first),
            ]
        }
    }

    pub fn release(&mut self, bytes: usize) {
        let tail = self.tail().load(Ordering::Relaxed);
        self.tail()
            .store(tail.wrapping_add(bytes as u64), Ordering::Release);
    }
}

/// A read-only view of the kernel's BTF, where the kernel offers one.
pub fn kernel_file(file: &std::fs::File) -> io::Result<memmap2::Mmap> {
    // SAFETY: the kernel's BTF never changes.
    unsafe { MmapOptions::new().map_copy_read_only(file) }
}
