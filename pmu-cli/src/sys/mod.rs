//! The only unsafe code: thin wrappers of system calls.

pub mod perf_event;
