//! The line on a terminal that shows the time and the samples so far.

use std::{
    io::{IsTerminal, Write, stderr},
    time::Duration,
};

use tokio::time::Instant;

use crate::output::units;

const REFRESH: Duration = Duration::from_millis(500);
const ERASE: &str = "\r\x1b[K";

pub struct StatusLine {
    start: Instant,
    due: Option<Instant>,
    is_shown: bool,
}

impl StatusLine {
    pub fn new(start: Instant) -> Self {
        Self {
            start,
            due: stderr().is_terminal().then(|| start + REFRESH),
            is_shown: false,
        }
    }

    pub fn due(&self) -> Option<Instant> {
        self.due
    }

    pub fn show(&mut self, samples: Option<u64>) {
        let samples = samples
            .map(|samples| format!(", {} samples", units::count(samples)))
            .unwrap_or_default();
        // The cursor goes back, so that what the command prints replaces the line.
        let _ = write!(
            stderr(),
            "\x1b[K\x1b7\x1b[2m{:.1} s{samples}\x1b[0m\x1b8",
            self.start.elapsed().as_secs_f64()
        );
        (self.due, self.is_shown) = (Some(Instant::now() + REFRESH), true);
    }

    pub fn clear(&mut self) {
        if std::mem::take(&mut self.is_shown) {
            let _ = write!(stderr(), "{ERASE}");
        }
    }
}
