//! Names to `perf_event_attr` fields, and metrics. Pure: no system calls.

mod plan;

pub use plan::*;
