//! Recordings: gzipped pprof files, written and read, and other tools' pprof and folded files.
//! `docs/recordings.md` describes the format. What any release wrote must open in every later one.

mod answers;
mod combine;
mod comment;
mod download;
mod folded;
#[cfg(test)]
mod fuzz;
mod labels;
mod limits;
mod locations;
mod proto;
mod read;
mod resolve;
mod samples;
mod source;
#[cfg(test)]
mod tests;
mod write;

pub use answers::lack;
pub use combine::{combine, covered_ns};
pub use source::{name_of, open, read};
pub use write::write;
