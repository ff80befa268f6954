//! The only unsafe code: thin wrappers of system calls.

pub mod bpf;
pub mod empty_function;
pub mod heap;
pub mod launch;
pub mod mapped;
pub mod perf_control;
pub mod perf_event;
