//! What a session holds in the kernel. All of it goes when its descriptors close.

mod attach;
mod attrs;
mod control;
mod features;
mod maps;
mod perf_events;
mod programs;
mod shared;
mod specialize;
mod symbols;
mod table;

pub use attach::Attached;
pub use control::Control;
pub use features::{Feature, features, has_compare_swap, host, kernel_types};
pub use maps::Maps;
pub use perf_events::{CpuEvents, PerfEvents};
pub use programs::Programs;
pub use shared::Shared;
pub use symbols::KernelSymbols;
pub use table::{Table, Taken};
