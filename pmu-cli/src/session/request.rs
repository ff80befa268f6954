//! What a session is asked to do.

use std::{path::PathBuf, time::Duration};

pub use crate::unwind::Unwind;
use crate::{
    event::{
        Plan, Rate, Source,
        span::{SpanKind, SpanSpec},
    },
    probe::{self, FunctionSites},
    profile::Grouping,
};

#[derive(Clone, Debug)]
pub struct Request {
    pub plan: Plan,
    pub target: Target,
    pub grouping: Grouping,
    pub rate: Rate,
    /// With `grouping.stack`, only the first event takes stacks.
    pub first_stacks_only: bool,
    pub unwind: Unwind,
    pub spans: Vec<Span>,
    pub slower_than: Option<Duration>,
    pub debug_dirs: Vec<PathBuf>,
    /// Whether frames need their source lines.
    pub lines: bool,
    /// Low cost matters more than the lines and inlined frames of large programs.
    pub frugal: bool,
}

#[derive(Clone, Debug)]
pub struct Span {
    pub name: String,
    pub ends: Ends,
}

#[derive(Clone, Debug)]
pub enum Ends {
    Function(FunctionSites),
    Syscall(u32),
    Pair { start: Source, end: Source },
}

impl Span {
    /// Finds a function's entry and exits in its file.
    pub fn locate(spec: SpanSpec) -> anyhow::Result<Self> {
        let ends = match spec.kind {
            SpanKind::Function { path, symbol } => Ends::Function(probe::function(&path, &symbol)?),
            SpanKind::Syscall { number, .. } => Ends::Syscall(number),
            SpanKind::Pair { start, end } => Ends::Pair { start, end },
        };
        Ok(Self {
            name: spec.name,
            ends,
        })
    }
}

/// With no command, pid or cgroup, it is the whole machine.
#[derive(Clone, Debug, Default)]
pub struct Target {
    /// The command that [`super::Session::launch`] will be given, in words.
    pub command: Option<String>,
    pub pids: Vec<u32>,
    pub cgroups: Vec<PathBuf>,
    pub cpus: Option<Vec<u32>>,
}

impl Target {
    pub fn follows_tasks(&self) -> bool {
        self.command.is_some() || !self.pids.is_empty()
    }

    pub fn is_machine(&self) -> bool {
        !self.follows_tasks() && self.cgroups.is_empty()
    }

    pub fn has_cpu(&self, cpu: u32) -> bool {
        self.cpus
            .as_ref()
            .is_none_or(|cpus| cpus.binary_search(&cpu).is_ok())
    }
}

impl std::fmt::Display for Target {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let pids = self.pids.iter().map(|pid| format!("pid {pid}"));
        let cgroups = self
            .cgroups
            .iter()
            .map(|path| format!("cgroup {}", path.display()));
        let parts: Vec<_> = self
            .command
            .iter()
            .cloned()
            .chain(pids)
            .chain(cgroups)
            .collect();
        f.write_str(&if parts.is_empty() {
            "the whole machine".to_owned()
        } else {
            parts.join(", ")
        })?;
        match self.cpus.as_deref() {
            None => Ok(()),
            Some(cpus @ [_, _, _, _, _, _, _, _, _, ..]) => write!(f, " on {} CPUs", cpus.len()),
            Some(cpus) => write!(
                f,
                " on CPU {}",
                cpus.iter()
                    .map(u32::to_string)
                    .collect::<Vec<_>>()
                    .join(",")
            ),
        }
    }
}
