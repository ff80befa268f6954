//! A profile as Pyroscope and Parca can store it.
//!
//! They make a series for each set of labels, so process and thread ids have to go. They join an
//! event's name into a key with `:`, and Pyroscope refuses a name with `-`.

use crate::profile::{Owner, Profile};

pub fn adapt(profile: &mut Profile) {
    let totals = profile.totals();
    let sampled: Vec<usize> = (0..totals.len())
        .filter(|&at| totals[at].samples > 0)
        .collect();
    // An event without stacks is a count for Prometheus. A profile needs one event, even when idle.
    profile.keep_events(if sampled.is_empty() { &[0] } else { &sampled });
    for event in &mut profile.events {
        event.name = event
            .name
            .replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    }
    profile.metrics.clear();
    profile.spans.clear();
    profile.map_owners(|owner| {
        Some(Owner {
            cgroup: owner.cgroup,
            span: owner.span,
            ..Owner::default()
        })
    });
}
