//! What a tool adds to each pass of a busy workload through a kernel hook.

use std::process::Command;

use pmutrace_tests::{Output, Result, Run, ensure, workload};

use crate::{attached::run_under, race::Figures};

pub const ALONE: &str = "no tool (the whole cost)";
pub const EMPTY: &str = "an empty program";

pub struct Hook<'a> {
    pub unit: &'static str,
    /// How often the workload passes the hook in one `turn`.
    pub passes: u64,
    /// The raw tracepoints that make up the hook.
    pub tracepoints: &'static str,
    /// A `--gate` workload.
    pub work: &'a dyn Fn() -> Command,
}

impl Hook<'_> {
    pub fn alone(&self) -> Result<Figures> {
        self.figures(&(self.work)().succeed()?)
    }

    pub fn empty(&self) -> Result<Figures> {
        self.under(
            |_| workload(&format!("empty {}", self.tracepoints)),
            |_, _| Ok(()),
        )
    }

    /// With a tool attached to its pid. `check` gets the workload's output and the tool's.
    pub fn under(
        &self,
        tool: impl FnOnce(u32) -> Command,
        check: impl FnOnce(&Output, &Output) -> Result<()>,
    ) -> Result<Figures> {
        let (work, tool) = run_under((self.work)(), tool)?;
        check(&work, &tool)?;
        self.figures(&work)
    }

    pub fn figures(&self, work: &Output) -> Result<Figures> {
        Ok(vec![(
            self.unit,
            work.fact("turn")? as f64 / self.passes as f64,
        )])
    }
}

/// Fails a run whose answer is more than `percent` from the right one.
pub fn check_answer(what: &str, actual: u64, expected: u64, percent: f64) -> Result<()> {
    let off = actual.abs_diff(expected) as f64;
    ensure!(
        off <= expected as f64 * percent / 100.0,
        "{what} is {actual}, not {expected}"
    );
    Ok(())
}
