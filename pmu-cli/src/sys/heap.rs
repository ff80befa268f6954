//! Keeps a long run's resident memory near what it uses. glibc's allocator holds on to its peak.

/// Gives the free pages of the heap back to the kernel.
pub fn trim() {
    #[cfg(target_env = "gnu")]
    // SAFETY: neither takes a pointer, and both lock the allocator.
    unsafe {
        // Unless it is set, it rises with each large block that is freed, and other threads' heaps,
        // whose ends `malloc_trim` leaves alone, then keep twice as much.
        libc::mallopt(libc::M_MMAP_THRESHOLD, 256 << 10);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 256 << 10);
        libc::malloc_trim(0);
    }
}
