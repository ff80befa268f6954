//! What one screen lists, and of what.

use std::sync::Arc;

use regex::Regex;

use crate::profile::{Filter, Process, Profile, View};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    #[default]
    Cgroups,
    Processes,
    Functions,
    Stacks,
    Frames,
}

impl Level {
    /// Those that a key switches between.
    pub const TABS: [Self; 4] = [
        Self::Cgroups,
        Self::Processes,
        Self::Functions,
        Self::Stacks,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Cgroups => "cgroups",
            Self::Processes => "processes",
            Self::Functions => "functions",
            Self::Stacks => "stacks",
            Self::Frames => "frames",
        }
    }

    /// Its values are apportioned by samples, not counted.
    pub fn is_sampled(self) -> bool {
        !matches!(self, Self::Cgroups | Self::Processes)
    }

    pub fn view(self) -> View {
        View {
            cgroup: self == Self::Cgroups,
            process: self == Self::Processes,
            function: self == Self::Functions,
            stack: self == Self::Stacks,
            ..View::default()
        }
    }
}

/// What a line is about.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Subject {
    Cgroup(String),
    /// By pid and start, since a process can change its name.
    Process(u32, u64),
    Function(Arc<str>),
    /// Innermost first.
    Stack(Vec<Arc<str>>),
    Frame(usize),
    /// What has no owner, or no sample.
    Remainder,
}

impl Subject {
    pub fn of_process(process: &Process) -> Self {
        Self::Process(process.pid, process.started_ns)
    }

    /// The level that opening it leads to.
    pub fn inside(&self) -> Option<Level> {
        match self {
            Self::Cgroup(_) => Some(Level::Processes),
            Self::Process(..) => Some(Level::Functions),
            Self::Function(_) => Some(Level::Stacks),
            Self::Stack(_) => Some(Level::Frames),
            Self::Frame(_) | Self::Remainder => None,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Page {
    pub level: Level,
    /// The lines that were opened on the way here, and their titles.
    pub scope: Vec<(Subject, String)>,
    /// Lists cgroups by their own values, not as a tree.
    pub flat: bool,
    pub search: String,
    /// The title of the column that orders the lines; by default the first.
    pub sort: Option<String>,
    pub reversed: bool,
    /// The cursor follows it when lines change places. Until one is chosen it stays at the top.
    pub selected: Option<Subject>,
}

impl Page {
    /// Another level of the same scope.
    pub fn at(&self, level: Level) -> Self {
        Self {
            level,
            search: String::new(),
            selected: None,
            ..self.clone()
        }
    }

    /// Leaves what is inside every line that was opened.
    pub fn narrow(&self, profile: &mut Profile) {
        for (subject, _) in &self.scope {
            let mut filter = Filter::default();
            match subject {
                Subject::Cgroup(path) => filter.cgroups.push(path.clone()),
                Subject::Process(pid, _) => filter.pids.push(*pid),
                Subject::Function(name) => {
                    let exactly = Regex::new(&format!("^{}$", regex::escape(name)));
                    filter.focus.extend(exactly);
                }
                Subject::Stack(_) | Subject::Frame(_) | Subject::Remainder => {}
            }
            filter.apply(profile);
        }
    }
}
