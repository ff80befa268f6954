//! What the host says about itself in /proc, /sys and BTF.

mod catalog;
pub mod containers;
pub mod counters;
mod pmu;
mod tracefs;

pub use catalog::Catalog;
