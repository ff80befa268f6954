//! Small operations on the model's parts, shared by every view.

use std::{hash::Hash, sync::Arc};

use anyhow::Result;
use smallvec::SmallVec;

use super::*;
use crate::{
    bad_input,
    event::{glob, metric},
};

/// One for each of a profile's events.
pub type Values = SmallVec<[Value; 1]>;

/// Under this many samples, an estimate is too rough to be part of a ratio.
pub const MIN_SAMPLES: u64 = 10;

/// The index of `item`, which is added if it is new.
pub fn intern<T: Hash + Eq>(table: &mut Table<T>, item: T) -> u32 {
    table.insert_full(item).0 as u32
}

pub fn add_values(sum: &mut [Value], values: &[Value]) {
    for (sum, value) in sum.iter_mut().zip(values) {
        sum.amount = sum.amount.saturating_add(value.amount);
        sum.samples = sum.samples.saturating_add(value.samples);
    }
}

impl Value {
    /// Every hit had its stack taken, so no part of it is an estimate.
    pub fn is_exhaustive(self) -> bool {
        self.samples >= self.amount
    }
}

impl Profile {
    pub fn event_names(&self) -> Vec<&str> {
        self.events.iter().map(|event| &*event.name).collect()
    }

    pub fn zeros(&self) -> Values {
        smallvec::smallvec![Value::default(); self.events.len()]
    }

    pub fn totals(&self) -> Values {
        let mut totals = self.zeros();
        for entry in &self.entries {
            add_values(&mut totals, &entry.values);
        }
        totals
    }

    /// The frames of a stack, outermost first.
    pub fn frames_of(&self, stack: StackId) -> impl DoubleEndedIterator<Item = &Frame> + Clone {
        (self.stacks[stack as usize].iter()).map(|&frame| &self.frames[frame as usize])
    }

    /// The names on a stack, outermost first.
    pub fn names_of(
        &self,
        stack: Option<StackId>,
    ) -> impl DoubleEndedIterator<Item = &str> + Clone {
        let frames = stack.into_iter().flat_map(|stack| self.frames_of(stack));
        (frames.map(|frame| &*frame.name)).chain(stack.is_none().then_some(NOT_SAMPLED))
    }

    pub fn end_ns(&self) -> i64 {
        self.start_ns.saturating_add_unsigned(self.duration_ns)
    }

    pub fn has_spans(&self) -> bool {
        self.spanned || !self.spans.is_empty()
    }
}

impl EventInfo {
    /// An event that was on a counter all the time.
    pub fn new(name: &str, unit: &str) -> Self {
        Self {
            name: name.to_owned(),
            unit: unit.to_owned(),
            scale: 1.0,
            running: 1.0,
            ..Self::default()
        }
    }

    /// A span's wall time, which is shown like an event.
    pub fn wall() -> Self {
        Self::new("wall", "ns")
    }

    pub fn was_counted(&self) -> bool {
        self.running > 0.0
    }

    /// `amount` in the event's unit; unknown if the event never ran.
    pub fn in_unit(&self, amount: u64) -> Option<f64> {
        self.was_counted().then_some(amount as f64 * self.scale)
    }
}

/// The place of the event that a user means by `name`: the same spelling, else any letter case.
pub fn find_event(names: &[impl AsRef<str>], name: &str) -> Result<usize> {
    let names: Vec<&str> = names.iter().map(AsRef::as_ref).collect();
    let name = name.trim();
    metric::position(&names, name)
        .ok_or_else(|| bad_input!("`{name}` is not among the events: {}", names.join(", ")))
}

/// The places of the events in a comma list, which may have globs and groups as when measuring.
pub fn find_events(names: &[&str], list: &str) -> Result<Vec<usize>> {
    // One event's name can have commas and braces of its own.
    let parts: Vec<&str> = list.split(',').collect();
    let (mut rest, mut found) = (&parts[..], Vec::new());
    while let [first, ..] = rest {
        let spelled = |count| {
            let name = rest[..count].join(",");
            let bare = name.trim_matches([' ', '{', '}']);
            let column = metric::position(names, name.trim()).or(metric::position(names, bare));
            Some((column?, count))
        };
        let (column, count) = (1..=rest.len()).find_map(spelled).unzip();
        let pattern = first.trim_matches([' ', '{', '}']);
        let matches = (0..names.len()).filter(|&at| glob::matches(pattern, names[at]));
        match (column, Vec::from_iter(matches)) {
            (Some(column), _) => found.push(column),
            (None, _) if pattern.is_empty() && parts.len() > 1 => {}
            (None, matches) if matches.is_empty() => found.push(find_event(names, pattern)?),
            (None, matches) => found.extend(matches),
        }
        rest = &rest[count.unwrap_or(1)..];
    }
    Ok(found)
}

impl Cgroup {
    /// The names that are known, of unit, container, pod and namespace.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let names = [&self.unit, &self.container, &self.pod, &self.namespace];
        names.into_iter().filter_map(Option::as_deref)
    }

    /// What people call it, unless its path already says so.
    pub fn known_name(&self) -> Option<String> {
        let parts = [&self.namespace, &self.pod, &self.container];
        let parts: Vec<&str> = parts.into_iter().filter_map(Option::as_deref).collect();
        match parts.is_empty() {
            true => self.unit.clone().filter(|unit| !self.path.contains(unit)),
            false => Some(parts.join("/")),
        }
    }
}

impl From<&Cgroup> for Preemptor {
    fn from(cgroup: &Cgroup) -> Self {
        Self {
            path: cgroup.path.as_str().into(),
            name: cgroup.known_name().map(Arc::from),
        }
    }
}

impl From<&str> for Preemptor {
    fn from(path: &str) -> Self {
        Self {
            path: path.into(),
            name: None,
        }
    }
}

/// Whether the cgroup `path` is `root` or below it.
pub fn is_within(path: &str, root: &str) -> bool {
    (path.strip_prefix(root.trim_end_matches('/')))
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}
