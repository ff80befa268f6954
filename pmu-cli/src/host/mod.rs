//! What the host says about itself in /proc, /sys and BTF.

pub mod btf;
mod catalog;
pub mod cgroup;
pub mod checkup;
pub mod containers;
pub mod counters;
pub mod cpuid;
pub mod cpus;
pub mod event_dir;
mod files;
mod pmu;
pub mod process;
mod tracefs;

pub use catalog::Catalog;
