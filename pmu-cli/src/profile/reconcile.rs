//! The arithmetic that makes stacks add up to counted totals.

use pmu_common::Reading;

/// Splits `total` in proportion to `weights`, by largest remainder, so that the parts add up to it.
/// `None` when there is no weight to go by.
pub fn apportion(total: u64, weights: &[u64]) -> Option<Vec<u64>> {
    let sum: u128 = weights.iter().map(|&weight| u128::from(weight)).sum();
    if sum == 0 {
        return None;
    }
    let exact = |index: usize| u128::from(total) * u128::from(weights[index]);
    let mut parts: Vec<u64> = (0..weights.len())
        .map(|index| (exact(index) / sum) as u64)
        .collect();
    let short = (total - parts.iter().sum::<u64>()) as usize;
    if short > 0 {
        let mut remainders: Vec<_> = (0..weights.len())
            .map(|index| (sum - exact(index) % sum, index))
            .collect();
        remainders.select_nth_unstable(short - 1);
        for &(_, index) in &remainders[..short] {
            parts[index] += 1;
        }
    }
    Some(parts)
}

pub fn add(sum: &mut Reading, reading: &Reading) {
    sum.count = sum.count.saturating_add(reading.count);
    sum.enabled = sum.enabled.saturating_add(reading.enabled);
    sum.running = sum.running.saturating_add(reading.running);
}

/// What `reading` would have been on a counter of its own. A key that never met its counter is
/// given the rate of `all` keys, as one reading of them all would.
pub fn scaled(reading: &Reading, all: &Reading) -> u64 {
    if reading.running >= reading.enabled {
        return reading.count;
    }
    let rate = if reading.running > 0 { reading } else { all };
    let estimate =
        (u128::from(rate.count) * u128::from(reading.enabled)).checked_div(rate.running.into());
    estimate.unwrap_or(0).try_into().unwrap_or(u64::MAX)
}

pub fn running_share(all: &Reading) -> f64 {
    if all.running >= all.enabled {
        1.0
    } else {
        all.running as f64 / all.enabled as f64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_add_up_and_are_within_one_of_their_share() {
        let mut rng = fastrand::Rng::with_seed(5);
        for _ in 0..2000 {
            let total = rng.u64(..) >> rng.u32(..64);
            let weights: Vec<u64> = (0..rng.usize(1..30))
                .map(|_| rng.u64(..) >> rng.u32(..64))
                .collect();
            let sum: u128 = weights.iter().map(|&weight| u128::from(weight)).sum();
            let Some(parts) = apportion(total, &weights) else {
                assert_eq!(sum, 0);
                continue;
            };
            assert_eq!(parts.iter().sum::<u64>(), total);
            for (&part, &weight) in parts.iter().zip(&weights) {
                let floor = (u128::from(total) * u128::from(weight) / sum) as u64;
                assert!(part - floor <= u64::from(weight > 0));
            }
        }
    }

    #[test]
    fn a_multiplexed_key_is_scaled_and_one_that_never_ran_gets_the_common_rate() {
        let reading = |count, enabled, running| Reading {
            count,
            enabled,
            running,
        };
        let all = reading(600, 1000, 300);
        assert_eq!(scaled(&reading(100, 400, 100), &all), 400);
        assert_eq!(scaled(&reading(0, 50, 0), &all), 100);
        assert_eq!(scaled(&reading(7, 0, 0), &all), 7);
        assert_eq!(
            (running_share(&all), running_share(&reading(0, 9, 0))),
            (0.3, 0.0)
        );
    }
}
