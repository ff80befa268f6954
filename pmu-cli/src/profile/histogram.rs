//! A distribution with exact count and sum, and extremes and quantiles within 0.8%.

use std::collections::BTreeMap;

use pmu_common::BUCKET_BITS;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Histogram {
    pub count: u64,
    pub sum: u64,
    pub min: u64,
    pub max: u64,
    /// How many values fell in each bucket, by the bucket's least value.
    pub buckets: BTreeMap<u64, u64>,
}

fn bucket_width(value: u64) -> u64 {
    1 << (u64::BITS - value.leading_zeros()).saturating_sub(BUCKET_BITS)
}

impl Histogram {
    #[cfg(test)]
    pub fn record(&mut self, value: u64) {
        self.record_alike(1, value);
    }

    /// Adds values that share a bucket. Their mean stands for each of them in `min` and `max`.
    pub fn record_alike(&mut self, count: u64, sum: u64) {
        let Some(value) = sum.checked_div(count) else {
            return;
        };
        self.widen(count, sum, value, value);
        *self
            .buckets
            .entry(value & !(bucket_width(value) - 1))
            .or_default() += count;
    }

    pub fn merge(&mut self, other: &Self) {
        if other.count > 0 {
            self.widen(other.count, other.sum, other.min, other.max);
        }
        for (&bucket, &count) in &other.buckets {
            let merged = self.buckets.entry(bucket).or_default();
            *merged = merged.saturating_add(count);
        }
    }

    fn widen(&mut self, count: u64, sum: u64, min: u64, max: u64) {
        self.min = if self.count == 0 {
            min
        } else {
            self.min.min(min)
        };
        self.max = self.max.max(max);
        self.count = self.count.saturating_add(count);
        self.sum = self.sum.saturating_add(sum);
    }

    pub fn mean(&self) -> Option<f64> {
        (self.count > 0).then(|| self.sum as f64 / self.count as f64)
    }

    /// The least value that `share` of the values do not exceed.
    pub fn quantile(&self, share: f64) -> Option<u64> {
        let rank = (share * self.count as f64).ceil() as u64;
        let mut seen = 0u64;
        let (&bucket, _) = self.buckets.iter().find(|&(_, &count)| {
            seen = seen.saturating_add(count);
            seen >= rank
        })?;
        Some(
            bucket
                .saturating_add(bucket_width(bucket) / 2)
                .max(self.min)
                .min(self.max),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn merged_halves_give_the_quantiles_of_the_sorted_values() {
        let mut rng = fastrand::Rng::with_seed(2);
        for _ in 0..50 {
            let mut values: Vec<u64> = (0..rng.usize(1..500))
                .map(|_| rng.u64(..) >> rng.u32(10..64))
                .collect();
            let mut halves = [Histogram::default(), Histogram::default()];
            for &value in &values {
                halves[rng.usize(..2)].record(value);
            }
            let [mut whole, other] = halves;
            whole.merge(&other);
            values.sort_unstable();
            assert_eq!(
                (whole.min, whole.max),
                (values[0], values[values.len() - 1])
            );
            assert_eq!(whole.sum, values.iter().sum::<u64>());
            for share in [0.5, 0.9, 0.99] {
                let exact = values[(share * values.len() as f64).ceil() as usize - 1];
                assert!(whole.quantile(share).unwrap().abs_diff(exact) <= exact / 256);
            }
        }
    }
}
