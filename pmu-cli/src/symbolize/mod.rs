//! Names the places that the unwinder found.

mod debug_files;
mod debuginfod;
mod demangle;
mod dwarf;
mod file_names;
mod jit;
mod later;
mod plt;
mod symbolizer;

pub use later::name_later;
pub use symbolizer::{Frames, Symbolizer};
