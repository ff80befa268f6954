//! What a condition compares, and the events that have to be measured for it.

use anyhow::{Context, Result};

use super::{Rule, rule::Condition};
use crate::event::{
    self, BoundMetric, Machine, Metric, Plan,
    metric::{builtin_names, same_name},
};

/// What an expression is called while it passes for a metric.
const NAME: &str = "trigger";

impl Condition {
    /// As `--metric` would take it.
    fn spec(&self) -> String {
        match builtin_names().any(|name| same_name(name, &self.value)) {
            true => self.value.clone(),
            false => format!("{NAME}={}", self.value),
        }
    }

    fn bind(&self, events: &[&str], metrics: &[Metric]) -> Result<BoundMetric> {
        let known = metrics.iter().find(|it| same_name(&it.name, &self.value));
        let metric = known
            .cloned()
            .map_or_else(|| Metric::over(&self.spec(), events), Ok)?;
        metric.bind(events).context("an event is not measured")
    }
}

impl Rule {
    /// Adds what the plan lacks. Unlike `--metric`, a trigger does not displace the default events.
    pub fn extend(&self, plan: &mut Plan, machine: &dyn Machine) -> Result<()> {
        for condition in &self.conditions {
            if condition.bind(&plan.names(), &plan.metrics).is_ok() {
                continue;
            }
            let more = event::plan(&[], &[condition.spec()], machine);
            let more = more.with_context(|| self.place())?;
            let groups = plan.events.iter().filter_map(|event| event.group);
            let first_group = groups.map(|group| group.id + 1).max().unwrap_or(0);
            for mut event in more.events {
                if !plan.names().contains(&event.name.as_str()) {
                    event.group.iter_mut().for_each(|it| it.id += first_group);
                    plan.events.push(event);
                }
            }
            for metric in more.metrics.into_iter().filter(|it| it.name != NAME) {
                if plan.metrics.iter().all(|known| known.name != metric.name) {
                    plan.metrics.push(metric);
                }
            }
            plan.notes.extend(more.notes);
        }
        Ok(())
    }

    pub(super) fn bind(&self, events: &[&str], metrics: &[Metric]) -> Result<Vec<BoundMetric>> {
        let values = self.conditions.iter().map(|it| it.bind(events, metrics));
        (values.collect::<Result<_>>()).with_context(|| self.place())
    }

    fn place(&self) -> String {
        format!("in the trigger '{}'", self.text)
    }
}
