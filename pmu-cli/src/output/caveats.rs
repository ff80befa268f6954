//! What a reader must know to trust a report.

use super::units;
use crate::profile::{EventInfo, Histogram, Profile, Rows, TRUNCATED, add_values};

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
        notes.extend(truncation(rows));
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

/// For the event that has the largest share in truncated stacks.
fn truncation(rows: &Rows) -> Option<String> {
    let profile = rows.profile;
    profile.frames.iter().find(|it| &*it.name == TRUNCATED)?;
    let mut truncated = profile.zeros();
    for entry in &profile.entries {
        if profile.names_of(entry.stack).next() == Some(TRUNCATED) {
            add_values(&mut truncated, &entry.values);
        }
    }
    let amounts = |event: usize| (truncated[event].amount, rows.totals[event].amount);
    let share = |event| amounts(event).0 as f64 / amounts(event).1 as f64;
    let affected = (0..truncated.len()).filter(|&event| truncated[event].amount > 0);
    let event = affected.max_by(|&a, &b| share(a).total_cmp(&share(b)))?;
    let (part, whole) = amounts(event);
    Some(format!(
        "{} of {} is in stacks that could not be followed to their end, and begin with {TRUNCATED}.",
        units::share(part, whole),
        profile.events[event].name
    ))
}
