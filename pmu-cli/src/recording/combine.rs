//! Adds up several files, which may be from one host after another or from several at once.

use anyhow::{Context, Result};

use crate::{
    bad_input,
    profile::{EventInfo, Profile},
};

/// `parts` are in the order of their starts. Time that several cover counts once.
pub fn combine(parts: Vec<Profile>) -> Result<Profile> {
    let sliced = parts.iter().any(|part| !part.slices.is_empty());
    let mut parts = parts
        .into_iter()
        .map(|part| if sliced { part.into_slice() } else { part });
    let mut whole = parts.next().context("there is no recording")?;
    let (mut covered_ns, mut until_ns) = (whole.duration_ns, whole.end_ns());
    for part in parts {
        for event in &part.events {
            let clashes = |it: &&EventInfo| {
                it.name == event.name && (it.unit != event.unit || it.scale != event.scale)
            };
            if whole.events.iter().find(clashes).is_some() {
                return Err(bad_input!(
                    "the files have {} in different units, so it cannot be added up: report them apart",
                    event.name
                ));
            }
        }
        // A file with no start could have been taken at any time.
        let from_ns = if part.start_ns == 0 {
            0
        } else {
            part.start_ns.max(until_ns)
        };
        covered_ns = covered_ns.saturating_add(part.end_ns().saturating_sub(from_ns).max(0) as u64);
        until_ns = until_ns.max(part.end_ns());
        whole.merge(&part);
    }
    whole.duration_ns = covered_ns;
    Ok(whole)
}
