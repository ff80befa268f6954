//! A view: which keys tell rows apart, and the order of the rows.

use regex::Regex;

use super::Grouping;

#[derive(Clone, Debug, Default)]
pub struct View {
    pub stack: bool,
    pub function: bool,
    pub line: bool,
    pub module: bool,
    /// A row for each caller and callee of the functions that match.
    pub callers: Option<Regex>,
    pub process: bool,
    pub task: bool,
    pub comm: bool,
    pub cgroup: bool,
    pub cpu: bool,
    pub preemptor: bool,
    /// The place of the event that orders the rows, greatest first.
    pub sort: usize,
    /// Order functions by their inclusive values.
    pub sort_inclusive: bool,
}

/// A field of a row that says what the row is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key {
    Span,
    Cgroup,
    Unit,
    Container,
    Pod,
    Namespace,
    Pid,
    Tid,
    Comm,
    Cmdline,
    Cpu,
    Preemptor,
    PreemptorName,
    Module,
    Line,
    Caller,
    Function,
    Callee,
    Stack,
}

impl Key {
    /// As in JSON and CSV.
    pub fn name(self) -> &'static str {
        match self {
            Self::Span => "span",
            Self::Cgroup => "cgroup",
            Self::Unit => "unit",
            Self::Container => "container",
            Self::Pod => "pod",
            Self::Namespace => "namespace",
            Self::Pid => "pid",
            Self::Tid => "tid",
            Self::Comm => "comm",
            Self::Cmdline => "cmdline",
            Self::Cpu => "cpu",
            Self::Preemptor => "preemptor",
            Self::PreemptorName => "preemptor_name",
            Self::Module => "module",
            Self::Line => "line",
            Self::Caller => "caller",
            Self::Function => "function",
            Self::Callee => "callee",
            Self::Stack => "stack",
        }
    }

    /// One of the names that people know a cgroup by. Most cgroups lack most of them.
    pub fn is_cgroup_name(self) -> bool {
        matches!(
            self,
            Self::Unit | Self::Container | Self::Pod | Self::Namespace | Self::PreemptorName
        )
    }
}

impl View {
    /// What a session must count for this view.
    pub fn grouping(&self) -> Grouping {
        let thread = self.task || self.comm;
        Grouping {
            cgroup: self.cgroup,
            process: self.process || thread,
            thread,
            cpu: self.cpu,
            preemptor: self.preemptor,
            stack: self.stack
                || self.function
                || self.line
                || self.module
                || self.callers.is_some(),
        }
    }

    pub fn keys(&self, spans: bool) -> Vec<Key> {
        use Key::*;
        let process = self.process || self.task;
        let callers = self.callers.is_some();
        let keys: [(bool, &[Key]); 14] = [
            (spans, &[Span]),
            (self.cgroup, &[Cgroup, Unit, Container, Pod, Namespace]),
            (process, &[Pid]),
            (self.task, &[Tid]),
            (process || self.comm, &[Comm]),
            (process, &[Cmdline]),
            (self.cpu, &[Cpu]),
            (self.preemptor, &[Preemptor, PreemptorName]),
            (self.module, &[Module]),
            (self.line, &[Line]),
            (callers, &[Caller]),
            (self.function || callers, &[Function]),
            (callers, &[Callee]),
            (self.stack, &[Stack]),
        ];
        let wanted = keys.into_iter().filter(|(wanted, _)| *wanted);
        wanted.flat_map(|(_, keys)| keys).copied().collect()
    }
}

impl Grouping {
    pub fn union(self, other: Self) -> Self {
        Self {
            cgroup: self.cgroup || other.cgroup,
            process: self.process || other.process,
            thread: self.thread || other.thread,
            cpu: self.cpu || other.cpu,
            preemptor: self.preemptor || other.preemptor,
            stack: self.stack || other.stack,
        }
    }

    /// Whether it tells apart owners whose values were not counted apart.
    pub fn is_finer_than(self, counted: Self) -> bool {
        let counted = Self {
            stack: true,
            process: counted.process || counted.thread,
            ..counted
        };
        self.union(counted) != counted
    }

    /// Whether values by these keys come from samples.
    pub fn is_sampled(self, counted: Self) -> bool {
        self.stack || self.is_finer_than(counted)
    }
}
