//! Follows processes' mappings, and turns a sample's registers and memory into places in files.

mod address_space;
mod binaries;
mod binary;
mod epilogue;
mod input;
mod jit;
mod place;
mod processes;
mod rules;
mod step;
mod stops;
mod tables;
mod unwinder;
mod walk;

pub use binary::{Binary, Contents};
pub use input::*;
pub use jit::{Jit, Runtime, read_task_file};
pub use place::Place;
pub use unwinder::{Unwind, Unwinder};
