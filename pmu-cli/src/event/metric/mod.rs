//! Metrics: formulas over events, for totals and for each row.

mod builtin;
mod flops;
mod formula;
mod topdown;
mod usual;

use anyhow::Result;
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use self::formula::Step;
pub use self::{
    builtin::{Builtin, builtin, builtin_names, purpose, same_name},
    usual::usual_metrics,
};
use super::suggest;
use crate::bad_input;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Metric {
    pub name: String,
    /// Over events by their names in the plan, `duration_time` (seconds) and `duration_ns`.
    pub formula: String,
    /// `%` for a share from 0 to 100; empty for a plain ratio.
    pub unit: String,
}

impl Metric {
    fn new(name: &str, formula: &str, unit: &str) -> Self {
        Self {
            name: name.to_owned(),
            formula: formula.to_owned(),
            unit: unit.to_owned(),
        }
    }

    fn duration() -> Self {
        Self::new("duration_time", "duration_ns", "ns")
    }

    /// Whether `-M NAME` gives it: on any type of core, or as a part of `topdown`.
    pub fn answers_to(&self, name: &str) -> bool {
        let base = self.name.split(':').next().unwrap_or_default();
        let is_part = topdown::PARTS.iter().any(|(part, _)| *part == base);
        same_name(&self.name, name)
            || is_part && (same_name(base, name) || same_name("topdown", name))
    }

    pub(super) fn sum(name: &str, events: &[String]) -> Self {
        let terms: Vec<_> = events.iter().map(|event| formula::quote(event)).collect();
        Self::new(name, &terms.join(" + "), "")
    }

    /// Reads `NAME=EXPRESSION`. `is_event` tells the `-` and `/` in a name from the operators.
    pub fn parse(text: &str, is_event: &dyn Fn(&str) -> bool) -> Result<Self> {
        let (name, expression) = text.split_once('=').unwrap_or_default();
        let (name, expression) = (name.trim(), expression.trim());
        if name.is_empty()
            || !name
                .chars()
                .all(|c| c.is_alphanumeric() || "_-.:%/ ".contains(c))
        {
            return Err(bad_input!(
                "`{text}` is not a metric: write NAME=EXPRESSION, such as ipc=instructions/cycles"
            ));
        }
        let formula = respell(expression, is_event, &str::to_owned)?;
        Ok(Self::new(name, &formula, ""))
    }

    /// What `-M TEXT` means for events that are already measured, as in a recording.
    pub fn over<S: AsRef<str>>(text: &str, names: &[S]) -> Result<Self> {
        let metric = if text.contains('=') {
            Self::parse(text, &|name| position(names, name).is_some())?
        } else if same_name(text, "duration_time") {
            Self::duration()
        } else {
            usual::named(text, names)
                .map(|(metric, _)| metric)
                .ok_or_else(|| {
                    let known = usual::ALL.iter().map(|metric| metric.name);
                    bad_input!(
                        "unknown metric `{text}`{}",
                        suggest::advice(text, known, "write NAME=EXPRESSION")
                    )
                })?
        };
        match metric
            .events()
            .iter()
            .find(|event| position(names, event).is_none())
        {
            Some(event) => Err(bad_input!(
                "the metric {} needs {event}, which is not among the events: {}",
                metric.name,
                Vec::from_iter(names.iter().map(S::as_ref)).join(", ")
            )),
            None => Ok(metric),
        }
    }

    /// Each event of the formula, once.
    pub fn events(&self) -> Vec<String> {
        let mentions = formula::parse(&self.formula, &|_| false)
            .unwrap_or_default()
            .events;
        let distinct: IndexSet<_> = mentions.into_iter().map(|(name, _)| name).collect();
        distinct.into_iter().collect()
    }

    /// Prepares to evaluate over values in the order of `names`. `None` if an event is not among them.
    pub fn bind<S: AsRef<str>>(&self, names: &[S]) -> Option<BoundMetric> {
        let mut formula = formula::parse(&self.formula, &|_| false).ok()?;
        let mut inputs = IndexSet::new();
        for step in &mut formula.steps {
            if let Step::Event(index) = step {
                *index = position(names, &formula.events[*index].0)?;
                inputs.insert(*index);
            }
        }
        Some(BoundMetric {
            steps: formula.steps,
            inputs: inputs.into_iter().collect(),
        })
    }

    /// The same metric over other names for its events.
    pub(super) fn renaming(mut self, rename: &dyn Fn(&str) -> String) -> Self {
        if let Ok(formula) = respell(&self.formula, &|_| false, rename) {
            self.formula = formula;
        }
        self
    }
}

#[derive(Clone, Debug)]
pub struct BoundMetric {
    steps: Vec<Step>,
    inputs: Vec<usize>,
}

impl BoundMetric {
    /// The indices of the events that it reads.
    pub fn inputs(&self) -> &[usize] {
        &self.inputs
    }

    /// The steps as data, for a page that evaluates them: `{"number": 1.5}`, `{"event": 0}`,
    /// `{"duration": 1e-9}` (a factor on nanoseconds) and `{"apply": "+"}`.
    pub fn postfix(&self) -> Vec<serde_json::Value> {
        self.steps
            .iter()
            .map(|step| serde_json::json!(step))
            .collect()
    }

    /// `value` gives an event's value in its unit. `None` for an unknown input or a zero divisor.
    pub fn evaluate(&self, value: impl Fn(usize) -> Option<f64>, duration_ns: u64) -> Option<f64> {
        let mut stack = SmallVec::<[f64; 8]>::new();
        for step in &self.steps {
            let result = match *step {
                Step::Number(number) => number,
                Step::Event(index) => value(index)?,
                Step::Duration(factor) => duration_ns as f64 * factor,
                Step::Apply(operator) => {
                    let (right, left) = (stack.pop()?, stack.pop()?);
                    operator.apply(left, right)?
                }
            };
            stack.push(result);
        }
        stack.pop().filter(|result| result.is_finite())
    }
}

/// The metrics in one `-M` argument: a formula, or a comma list of names.
pub fn items(text: &str) -> impl Iterator<Item = &str> {
    let is_list = !text.contains('=');
    text.split(move |c| is_list && c == ',').map(str::trim)
}

/// Finds an event by name. Case matters only where two names differ by it, as `:p` and `:P` do.
pub fn position<S: AsRef<str>>(names: &[S], wanted: &str) -> Option<usize> {
    let exact = names.iter().position(|name| name.as_ref() == wanted);
    exact.or_else(|| {
        names
            .iter()
            .position(|name| name.as_ref().eq_ignore_ascii_case(wanted))
    })
}

/// Rewrites each event's name, in quotes where it could be misread.
fn respell(
    text: &str,
    is_event: &dyn Fn(&str) -> bool,
    rename: &dyn Fn(&str) -> String,
) -> Result<String> {
    let mut result = String::new();
    let mut copied = 0;
    for (name, place) in formula::parse(text, is_event)?.events {
        result += &text[copied..place.start];
        result += &formula::quote(&rename(&name));
        copied = place.end;
        // Without a space, this minus would read as part of the name.
        if text[copied..].starts_with('-') {
            result += " - ";
            copied += 1;
        }
    }
    Ok(result + &text[copied..])
}
