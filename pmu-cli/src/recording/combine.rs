//! Adds up several files, which may be from one host after another or from several at once.

use std::mem;

use anyhow::{Context, Result};

use crate::{
    bad_input,
    profile::{EventInfo, Owner, Profile, Slice, Table},
};

/// How many hosts or targets a sum names.
const NAMED: usize = 5;

/// Holds one of `parts` at a time, and takes them in any order.
pub fn combine(mut parts: impl ExactSizeIterator<Item = Result<Profile>>) -> Result<Profile> {
    if parts.len() <= 1 {
        return parts.next().context("there is no recording")?;
    }
    let mut whole = Profile::default();
    let (mut hosts, mut targets) = (Table::default(), Table::default());
    let (mut times, mut sliced) = (Vec::new(), false);
    let mut common = None;
    for part in parts {
        let mut part = part?;
        check_units(&whole.events, &part.events)?;
        hosts.insert(mem::take(&mut part.host));
        targets.insert(mem::take(&mut part.target));
        times.push((part.start_ns, part.duration_ns));
        sliced |= !part.slices.is_empty();
        let names: Table<String> = part.events.iter().map(|it| it.name.clone()).collect();
        (common.get_or_insert_with(|| names.clone())).retain(|name| names.contains(name));
        // As a slice it can be put in its place in time, once all are read.
        let part = part.into_slice();
        match whole.events.is_empty() {
            true => whole = part,
            false => whole.merge(&part),
        }
    }
    sort_by_time(&mut whole, sliced);
    (whole.host, whole.target) = (list(hosts), list(targets));
    whole.duration_ns = covered_ns(times);
    // It would divide the counts of some files by those of others.
    let common = Vec::from_iter(common.into_iter().flatten());
    whole.metrics.retain(|it| it.bind(&common).is_some());
    Ok(whole)
}

/// The time that starts and durations cover. What several cover counts once.
pub fn covered_ns(mut times: Vec<(i64, u64)>) -> u64 {
    times.sort_unstable();
    let (mut covered_ns, mut until_ns) = (0u64, i64::MIN);
    for (start_ns, duration_ns) in times {
        // A file with no start could have been taken at any time.
        let overlap_ns = match start_ns {
            0 => 0,
            _ => until_ns.saturating_sub(start_ns).max(0) as u64,
        };
        covered_ns = covered_ns.saturating_add(duration_ns.saturating_sub(overlap_ns));
        until_ns = until_ns.max(start_ns.saturating_add_unsigned(duration_ns));
    }
    covered_ns
}

fn check_units(known: &[EventInfo], events: &[EventInfo]) -> Result<()> {
    let clashes = |event: &&EventInfo| {
        let mut namesakes = known.iter().filter(|it| it.name == event.name).peekable();
        namesakes.peek().is_some()
            && !namesakes.any(|it| it.unit == event.unit && it.scale == event.scale)
    };
    match events.iter().find(clashes) {
        Some(EventInfo { name, .. }) => Err(bad_input!(
            "the files have {name} in different units, so it cannot be added up: report them apart"
        )),
        None => Ok(()),
    }
}

/// Orders the entries, since a process goes by the name in its latest, and the slices if they stay.
fn sort_by_time(whole: &mut Profile, keeps_slices: bool) {
    let mut slices: Vec<(Slice, usize)> =
        mem::take(&mut whole.slices).into_iter().zip(0..).collect();
    slices.sort_by_key(|(slice, _)| slice.start_ns);
    let mut places = vec![0; slices.len()];
    for (&(_, old), new) in slices.iter().zip(0..) {
        places[old] = new;
    }
    let place = |owner: &Owner| owner.slice.map(|slice| places[slice as usize]);
    let of_owners: Vec<_> = whole.owners.iter().map(place).collect();
    whole.entries.sort_by_key(|it| of_owners[it.owner as usize]);
    whole.map_owners(|owner| {
        let slice = place(&owner).filter(|_| keeps_slices);
        Some(Owner { slice, ..owner })
    });
    match keeps_slices {
        true => whole.slices = slices.into_iter().map(|(slice, _)| slice).collect(),
        false => whole.compact_entries(),
    }
}

fn list(mut names: Table<String>) -> String {
    names.shift_remove("");
    let named = Vec::from_iter(names.iter().take(NAMED).map(String::as_str)).join(", ");
    match names.len().saturating_sub(NAMED) {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}
