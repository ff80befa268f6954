//! What a session holds in the kernel. All of it goes when its descriptors close.

mod attach;
mod features;
mod perf_events;
mod programs;
mod shared;
mod specialize;
mod symbols;
mod table;

pub use attach::Attached;
pub use features::{Feature, features, has_compare_swap, host, kernel_types};
pub use perf_events::{CpuEvents, PerfEvents};
pub use programs::{Maps, Programs};
pub use shared::Shared;
pub use symbols::KernelSymbols;
pub use table::{Table, Taken};
