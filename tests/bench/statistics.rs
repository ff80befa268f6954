//! Medians and their intervals. Medians, because a busy machine makes outliers.

use std::fmt;

const RESAMPLES: usize = 2000;

pub fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}

pub struct Estimate {
    value: f64,
    low: f64,
    high: f64,
}

impl Estimate {
    /// A statistic of some rounds, with a 95% bootstrap interval. Rounds are drawn whole, so that
    /// what slowed all contenders in one of them cancels out.
    pub fn of(rounds: usize, statistic: impl Fn(&[usize]) -> f64) -> Self {
        let mut random = fastrand::Rng::with_seed(0);
        let resample = |_| {
            let drawn: Vec<_> = (0..rounds).map(|_| random.usize(..rounds)).collect();
            statistic(&drawn)
        };
        let mut resampled: Vec<_> = (0..RESAMPLES).map(resample).collect();
        resampled.sort_by(f64::total_cmp);
        Self {
            value: statistic(&(0..rounds).collect::<Vec<_>>()),
            low: resampled[RESAMPLES / 40],
            high: resampled[RESAMPLES - 1 - RESAMPLES / 40],
        }
    }

    pub fn verdict(&self, at_most: f64) -> &'static str {
        if self.high <= at_most {
            "met"
        } else if self.low > at_most && self.high.is_finite() {
            "MISSED"
        } else {
            "unresolved"
        }
    }
}

impl fmt::Display for Estimate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { value, low, high } = self;
        let digits = match value.abs() {
            100.0.. => 0,
            10.0.. => 1,
            _ => 2,
        };
        f.pad(&format!(
            "{value:.digits$} [{low:.digits$}, {high:.digits$}]"
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn intervals_cover_the_true_median_about_as_often_as_they_claim() {
        let mut random = fastrand::Rng::with_seed(1);
        let covering = (0..200).filter(|_| {
            let values: Vec<_> = (0..15).map(|_| random.f64()).collect();
            let estimate = Estimate::of(15, |rounds| median(rounds.iter().map(|&at| values[at])));
            estimate.verdict(0.5) == "unresolved"
        });
        assert!((180..200).contains(&covering.count()));
    }

    #[test]
    fn a_verdict_needs_the_whole_interval_on_one_side() {
        let estimate = Estimate {
            value: 0.4,
            low: 0.3,
            high: 0.6,
        };
        let verdicts = [0.2, 0.5, 0.6].map(|limit| estimate.verdict(limit));
        assert_eq!(verdicts, ["MISSED", "unresolved", "met"]);
    }
}
