//! Measuring: loads the programs, opens the events, and drains what they gather.

mod request;

use anyhow::Result;
pub use request::*;

use crate::profile::Profile;

/// A running measurement. It stays on the thread that started it, and stops when dropped.
pub struct Session {}

impl Session {
    pub fn start(_request: Request) -> Result<Self> {
        anyhow::bail!("this build cannot measure")
    }

    /// Everything since the last cut, or the start. Nothing falls between two cuts.
    pub fn cut(&mut self) -> Result<Profile> {
        anyhow::bail!("this build cannot measure")
    }

    /// The bytes that the session holds in the kernel, in maps and buffers.
    pub fn kernel_memory(&self) -> u64 {
        0
    }
}
