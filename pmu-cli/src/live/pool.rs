//! Makes a sum of ticks read like one measurement.
//!
//! A quiet cgroup has no sample in most ticks, so most of it would be `[not sampled]`, though the
//! whole window has enough of its samples.

use foldhash::HashMap;

use crate::profile::{Profile, reconcile::apportion};

/// Shares what a counted key did in ticks without a sample among its samples from the other ticks.
pub fn pool_samples(profile: &mut Profile) {
    // What stands for lost stacks has to stay in sight.
    if profile.lost.get("samples").is_some_and(|&lost| lost > 0) {
        return;
    }
    let counted = profile.counted;
    let mut keys = HashMap::<_, Vec<usize>>::default();
    for (index, entry) in profile.entries.iter().enumerate() {
        let owner = &profile.owners[entry.owner as usize];
        let process = owner.process.as_ref().filter(|_| counted.process);
        let cgroup = owner.cgroup.as_ref().map(|it| &it.path);
        let key = (
            cgroup,
            process.map(|it| (it.pid, it.started_ns)),
            &owner.span,
            owner.slice,
        );
        keys.entry(key).or_default().push(index);
    }
    let entries = &mut profile.entries;
    for indices in keys.values() {
        for event in 0..profile.events.len() {
            let values = || indices.iter().map(|&at| entries[at].values[event]);
            let samples = Vec::from_iter(values().map(|value| value.samples));
            let unsampled = values().filter(|value| value.samples == 0);
            let rest = unsampled.fold(0, |sum, value| value.amount.saturating_add(sum));
            for (&at, share) in indices
                .iter()
                .zip(apportion(rest, &samples).unwrap_or_default())
            {
                let value = &mut entries[at].values[event];
                let own = if value.samples > 0 { value.amount } else { 0 };
                value.amount = own.saturating_add(share);
            }
        }
    }
    entries.retain(|entry| {
        entry
            .values
            .iter()
            .any(|&value| value != Default::default())
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::live::fixture::cut;

    fn pooled(last_second: u64) -> Vec<(String, u64)> {
        let mut profile = cut(0, &[("/a", "f", [10, 0]), ("/b", "", [7, 0])]);
        profile.merge(&cut(2, &[("/a", "g", [20, 0])]));
        profile.merge(&cut(last_second, &[("/a", "", [100, 0])]));
        pool_samples(&mut profile);
        let entries = profile.entries.iter();
        let name = |stack| profile.names_of(stack).collect();
        let mut amounts = Vec::from_iter(entries.map(|it| (name(it.stack), it.values[0].amount)));
        amounts.sort();
        amounts
    }

    #[test]
    fn only_a_key_with_no_sample_at_all_stays_unsampled() {
        let expected = [("[not sampled]", 7), ("f", 60), ("g", 70)];
        assert_eq!(pooled(4), expected.map(|(name, it)| (name.to_owned(), it)));
    }

    #[test]
    fn a_loss_stays_unsampled() {
        assert!(pooled(5).contains(&("[not sampled]".to_owned(), 100)));
    }
}
