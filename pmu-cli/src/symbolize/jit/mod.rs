//! Names generated code from the perf map or jitdump file that its process writes.

mod jitdump;
mod names;
mod perf_map;
mod ranges;

pub use names::JitNames;

#[cfg(test)]
mod tests;
