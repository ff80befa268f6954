//! What a tool's own process costs, from its launch to its end. Every tool is measured this way.

use std::process::Command;

use pmutrace_tests::{Output, Result, Run, json, workload};

use crate::race::Figures;

pub const CPU: &str = "CPU, ms";
pub const MEMORY: &str = "memory with BPF maps and buffers, MB";
pub const WALL: &str = "wall time, ms";

#[derive(Clone, Copy)]
pub struct Cost {
    /// Without that of the workload that it launched.
    pub cpu_ms: f64,
    pub memory_mb: f64,
    pub wall_ms: f64,
    pub descriptors: u64,
}

impl Cost {
    /// Runs a tool, which must succeed.
    pub fn of(tool: &Command) -> Result<(Self, Output)> {
        Self::told(workload("cost").around(tool).succeed()?)
    }

    /// Runs pmutrace on a `--gate` workload, whose memory then cannot count as its own.
    pub fn attached(flags: &str, mut work: Command) -> Result<(Self, Output)> {
        let work = work.gated()?;
        let tool = json(&format!("{flags} --pid {}", work.pid()));
        let tool = workload("cost").around(&tool).measuring()?;
        work.finish()?.success()?;
        Self::told(tool.finish()?.success()?)
    }

    fn told(output: Output) -> Result<(Self, Output)> {
        let launched = output.fact("cpu-clock").unwrap_or(0);
        let cost = Self {
            cpu_ms: (output.fact("cost-cpu")? as f64 - launched as f64) / 1e6,
            memory_mb: output.fact("cost-memory")? as f64 / 1e6,
            wall_ms: output.fact("cost-wall")? as f64 / 1e6,
            descriptors: output.fact("cost-descriptors")?,
        };
        Ok((cost, output))
    }

    /// The cost of this step and then another, as for `perf record` and `perf report`.
    pub fn then(self, next: Self) -> Self {
        Self {
            cpu_ms: self.cpu_ms + next.cpu_ms,
            memory_mb: self.memory_mb.max(next.memory_mb),
            wall_ms: self.wall_ms + next.wall_ms,
            descriptors: self.descriptors.max(next.descriptors),
        }
    }

    pub fn figures(self) -> Figures {
        vec![
            (CPU, self.cpu_ms),
            (MEMORY, self.memory_mb),
            (WALL, self.wall_ms),
        ]
    }
}
