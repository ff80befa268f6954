//! The columns of figures: which a view has, and what each holds.

use crate::{
    output::units,
    profile::{Profile, Rows, Value, View},
};

#[derive(Clone, Copy, Debug)]
enum Figure {
    Rate(usize),
    /// An event's time, as a percentage of the time that passed.
    Load(usize),
    Share(usize),
    InclusiveShare(usize),
    Metric(usize),
}

#[derive(Clone, Debug)]
pub struct Column {
    pub title: String,
    figure: Figure,
}

impl Column {
    pub fn all(profile: &Profile, view: &View) -> Vec<Self> {
        let (totals, of_code) = (profile.totals(), view.grouping().stack);
        let first = totals.iter().position(|it| it.samples > 0).unwrap_or(0);
        // Of an event that takes no stacks, everything would be on the line `[not sampled]`.
        let shown = |event: usize| !of_code || event == first || totals[event].samples > 0;
        let mut columns = Vec::new();
        let mut add = |title: String, figure| columns.push(Self { title, figure });
        for (index, event) in profile.events.iter().enumerate().filter(|it| shown(it.0)) {
            let name = &event.name;
            match event.unit.as_str() {
                "ns" => add(name.clone(), Figure::Load(index)),
                unit => add(format!("{name} {unit}/s"), Figure::Rate(index)),
            }
            if of_code {
                add(format!("{name} share"), Figure::Share(index));
            }
            if view.function {
                add(format!("{name} inclusive"), Figure::InclusiveShare(index));
            }
        }
        let names = profile.event_names();
        for (index, metric) in profile.metrics.iter().enumerate() {
            let bound = metric.bind(&names);
            if bound.is_some_and(|bound| bound.inputs().iter().all(|&event| shown(event))) {
                let title = format!("{} {}", metric.name, metric.unit);
                add(title.trim_end().to_owned(), Figure::Metric(index));
            }
        }
        columns
    }

    /// Each column's figure for one line, where it is known.
    pub fn figures(
        columns: &[Self],
        rows: &Rows,
        values: &[Value],
        inclusive: &[Value],
    ) -> Vec<Option<f64>> {
        let profile = rows.profile;
        let amount =
            |values: &[Value], at: usize| profile.events[at].in_unit(values.get(at)?.amount);
        let share = |values, at| Some(100.0 * amount(values, at)? / amount(&rows.totals, at)?);
        let rate = |at| Some(amount(values, at)? * 1e9 / profile.duration_ns as f64);
        let mut metrics = None;
        let mut figure = |column: &Self| match column.figure {
            Figure::Rate(at) => rate(at),
            Figure::Load(at) => Some(rate(at)? / 1e7),
            Figure::Share(at) => share(values, at),
            Figure::InclusiveShare(at) => share(inclusive, at),
            Figure::Metric(at) => metrics.get_or_insert_with(|| rows.metrics(values))[at],
        };
        (columns
            .iter()
            .map(|it| figure(it).filter(|it| it.is_finite())))
        .collect()
    }

    pub fn format(&self, figure: Option<f64>) -> String {
        match (figure, self.figure) {
            (None, _) => units::UNKNOWN.to_owned(),
            (Some(figure), Figure::Rate(_)) => units::compact(figure),
            (Some(figure), Figure::Metric(_)) if figure.abs() >= 1e4 => units::compact(figure),
            (Some(figure), Figure::Metric(_)) => units::decimal(figure),
            (Some(percent), _) if percent >= 999.95 => format!("{percent:.0}%"),
            (Some(percent), _) => format!("{percent:.1}%"),
        }
    }
}

/// Below the top of a tree, only the last part of a cgroup's path.
pub fn name_in_tree(path: &str, depth: usize) -> &str {
    let parts = path.rsplit_once('/').filter(|_| depth > 0);
    parts.map_or(path, |(_, name)| name)
}
