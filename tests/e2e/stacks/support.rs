//! Building the programs in `tests/programs`, and looking at their stacks.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use pmutrace_tests::*;
use tempfile::TempDir;

pub const CLOCK: &str = "cpu-clock";
pub const TRUNCATED: &str = "[truncated]";
pub const GCC: Need = Program("gcc");

pub fn source(name: &str) -> PathBuf {
    repository().join("tests/programs").join(name)
}

/// A folder to build and run programs in.
pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Result<Self> {
        Ok(Self(tempdir()?))
    }

    /// With `shop.c` built as `shop`.
    pub fn with_shop(flags: &str) -> Result<Self> {
        let this = Self::new()?;
        this.build("shop", flags)?;
        Ok(this)
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn build(&self, name: &str, flags: &str) -> Result<()> {
        self.build_with("gcc", name, flags)
    }

    /// Builds `shop.c` as distributions do: optimized, and without frame pointers.
    pub fn build_with(&self, compiler: &str, name: &str, flags: &str) -> Result<()> {
        let common = "-O2 -fomit-frame-pointer -fno-optimize-sibling-calls -fno-toplevel-reorder";
        let words = format!("{common} -Wall -Wextra -Werror -pthread -o {name} {flags}");
        let mut gcc = command(compiler, &words);
        gcc.arg(source("shop.c")).current_dir(&self.0).succeed()?;
        Ok(())
    }

    pub fn shell(&self, script: &str) -> Result<Output> {
        shell(script).current_dir(&self.0).succeed()
    }

    /// pmutrace, taking stacks of CPU time here.
    pub fn pmutrace(&self, flags: &str) -> Command {
        let mut pmutrace = json(&format!("-e {CLOCK} --by-stack {flags}"));
        pmutrace.current_dir(&self.0).env_remove("DEBUGINFOD_URLS");
        pmutrace
    }

    pub fn stacks(&self, flags: &str, script: &str) -> Result<Report> {
        self.pmutrace(flags).around(&shell(script)).report()
    }

    /// Moves the symbols and DWARF of `shop` to `shop.debug`.
    pub fn split_debug_file(&self) -> Result<()> {
        self.shell("objcopy --only-keep-debug shop shop.debug; strip shop")?;
        Ok(())
    }

    pub fn build_id(&self) -> Result<String> {
        let found = self.shell("readelf -n shop | sed -n 's/.*Build ID: //p'")?;
        Ok(found.stdout.trim().into())
    }
}

pub fn shell(script: &str) -> Command {
    let mut shell = command("sh", "-ec");
    shell.arg(script);
    shell
}

/// Whether a frame of the row is each of `frames`, in this order. `*` ends a prefix.
pub fn passes(row: &Row, frames: &[&str]) -> bool {
    let mut stack = row.stack.iter();
    frames.iter().all(|wanted| {
        stack.any(|frame| match wanted.strip_suffix('*') {
            Some(prefix) => frame.starts_with(prefix),
            None => frame == wanted || frame.ends_with(&format!("::{wanted}")),
        })
    })
}

pub fn is_whole(row: &Row) -> bool {
    !row.has_frame(TRUNCATED)
}

/// Asserts that whole stacks through `frames` have at least this much CPU time.
#[track_caller]
pub fn assert_spent(report: &Report, frames: &[&str], milliseconds: u64) {
    let spent = report.sum(CLOCK, |row| is_whole(row) && passes(row, frames)) / 1_000_000;
    assert!(
        spent >= milliseconds,
        "{spent} ms in {frames:?}, of:\n{}",
        heaviest(report, |_| true)
    );
}

#[track_caller]
pub fn assert_never(report: &Report, frames: &[&str]) {
    let found = heaviest(report, |row| passes(row, frames));
    assert!(found.is_empty(), "{frames:?} is in:\n{found}");
}

/// Asserts that at least `percent` of the first event's sampled weight reaches a thread's entry.
#[track_caller]
pub fn assert_whole(report: &Report, percent: f64) {
    let event = &report.events[0].name;
    let sampled = report.sum(event, |row| !row.has_frame("[not sampled]"));
    let truncated = report.under(TRUNCATED, event);
    let whole = 100.0 - 100.0 * truncated as f64 / sampled as f64;
    assert!(
        whole >= percent,
        "{whole:.2}% is whole, and not:\n{}",
        heaviest(report, |row| !is_whole(row))
    );
}

fn heaviest(report: &Report, keep: impl Fn(&Row) -> bool) -> String {
    let event = &report.events[0].name;
    let mut rows: Vec<_> = report.rows.iter().filter(|row| keep(row)).collect();
    rows.sort_by_key(|row| std::cmp::Reverse(row.value(event)));
    let lines = rows.iter().take(15).map(|row| {
        let mut stack = row.stack.clone();
        stack.dedup();
        stack.retain(|frame| !frame.starts_with("std::") && !frame.starts_with("core::"));
        format!("{} {}\n", row.value(event), stack.join(";"))
    });
    lines.collect()
}

/// All that a run told its user.
pub fn said(output: &Output) -> String {
    format!("{}{}", output.stdout, output.stderr)
}

/// Runs `script` as pid 1, with a `/tmp` of its own. Its working directory stays.
pub fn contained(script: &str) -> Command {
    let mut unshare = command("unshare", "--mount --pid --fork --mount-proc");
    unshare.around(&shell(&format!("mount -t tmpfs none /tmp; {script}")));
    unshare
}
