//! pmutrace's internals. They are a library for the sake of tests and tools, not a stable API.
//!
//! Data flows one way: `event` plans, `session` measures, `unwind` and `symbolize` name the
//! stacks, `profile` holds the result, and the views read it.

pub mod cli;
pub mod elf;
pub mod error;
pub mod event;
pub mod host;
pub mod http;
pub mod live;
pub mod output;
pub mod probe;
pub mod profile;
pub mod recording;
pub mod serve;
pub mod session;
pub mod signals;
pub mod symbolize;
#[allow(unsafe_code, reason = "the system-call boundary")]
pub mod sys;
pub mod top;
pub mod unwind;
