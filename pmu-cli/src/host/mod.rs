//! What the host says about itself in /proc, /sys and BTF.

mod catalog;
pub mod checkup;
pub mod containers;
pub mod counters;
pub mod cpuid;
pub mod event_dir;
mod pmu;
mod tracefs;

pub use catalog::Catalog;
