//! The one model that every view reads, and the operations on it.

mod histogram;
mod model;

pub use histogram::Histogram;
pub use model::*;
