//! A profile seen through a view: sorted rows that add up to the totals.

use std::{cmp::Reverse, sync::Arc};

use super::*;
use crate::event::BoundMetric;

pub struct Rows<'a> {
    pub profile: &'a Profile,
    pub view: &'a View,
    /// The fields that each row has. With none there are only totals.
    pub keys: Vec<Key>,
    pub totals: Values,
    pub rows: Vec<Row>,
    formulas: Vec<Option<BoundMetric>>,
}

#[derive(Clone, Debug)]
pub struct Row {
    pub who: Arc<Who>,
    pub place: Arc<Place>,
    /// In a view by stack, one of the stacks with these names; `None` for what no sample covers.
    pub stack: Option<StackId>,
    pub values: Values,
    /// With all below it: a function's inclusive values, or a cgroup's subtree. Else empty.
    pub inclusive: Values,
    /// All calls of the row's span by `who`. Rows that differ only in their code share them.
    pub calls: Option<Arc<Span>>,
}

/// An owner, with only the keys of a view. A key is also `None` where it is not known.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Who {
    pub span: Option<Arc<str>>,
    pub cgroup: Option<Arc<Cgroup>>,
    pub process: Option<Arc<Process>>,
    pub tid: Option<u32>,
    /// The thread's name in a view by task or name, else the process's.
    pub comm: Option<Arc<str>>,
    pub cpu: Option<u32>,
    pub preemptor: Option<Preemptor>,
}

/// What a row has for a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cell<'a> {
    Unknown,
    Number(u32),
    Text(&'a str),
    Stack(Option<StackId>),
}

/// Names what was counted, but has no owner of the kind that the view asks for.
pub const NO_OWNER: &str = "[none]";

impl Who {
    /// Where a profile has no threads at all, a view by name takes those of the processes.
    pub(super) fn new(owner: Owner, view: &View, has_threads: bool) -> Self {
        let thread = owner.thread.filter(|_| view.task || view.comm);
        let process_name = || owner.process.as_ref().map(|it| it.comm.as_str().into());
        let comm = (thread.as_ref().map(|it| it.comm.clone()))
            .or_else(|| process_name().filter(|_| view.process || view.comm && !has_threads));
        Self {
            span: owner.span,
            cgroup: owner.cgroup.filter(|_| view.cgroup),
            process: owner.process.filter(|_| view.process || view.task),
            tid: thread.map(|it| it.tid).filter(|_| view.task),
            comm,
            cpu: owner.cpu.filter(|_| view.cpu),
            preemptor: owner.preemptor.filter(|_| view.preemptor),
        }
    }
}

impl<'a> Rows<'a> {
    /// The totals, without the cost of grouping.
    pub fn totals_only(profile: &'a Profile, view: &'a View) -> Self {
        let names = profile.event_names();
        Self {
            profile,
            view,
            keys: view.keys(profile.has_spans()),
            totals: profile.totals(),
            rows: Vec::new(),
            formulas: profile.metrics.iter().map(|it| it.bind(&names)).collect(),
        }
    }

    pub fn new(profile: &'a Profile, view: &'a View) -> Self {
        let mut rows = Self::totals_only(profile, view);
        if !rows.keys.is_empty() {
            rows.rows = group::group(profile, view);
        }
        if rows.is_tree() {
            rows.add_subtrees();
        }
        rows.sort();
        rows
    }

    fn sort(&mut self) {
        let (event, inclusive_first) = (self.view.sort, self.view.sort_inclusive);
        let amount = |values: &Values, event| values.get(event).map_or(0, |it: &Value| it.amount);
        self.rows.sort_by_cached_key(|row| {
            let inclusive = amount(&row.inclusive, event);
            let first = if inclusive_first { inclusive } else { 0 };
            let another = amount(&row.values, usize::from(event == 0));
            Reverse((first, amount(&row.values, event), inclusive, another))
        });
    }

    /// A view by cgroup alone, whose rows have subtrees.
    pub fn is_tree(&self) -> bool {
        let of_cgroup = |key: &Key| *key == Key::Cgroup || key.is_cgroup_name();
        self.view.cgroup && self.keys.iter().all(of_cgroup)
    }

    /// What `Row::inclusive` is called, in a view that has it.
    pub fn inclusive_name(&self) -> Option<&'static str> {
        let function = self.view.function.then_some("inclusive");
        function.or(self.is_tree().then_some("subtree"))
    }

    /// Whether the view splits counted values among owners by their samples.
    pub fn is_estimated(&self) -> bool {
        self.view.grouping().is_finer_than(self.profile.counted)
    }

    pub fn cell<'r>(&self, row: &'r Row, key: Key) -> Cell<'r> {
        let (who, place) = (&*row.who, &*row.place);
        let (cgroup, process) = (who.cgroup.as_deref(), who.process.as_deref());
        let number = |number: Option<u32>| number.map_or(Cell::Unknown, Cell::Number);
        let text = |text: Option<&'r str>| text.map_or(Cell::Unknown, Cell::Text);
        let remainder = || {
            if self.is_estimated() {
                NOT_SAMPLED
            } else {
                NO_OWNER
            }
        };
        let name = |name: Option<&'r str>| Cell::Text(name.unwrap_or_else(remainder));
        match key {
            Key::Span => Cell::Text(who.span.as_deref().unwrap_or(NO_OWNER)),
            Key::Cgroup => name(cgroup.map(|it| &*it.path)),
            Key::Unit => text(cgroup.and_then(|it| it.unit.as_deref())),
            Key::Container => text(cgroup.and_then(|it| it.container.as_deref())),
            Key::Pod => text(cgroup.and_then(|it| it.pod.as_deref())),
            Key::Namespace => text(cgroup.and_then(|it| it.namespace.as_deref())),
            Key::Pid => number(process.map(|it| it.pid)),
            Key::Tid => number(who.tid),
            Key::Comm => name(who.comm.as_deref()),
            Key::Cmdline => text(process.map(|it| &*it.cmdline)),
            Key::Cpu => number(who.cpu),
            Key::Preemptor => name(who.preemptor.as_ref().map(|it| &*it.path)),
            Key::PreemptorName => text(who.preemptor.as_ref().and_then(|it| it.name.as_deref())),
            Key::Module => text(place.module.as_deref()),
            Key::Line => text(place.line.as_deref()),
            Key::Caller => text(place.caller.as_deref()),
            Key::Function => text(place.function.as_deref()),
            Key::Callee => text(place.callee.as_deref()),
            Key::Stack => Cell::Stack(row.stack),
        }
    }

    /// The profile's metrics for the values of a row, or of several.
    pub fn metrics(&self, values: &[Value]) -> Vec<Option<f64>> {
        let sampled = self.view.grouping().is_sampled(self.profile.counted);
        self.evaluate(values, sampled)
    }

    pub fn total_metrics(&self) -> Vec<Option<f64>> {
        self.evaluate(&self.totals, false)
    }

    fn evaluate(&self, values: &[Value], sampled: bool) -> Vec<Option<f64>> {
        let sampled = sampled || self.profile.estimated;
        let input = |event: usize| {
            let (value, total) = (values[event], self.totals[event]);
            let known = !sampled || value.samples >= MIN_SAMPLES || total.is_exhaustive();
            self.profile.events[event]
                .in_unit(value.amount)
                .filter(|_| known)
        };
        (self.formulas.iter())
            .map(|formula| formula.as_ref()?.evaluate(input, self.profile.duration_ns))
            .collect()
    }
}
