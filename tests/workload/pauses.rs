//! Watches the clock, to time what interrupts it.

use std::time::{Duration, Instant};

use anyhow::Result;

use crate::work;

const LAP: Duration = Duration::from_millis(50);
const LAPS: usize = 20;
/// Several times what it takes to read the clock.
const LEAST_PAUSE: Duration = Duration::from_nanos(300);

/// Tells the nanoseconds that it lost in each millisecond of the lap at the lower quartile.
pub fn run() -> Result<()> {
    let mut laps = [Duration::ZERO; LAPS];
    work::descend(20, &mut || laps.fill_with(watcher));
    laps.sort();
    work::fact("turn", (laps[LAPS / 4].as_nanos() / LAP.as_millis()) as u64);
    Ok(())
}

#[inline(never)]
fn watcher() -> Duration {
    let start = Instant::now();
    let (mut last, mut lost) = (start, Duration::ZERO);
    while last - start < LAP {
        let pause = std::mem::replace(&mut last, Instant::now());
        lost += Some(last - pause)
            .filter(|&it| it >= LEAST_PAUSE)
            .unwrap_or_default();
    }
    lost
}
