//! pmutrace's JSON, read as an outside script would, without pmutrace's own types.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::runner::DISTURBED;

/// By event name. `None` is an event that was not counted.
type Values = BTreeMap<String, Option<u64>>;

#[derive(Debug, Deserialize)]
pub struct Report {
    pub version: u32,
    pub start: String,
    pub duration_ns: u64,
    pub events: Vec<Event>,
    pub metrics: BTreeMap<String, Option<f64>>,
    pub rows: Vec<Row>,
    pub lost: BTreeMap<String, u64>,
    #[serde(flatten)]
    pub other: Map<String, Value>,
}

#[derive(Debug, Deserialize)]
pub struct Event {
    pub name: String,
    pub unit: String,
    pub total: Option<u64>,
    pub idle: Option<u64>,
    pub running: f64,
    pub samples: u64,
    #[serde(flatten)]
    pub other: Map<String, Value>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Row {
    pub stack: Vec<String>,
    pub function: Option<String>,
    pub line: Option<String>,
    pub module: Option<String>,
    pub pid: Option<u32>,
    pub tid: Option<u32>,
    pub comm: Option<String>,
    pub cmdline: Option<String>,
    pub cgroup: Option<String>,
    pub cpu: Option<u32>,
    pub preemptor: Option<String>,
    pub span: Option<String>,
    pub calls: Option<u64>,
    pub values: Values,
    pub inclusive: Values,
    pub subtree: Values,
    pub metrics: BTreeMap<String, Option<f64>>,
    #[serde(flatten)]
    pub other: Map<String, Value>,
}

impl Report {
    /// Also checks what holds for every report: its rows add up to its totals.
    pub fn parse(text: &str) -> Result<Self> {
        let report: Self =
            serde_json::from_str(text).with_context(|| format!("not a report: {text:.2000}"))?;
        if report.lost.get("switches").is_some_and(|&count| count > 0) {
            eprintln!("{DISTURBED}");
        }
        for Event { name, total, .. } in &report.events {
            let has_rows = report.rows.iter().any(|row| row.values.contains_key(name));
            let sum = report.sum(name, |_| true);
            ensure!(
                !has_rows || sum == total.unwrap_or(0),
                "the rows of {name} add up to {sum}, not {total:?}"
            );
        }
        Ok(report)
    }

    #[track_caller]
    pub fn event(&self, name: &str) -> &Event {
        let found = self.events.iter().find(|event| event.name == name);
        let Some(event) = found else {
            panic!("no {name} among {:?}", self.events)
        };
        event
    }

    #[track_caller]
    pub fn total(&self, event: &str) -> u64 {
        self.event(event).total.expect("the event was counted")
    }

    /// The one row that `keep` accepts.
    #[track_caller]
    pub fn row(&self, keep: impl Fn(&Row) -> bool) -> &Row {
        match self.rows.iter().filter(|row| keep(row)).collect::<Vec<_>>()[..] {
            [row] => row,
            ref found => panic!(
                "{} rows match, of {:.2000}",
                found.len(),
                format!("{:?}", self.rows)
            ),
        }
    }

    /// An event's sum over the rows that `keep` accepts.
    pub fn sum(&self, event: &str, keep: impl Fn(&Row) -> bool) -> u64 {
        let kept = self.rows.iter().filter(|row| keep(row));
        kept.map(|row| row.value(event)).sum()
    }

    /// An event's sum over the stacks that pass through a function.
    pub fn under(&self, function: &str, event: &str) -> u64 {
        self.sum(event, |row| row.has_frame(function))
    }

    /// Switches that the kernel does not report are not pmutrace's doing.
    #[track_caller]
    pub fn assert_nothing_lost(&self) {
        let lost = &self.lost;
        assert!(
            lost.iter()
                .all(|(cause, &count)| count == 0 || cause == "switches"),
            "lost: {lost:?}"
        );
    }
}

impl Row {
    pub fn value(&self, event: &str) -> u64 {
        self.values.get(event).copied().flatten().unwrap_or(0)
    }

    /// Whether a frame has this name, with or without its module path.
    pub fn has_frame(&self, function: &str) -> bool {
        let mut paths = self
            .stack
            .iter()
            .filter_map(|frame| frame.strip_suffix(function));
        paths.any(|path| path.is_empty() || path.ends_with("::"))
    }
}
