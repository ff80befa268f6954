//! Inlined functions and source lines.
//!
//! Only the units that hold a wanted address are read, in the order in which they are stored.
//! So a compressed section is passed through once, and little of it is in memory at a time.

mod budget;
mod file;
mod lines;
mod names;
mod scopes;
mod sections;
mod unit;

pub use budget::{Budget, thread_time};
pub use file::{Dwarf, Scope};
