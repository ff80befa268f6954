//! Follows processes' mappings, and turns a sample's registers and memory into places in files.

mod input;

pub use input::*;
