//! What a reader must know to trust a report.

use super::units;
use crate::profile::{EventInfo, Histogram, Profile, Rows, TRUNCATED};

/// From this share of a call's mean, the probes' cost distorts the result.
const LARGE_PROBE_SHARE: f64 = 0.1;
/// Of all calls.
const RARE_SHARE: f64 = 0.01;

/// The losses that are not zero, in a sentence.
pub fn losses(profile: &Profile) -> Option<String> {
    let losses: Vec<String> = (profile.lost.iter().filter(|(_, count)| **count > 0))
        .map(|(cause, &count)| format!("{} {}", units::count(count), cause.replace('_', " ")))
        .collect();
    (!losses.is_empty()).then(|| format!("Lost: {}.", losses.join(", ")))
}

/// The profile's own notes, and those that follow from its numbers and the view.
pub fn notes(rows: &Rows) -> Vec<String> {
    let profile = rows.profile;
    let mut notes = profile.notes.clone();
    if rows.is_estimated() {
        let note = "This view is finer than what was counted, so its rows are estimated from the \
                    samples.";
        notes.push(note.to_owned());
    }
    for (column, event) in profile.events.iter().enumerate() {
        let name = &event.name;
        if !event.was_counted() {
            notes.push(format!(
                "{name} was not counted, so its values are unknown."
            ));
        } else if event.lower_bound {
            notes.push(format!(
                "{name} is a lower bound: it was not counted for part of the time."
            ));
        }
        notes.extend(probe_warning(profile, event, column));
    }
    if rows.view.grouping().stack {
        notes.extend(truncation(profile));
    }
    notes
}

fn probe_warning(profile: &Profile, event: &EventInfo, column: usize) -> Option<String> {
    let cost = event.probe_cost?;
    let mut spans = std::collections::BTreeMap::<_, Histogram>::new();
    for span in &profile.spans {
        let name = profile.owners[span.owner as usize].span.as_deref()?;
        spans.entry(name).or_default().merge(&span.per_call[column]);
    }
    // Among all syscalls, some rare one is always short.
    let all: f64 = spans.values().map(|calls| calls.count as f64).sum();
    let usual = spans
        .iter()
        .filter(|(_, calls)| calls.count as f64 >= RARE_SHARE * all);
    let means = usual.filter_map(|(name, calls)| Some((name, calls.mean()?)));
    let (name, mean) =
        (means.filter(|(_, mean)| *mean > 0.0)).min_by(|a, b| a.1.total_cmp(&b.1))?;
    (cost >= LARGE_PROBE_SHARE * mean).then(|| {
        format!(
            "Warning: the probes' own cost is a large part of {}: about {} of the {} in a call of \
             {name}. Take it off, or measure a longer span.",
            event.name,
            units::quantity(cost * event.scale, &event.unit),
            units::quantity(mean * event.scale, &event.unit),
        )
    })
}

fn truncation(profile: &Profile) -> Option<String> {
    profile.frames.iter().find(|it| &*it.name == TRUNCATED)?;
    let (mut truncated, mut all) = (0u64, 0u64);
    for entry in &profile.entries {
        let samples = (entry.values.iter()).fold(0u64, |sum, it| sum.saturating_add(it.samples));
        all = all.saturating_add(samples);
        if profile.names_of(entry.stack).next() == Some(TRUNCATED) {
            truncated = truncated.saturating_add(samples);
        }
    }
    let share = units::share(truncated, all);
    (truncated > 0).then(|| {
        format!(
            "{share} of the stacks could not be followed to their end, and begin with {TRUNCATED}."
        )
    })
}
