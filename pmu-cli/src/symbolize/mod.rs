//! Names the places that the unwinder found.

mod allowance;
mod debug_files;
mod debuginfod;
mod demangle;
mod dwarf;
mod file_names;
mod functions;
mod jit;
mod later;
mod plt;
mod symbolizer;

pub use debug_files::DebugFiles;
pub use demangle::{demangle, demangle_with_parameters};
pub use dwarf::thread_time;
pub use later::name_later;
pub use symbolizer::{Frames, Symbolizer};
