//! Assertions with a tolerance, and waiting for a condition.

use std::{
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};

/// Asserts that `actual` is within `percent` of `expected`.
#[track_caller]
pub fn assert_within(what: &str, actual: u64, expected: u64, percent: f64) {
    let off = 100.0 * (actual as f64 - expected as f64) / expected as f64;
    assert!(
        actual == expected || off.abs() <= percent,
        "{what}: {actual} is {off:+.2}% from {expected}; {percent}% is allowed"
    );
}

/// Asserts that `part` is `percent` of `whole`, give or take `points`.
#[track_caller]
pub fn assert_share(what: &str, part: u64, whole: u64, percent: f64, points: f64) {
    let share = 100.0 * part as f64 / whole as f64;
    assert!(
        (share - percent).abs() <= points,
        "{what}: {part} of {whole} is {share:.1}%, not {percent:.1}% ± {points}"
    );
}

#[track_caller]
pub fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}

/// Polls until `condition` holds, and fails after a minute, or four under emulation.
pub fn wait_until(what: &str, mut condition: impl FnMut() -> Result<bool>) -> Result<()> {
    let deadline = Instant::now() + Duration::from_mins(if crate::in_guest() { 4 } else { 1 });
    while !condition()? {
        ensure!(Instant::now() < deadline, "gave up waiting for {what}");
        thread::sleep(Duration::from_millis(5));
    }
    Ok(())
}
