//! The one model that every view reads, and the operations on it.

mod filter;
mod group;
mod histogram;
mod merge;
mod model;
mod places;
mod rows;
mod tree;
mod values;
mod view;

pub use filter::Filter;
pub use histogram::Histogram;
pub use model::*;
pub use places::Place;
pub use rows::*;
pub use tree::Branch;
pub use values::*;
pub use view::{Key, View};
