//! Keeps a long run's resident memory near what it uses. glibc's allocator holds on to its peak.

/// Trades some speed for less memory. It is for before the first thread is started.
pub fn keep_small() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it takes no pointer, and locks the allocator.
    unsafe {
        // With a heap each, no thread can fill the gaps that another has left.
        libc::mallopt(libc::M_ARENA_MAX, 1);
        // Unless it is set, it rises with each large block that is freed.
        libc::mallopt(libc::M_MMAP_THRESHOLD, 256 << 10);
    }
}

/// Gives the free pages of the heap back to the kernel.
pub fn trim() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it takes no pointer, and locks the allocator.
    unsafe {
        libc::malloc_trim(0);
    }
}
