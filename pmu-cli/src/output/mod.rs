//! Turns a profile into text, data or a page, and puts it where the user asked.

pub mod caveats;
mod csv;
mod destination;
mod diff;
pub mod flamegraph;
mod folded;
mod format;
mod json;
mod outputs;
mod sink;
pub mod table;
pub mod text;
pub mod units;

pub use destination::{Destination, write_file};
pub use diff::write as write_diff;
pub use format::Format;
pub use sink::{Layout, Sink};
