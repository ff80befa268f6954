//! Runs contenders in turns, and judges the results against targets.

use indexmap::IndexMap;
use pmutrace_tests::{Context, Result};

use crate::statistics::{Estimate, median};

/// What one run measured, each figure under its unit. Less is better.
pub type Figures = Vec<(&'static str, f64)>;
/// A name, and one run, which fails unless its answer was right.
pub type Contender<'a> = (&'static str, &'a dyn Fn() -> Result<Figures>);

/// With fewer rounds than this, even their whole range is not a 95% interval.
const ENOUGH_ROUNDS: usize = 6;

pub struct Bench {
    pub effort: f64,
}

impl Bench {
    /// Runs every contender once in each round, in a new order each time.
    pub fn race(&self, rounds: usize, contenders: &[Contender]) -> Result<Results> {
        let rounds = (rounds as f64 * self.effort).ceil().max(1.0) as usize;
        let mut order = contenders.to_vec();
        let mut results = Results {
            rounds,
            series: IndexMap::new(),
        };
        for _ in 0..rounds {
            for (name, run) in &order {
                for (unit, value) in run().context(*name)? {
                    let contenders = results.series.entry(unit).or_default();
                    contenders.entry(name).or_default().push(value);
                }
            }
            fastrand::shuffle(&mut order);
        }
        Ok(results)
    }
}

pub struct Results {
    rounds: usize,
    /// By unit, contender and round.
    series: IndexMap<&'static str, IndexMap<&'static str, Vec<f64>>>,
}

impl Results {
    /// What each contender adds to `baseline`, round by round. The baseline itself stays as it is.
    pub fn added_to(self, baseline: &str) -> Self {
        self.against(baseline, |value, base| value - base)
    }

    /// Replaces each figure by a function of it and of the baseline's in the same round.
    pub fn against(mut self, baseline: &str, compare: impl Fn(f64, f64) -> f64) -> Self {
        for contenders in self.series.values_mut() {
            let base = contenders[baseline].clone();
            for (_, values) in contenders.iter_mut().filter(|(name, _)| **name != baseline) {
                *values = values
                    .iter()
                    .zip(&base)
                    .map(|(&a, &b)| compare(a, b))
                    .collect();
            }
        }
        self
    }

    pub fn print(self) -> Self {
        for (unit, contenders) in &self.series {
            println!("{unit}");
            for name in contenders.keys() {
                let estimate = Estimate::of(self.rounds, |drawn| self.median(unit, name, drawn));
                println!("  {name:<38}{estimate}");
            }
        }
        if self.rounds < ENOUGH_ROUNDS {
            println!(
                "With {} rounds the brackets are only their range.",
                self.rounds
            );
        }
        self
    }

    /// Target: `ours` costs at most `ratio` times the best of `peers`.
    pub fn ratio(&self, unit: &str, ours: &str, peers: &[&str], ratio: f64) {
        let estimate = Estimate::of(self.rounds, |drawn| {
            let costs = peers.iter().map(|peer| self.median(unit, peer, drawn));
            // Nothing is a fraction of a peer that costs nothing.
            match costs.fold(f64::INFINITY, f64::min) {
                best if best > 0.0 => self.median(unit, ours, drawn) / best,
                _ => f64::INFINITY,
            }
        });
        let against = match peers {
            [peer] => peer.to_string(),
            _ => format!("the best of {}", peers.join(", ")),
        };
        self.judge(
            &format!("{ours} / {against}, {unit}"),
            &estimate,
            Some(ratio),
        );
    }

    /// How much more `ours` costs than `floor`, and a target for that.
    pub fn above(&self, unit: &str, ours: &str, floor: &str, at_most: Option<f64>) {
        let (a, b) = (&self.series[unit][ours], &self.series[unit][floor]);
        let gap = |drawn: &[usize]| median(drawn.iter().map(|&round| a[round] - b[round]));
        self.judge(
            &format!("{ours} - {floor}, {unit}"),
            &Estimate::of(self.rounds, gap),
            at_most,
        );
    }

    /// Target: `ours` costs at most `limit`.
    pub fn at_most(&self, unit: &str, ours: &str, limit: f64) {
        let estimate = Estimate::of(self.rounds, |drawn| self.median(unit, ours, drawn));
        self.judge(&format!("{ours}, {unit}"), &estimate, Some(limit));
    }

    fn median(&self, unit: &str, name: &str, drawn: &[usize]) -> f64 {
        let values = &self.series[unit][name];
        median(drawn.iter().map(|&round| values[round]))
    }

    fn judge(&self, what: &str, estimate: &Estimate, at_most: Option<f64>) {
        let verdict = at_most.map(|limit| match self.rounds {
            ENOUGH_ROUNDS.. => format!("; target {limit}: {}", estimate.verdict(limit)),
            _ => format!("; target {limit}: unresolved, with so few rounds"),
        });
        println!("=> {what}: {estimate}{}", verdict.unwrap_or_default());
    }
}
