//! Every type that crosses between the eBPF programs and user space.
#![no_std]

mod config;
mod ledger;
mod record;
mod state;

pub use config::*;
pub use ledger::*;
pub use record::*;
pub use state::*;
