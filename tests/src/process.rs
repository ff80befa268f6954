//! Runs a program, and keeps what it prints.

use std::{
    fs,
    io::Write,
    os::unix::process::ExitStatusExt,
    process::{Child, Command, Stdio},
};

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::NamedTempFile;

use crate::{Report, wait_until};

/// What tests do with a `Command`.
pub trait Run {
    /// Appends `--` and another command's program and arguments.
    fn around(&mut self, inner: &Command) -> &mut Self;
    /// Starts it in the background.
    fn start(&mut self) -> Result<Process>;

    /// Starts a pmutrace that has no command, and waits for its `Measuring` line.
    fn measuring(&mut self) -> Result<Process> {
        self.start()?.once_it_says("Measuring")
    }

    /// Starts a `workload --gate`, and waits until it stands at the gate.
    fn gated(&mut self) -> Result<Process> {
        self.start()?.once_it_says("ready")
    }

    /// Runs it to its end, whatever its exit status.
    fn run(&mut self) -> Result<Output> {
        self.start()?.finish()
    }

    /// Runs it to its end, which must be exit status 0.
    fn succeed(&mut self) -> Result<Output> {
        self.run()?.success()
    }

    /// Runs a pmutrace that prints JSON.
    fn report(&mut self) -> Result<Report> {
        self.run()?.report()
    }
}

impl Run for Command {
    fn around(&mut self, inner: &Command) -> &mut Self {
        let program = inner.get_program();
        self.arg("--").arg(program).args(inner.get_args())
    }

    fn start(&mut self) -> Result<Process> {
        let (stdout, stderr) = (NamedTempFile::new()?, NamedTempFile::new()?);
        let line = format!("{self:?}");
        self.stdin(Stdio::piped());
        self.stdout(stdout.reopen()?).stderr(stderr.reopen()?);
        let child = self.spawn().with_context(|| format!("starting {line}"))?;
        Ok(Process {
            child,
            line,
            stdout,
            stderr,
        })
    }
}

/// A program in the background. Dropping it kills it.
pub struct Process {
    child: Child,
    line: String,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Process {
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Its standard output so far.
    pub fn stdout(&self) -> Result<String> {
        text(&self.stdout)
    }

    /// Its standard error so far.
    pub fn stderr(&self) -> Result<String> {
        text(&self.stderr)
    }

    pub fn is_running(&mut self) -> Result<bool> {
        Ok(self.child.try_wait()?.is_none())
    }

    /// Waits for a line of standard error that begins with `start`.
    pub fn wait_for_line(&mut self, start: &str) -> Result<()> {
        wait_until(&format!("{start:?} from {}", self.line), || {
            let (running, said) = (self.is_running()?, self.stderr()?);
            let found = said.lines().any(|line| line.starts_with(start));
            ensure!(found || running, "{} ended with:\n{said}", self.line);
            Ok(found)
        })
    }

    fn once_it_says(mut self, start: &str) -> Result<Self> {
        self.wait_for_line(start)?;
        Ok(self)
    }

    /// Sends a line to its standard input, which opens a workload's gate.
    pub fn release(&mut self) -> Result<()> {
        let stdin = self.child.stdin.as_mut().context("stdin is closed")?;
        Ok(stdin.write_all(b"\n")?)
    }

    pub fn signal(&self, signal: Signal) -> Result<()> {
        Ok(kill_process(Pid::from_child(&self.child), signal)?)
    }

    /// Sends SIGINT and waits for the end.
    pub fn interrupt(self) -> Result<Output> {
        self.signal(Signal::INT)?;
        self.finish()
    }

    /// Closes its standard input, which also opens a gate, and waits for the end.
    pub fn finish(mut self) -> Result<Output> {
        let status = self.child.wait()?;
        let output = Output {
            line: self.line.clone(),
            status: status
                .code()
                .unwrap_or_else(|| -status.signal().unwrap_or(1)),
            stdout: self.stdout()?,
            stderr: self.stderr()?,
        };
        ensure!(!output.stderr.contains("panicked at"), "{output:#?}");
        Ok(output)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn text(file: &NamedTempFile) -> Result<String> {
    Ok(String::from_utf8_lossy(&fs::read(file)?).into_owned())
}

#[derive(Debug)]
pub struct Output {
    line: String,
    /// The exit status, or minus the signal that ended it.
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    pub fn success(self) -> Result<Self> {
        self.expect_status(0)?;
        Ok(self)
    }

    pub fn expect_status(&self, expected: i32) -> Result<&Self> {
        let Self {
            line,
            status,
            stderr,
            ..
        } = self;
        ensure!(
            *status == expected,
            "{line} gave {status}, not {expected}:\n{stderr}"
        );
        Ok(self)
    }

    /// The one JSON report of a run that succeeded.
    pub fn report(&self) -> Result<Report> {
        Report::parse(&self.expect_status(0)?.stdout)
    }

    /// The JSON reports of a run with `--interval`.
    pub fn reports(&self) -> Result<Vec<Report>> {
        let lines = self.expect_status(0)?.stdout.lines();
        lines.map(Report::parse).collect()
    }

    /// The sum of what workloads said of themselves under this name.
    pub fn fact(&self, name: &str) -> Result<u64> {
        let start = format!("fact {name} ");
        let values = self
            .stderr
            .lines()
            .filter_map(|line| line.strip_prefix(&start));
        match values.map(str::parse).collect::<Result<Vec<u64>, _>>()? {
            values if values.is_empty() => bail!("no fact {name} in:\n{}", self.stderr),
            values => Ok(values.iter().sum()),
        }
    }
}
