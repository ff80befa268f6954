//! Recordings: gzipped pprof files, written and read, and other tools' pprof and folded files.
//! `docs/recordings.md` describes the format. What any release wrote must open in every later one.

mod answers;
mod combine;
mod comment;
mod folded;
mod labels;
mod limits;
mod proto;
mod read;
mod resolve;
mod source;
#[cfg(test)]
mod tests;
mod write;

pub use answers::lack;
pub use combine::combine;
pub use source::{open, read};
pub use write::write;
