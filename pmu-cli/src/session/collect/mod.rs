//! Drains what the programs gather, on a thread of its own, and hands it over as deltas.
//!
//! `collector` owns the CPUs and the maps. Records go from `buffers` through `record` to `inbox`,
//! which names (`names`), unwinds (`stacks`) and adds them up (`sums`).

mod buffers;
mod collector;
mod inbox;
mod names;
mod record;
mod stacks;
mod sums;
mod worker;

pub use collector::{Collector, Delta};
pub use inbox::Losses;
pub use names::Named;
pub use stacks::{Spot, Stacks};
pub use sums::{Sums, Who};
pub use worker::Worker;
