//! The one model that every view reads, and the operations on it.

mod diff;
#[cfg(test)]
pub mod example;
mod filter;
mod group;
mod histogram;
mod merge;
mod model;
mod owners;
mod places;
pub mod reconcile;
mod rows;
#[cfg(test)]
pub mod tests;
mod tree;
mod values;
mod view;

pub use diff::*;
pub use filter::Filter;
pub use histogram::Histogram;
pub use model::*;
pub use places::Place;
pub use rows::*;
pub use tree::Branch;
pub use values::*;
pub use view::{Key, View};
