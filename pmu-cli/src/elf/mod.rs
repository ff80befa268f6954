//! Reads the files that measured processes run.
//!
//! Those processes can forge the files, and shorten them at any moment. So nothing here maps
//! them, and every size that a file states is checked against a limit before it is believed.

mod code;
#[cfg(test)]
pub mod damage;
mod file;
mod go;
mod go_module;
mod open;
mod patience;
mod reader;
mod relocation;
mod section;
mod source;
mod symbol_file;
mod symbols;
mod unwind_table;

pub use code::*;
pub use file::*;
pub use go::*;
pub use open::*;
pub use reader::*;
pub use section::*;
pub use source::*;
pub use symbol_file::{Symbol, SymbolFile, Symbols};
pub use unwind_table::*;

/// Processes run on the machine that measures them, so this is their architecture too.
pub const ARM64: bool = cfg!(target_arch = "aarch64");
