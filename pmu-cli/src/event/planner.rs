//! From the `-e` and `-M` arguments to a plan.

use std::collections::HashMap;

use anyhow::{Context, Result};

use super::{
    Event, Machine, Metric, Plan, Source, grouping, hardware, metric, resolve, suggest,
    syntax::{self, Spec},
    usual_metrics,
};
use crate::bad_input;

/// With no events and no metrics the plan is empty: the default event is the caller's choice.
pub fn plan(events: &[String], metrics: &[String], machine: &dyn Machine) -> Result<Plan> {
    machine.check_event_dir()?;
    let mut planner = Planner {
        machine,
        plan: Plan::default(),
        groups: 0,
        uses: HashMap::new(),
    };
    for text in events {
        planner.add_events(text)?;
        if syntax::list(text)?
            .iter()
            .flat_map(|item| &item.specs)
            .any(Spec::is_duration)
        {
            planner.add_metrics("duration_time")?;
        }
    }
    for text in metrics {
        planner.add_metrics(text)?;
    }
    let mut plan = planner.plan;
    grouping::group_metrics(&mut plan, machine);
    grouping::lead_with_slots(&mut plan, machine)?;
    plan.notes.extend(
        plan.events
            .iter()
            .filter_map(|event| partial(event, machine)),
    );
    for metric in usual_metrics(&plan.names()) {
        if plan.metrics.iter().all(|asked| asked.name != metric.name) {
            plan.metrics.push(metric);
        }
    }
    Ok(plan)
}

/// A note for a bare name that only some of a hybrid CPU's cores can count.
fn partial(event: &Event, machine: &dyn Machine) -> Option<String> {
    let first = hardware::core_of(event.encodings().first()?, machine)?;
    let counts = |name: &str| {
        event
            .encodings()
            .iter()
            .any(|encoding| encoding.pmu == name)
    };
    let missed = machine
        .core_pmus()
        .into_iter()
        .find(|pmu| !counts(&pmu.name))?;
    (!event.name.starts_with(&first.name)).then(|| {
        format!(
            "{} leaves out the {} cores, which do not have it.",
            event.name, missed.name
        )
    })
}

struct Planner<'a> {
    machine: &'a dyn Machine,
    plan: Plan,
    /// The next free group id.
    groups: usize,
    /// For each name: its first event, and how many have it.
    uses: HashMap<String, (usize, usize)>,
}

impl Planner<'_> {
    fn add_events(&mut self, text: &str) -> Result<()> {
        let first_group = self.groups;
        for resolved in resolve::list(text, self.machine)? {
            let mut event = resolved.event;
            if let Some(group) = &mut event.group {
                group.id += first_group;
                self.groups = group.id + 1;
            }
            match resolved.incidental {
                true if self.plan.incidental.contains(&event) => {}
                true => self.plan.incidental.push(event),
                false => self.add_parts(event),
            }
        }
        Ok(())
    }

    /// An event that takes two counters on one PMU becomes `NAME.1` and `NAME.2`, and a metric
    /// that sums them.
    fn add_parts(&mut self, event: Event) {
        let parts = event.encodings();
        if !matches!(parts, [first, second, ..] if first.pmu == second.pmu) {
            return self.add_event(event);
        }
        let names: Vec<_> = (1..=parts.len())
            .map(|part| format!("{}.{part}", event.name))
            .collect();
        for (name, part) in names.iter().zip(parts) {
            let source = Source::Counter(vec![part.clone()]);
            self.add_event(Event {
                name: name.clone(),
                source,
                ..event.clone()
            });
        }
        let sum = Metric::sum(&event.name, &names);
        if !self.plan.metrics.contains(&sum) {
            self.plan.notes.push(format!(
                "{} takes {} counters on this CPU, so it is a metric: {}.",
                event.name,
                parts.len(),
                sum.formula
            ));
            self.plan.metrics.push(sum);
        }
    }

    /// Reports tell events apart by name, so a second `cycles` is dropped or becomes `cycles#2`.
    fn add_event(&mut self, mut event: Event) {
        let events = &mut self.plan.events;
        let (first, count) = self
            .uses
            .entry(event.name.clone())
            .or_insert((events.len(), 0));
        if events.get(*first) == Some(&event) {
            return;
        }
        *count += 1;
        if *count > 1 {
            event.name = format!("{}#{count}", event.name);
        }
        events.push(event);
    }

    fn add_metrics(&mut self, text: &str) -> Result<()> {
        if text.contains('=') {
            let names = self.plan.names();
            let is_event = |name: &str| {
                metric::position(&names, name).is_some() || resolve::is_event(name, self.machine)
            };
            return self.add_metric(Metric::parse(text, &is_event)?);
        }
        for name in metric::items(text) {
            let builtin =
                metric::builtin(name, &self.plan.names(), self.machine)?.ok_or_else(|| {
                    let advice = suggest::advice(
                        name,
                        metric::builtin_names(),
                        "`pmutrace list --kind metric` shows them, or write NAME=EXPRESSION",
                    );
                    bad_input!("unknown metric `{name}`{advice}")
                })?;
            self.plan.notes.extend(builtin.caveat);
            builtin
                .metrics
                .into_iter()
                .try_for_each(|metric| self.add_metric(metric))?;
        }
        Ok(())
    }

    fn add_metric(&mut self, metric: Metric) -> Result<()> {
        for name in metric.events() {
            if metric::position(&self.plan.names(), &name).is_none() {
                self.add_events(&name)
                    .with_context(|| format!("in the metric {}", metric.name))?;
            }
            if metric::position(&self.plan.names(), &name).is_none() {
                return Err(bad_input!(
                    "in the metric {}, `{name}` must be one event",
                    metric.name
                ));
            }
        }
        match self
            .plan
            .metrics
            .iter()
            .find(|other| other.name == metric.name)
        {
            Some(other) if *other == metric => {}
            Some(_) => {
                return Err(bad_input!(
                    "two metrics are named {}; rename one",
                    metric.name
                ));
            }
            None => self.plan.metrics.push(metric),
        }
        Ok(())
    }
}
