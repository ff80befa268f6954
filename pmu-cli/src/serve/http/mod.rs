//! A small HTTP server that gives a client nothing to hold on to and nobody a way around its guard.

mod access;
mod connections;
mod reply;

pub use access::Access;
pub use connections::accept;
pub use reply::{Refusal, Reply};
