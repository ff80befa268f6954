//! Runs tests one at a time, each in a process group of its own that ends with it.

use std::{
    env,
    io::{Read, Seek},
    os::unix::process::CommandExt,
    process::{self, Command, ExitCode, Stdio},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};
use libtest_mimic::{Arguments, Completion, Trial};
use rustix::process::{Pid, Signal, kill_current_process_group, kill_process_group};
use rustix::thread::{CpuSet, sched_setaffinity};

use crate::{Cgroup, Need, in_guest};

/// Names the one test that a child process runs.
const CHOSEN: &str = "PMUTRACE_TEST";
const SKIPPED: i32 = 77;
/// Some kernels skip `sched_switch` now and then. pmutrace reports that, but cannot be exact then.
pub(crate) const DISTURBED: &str = "the kernel did not report some context switches";
const ATTEMPTS: u32 = 5;
const SLOW: Duration = Duration::from_secs(3);

/// `e2e!(function, Need…)`, for a `fn() -> Result<()>`.
#[macro_export]
macro_rules! e2e {
    ($function:ident $(, $need:expr)* $(,)?) => {
        $crate::Test::new(
            concat!(module_path!(), "::", stringify!($function)),
            $function,
            &[$($need),*],
        )
    };
}

pub struct Test {
    name: &'static str,
    body: fn() -> Result<()>,
    needs: Vec<Need>,
    on_every_kernel: bool,
    on_arm64: bool,
    last: bool,
    timeout: Duration,
}

impl Test {
    pub fn new(path: &'static str, body: fn() -> Result<()>, needs: &[Need]) -> Self {
        Self {
            name: path.split_once("::").map_or(path, |(_crate, name)| name),
            body,
            needs: needs.to_vec(),
            on_every_kernel: false,
            on_arm64: false,
            last: false,
            timeout: Duration::from_secs(if in_guest() { 300 } else { 120 }),
        }
    }

    /// Runs it in the x86-64 guests too, because kernels may differ in it.
    pub fn on_every_kernel(mut self) -> Self {
        self.on_every_kernel = true;
        self
    }

    /// Runs it in every guest, because architectures may differ in it. An arm64 guest takes ten
    /// seconds or more for each second that a test keeps a CPU busy.
    pub fn everywhere(mut self) -> Self {
        self.on_arm64 = true;
        self.on_every_kernel()
    }

    /// Runs it after all others, because it changes its guest for good.
    pub fn last(mut self) -> Self {
        self.last = true;
        self
    }

    pub fn timeout(mut self, seconds: u64) -> Self {
        self.timeout = Duration::from_secs(seconds);
        self
    }

    /// Emulation is slow, so a guest runs only what the host cannot show.
    fn belongs_in_this_guest(&self) -> bool {
        let counts = self.needs.contains(&Need::Counters);
        let whole_machine = self.needs.contains(&Need::Guest);
        match cfg!(target_arch = "aarch64") {
            true => counts || self.on_arm64,
            false => self.on_every_kernel || (whole_machine && !counts),
        }
    }

    fn run_here(&self) -> ExitCode {
        let timeout = self.timeout;
        thread::spawn(move || {
            thread::sleep(timeout);
            eprintln!("timed out after {timeout:?}");
            kill_current_process_group(Signal::KILL)
        });
        if let Some(reason) = self.needs.iter().find_map(|need| need.unmet()) {
            skip(&reason);
        }
        if in_guest() && self.needs.contains(&Need::Counters) {
            // QEMU has one instruction count for all CPUs, so the others must stay idle.
            let mut first = CpuSet::new();
            first.set(0);
            sched_setaffinity(None, &first).expect("a guest has a first CPU");
        }
        match (self.body)() {
            Ok(()) => ExitCode::SUCCESS,
            Err(error) => {
                eprintln!("{error:#}");
                ExitCode::FAILURE
            }
        }
    }

    /// Only a failure with that one cause outside pmutrace gets another attempt.
    fn run(&self, show_output: bool) -> Result<Completion> {
        let start = Instant::now();
        let mut outcome = self.run_in_child(show_output);
        for _ in 1..ATTEMPTS {
            if outcome
                .as_ref()
                .is_err_and(|error| error.to_string().contains(DISTURBED))
            {
                print!("(again: {DISTURBED}) ");
                outcome = self.run_in_child(show_output);
            }
        }
        if start.elapsed() > SLOW {
            print!("({:.0?}) ", start.elapsed());
        }
        outcome
    }

    fn run_in_child(&self, show_output: bool) -> Result<Completion> {
        let mut log = tempfile::tempfile()?;
        let scratch = tempfile::Builder::new()
            .prefix("pmutrace-test-")
            .tempdir()?;
        let mut child = Command::new(env::current_exe()?)
            .env(CHOSEN, self.name)
            .env("TMPDIR", scratch.path())
            .process_group(0)
            .stdin(Stdio::null())
            .stdout(log.try_clone()?)
            .stderr(log.try_clone()?)
            .spawn()?;
        let status = child.wait()?;
        let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
        Cgroup::remove_those_of(child.id());

        let mut bytes = Vec::new();
        log.rewind()?;
        log.read_to_end(&mut bytes)?;
        let said = String::from_utf8_lossy(&bytes);
        if show_output {
            print!("{said}");
        }
        match status.code() {
            Some(0) => Ok(Completion::Completed),
            Some(SKIPPED) => Ok(Completion::ignored_with(
                said.lines().last().context("no reason")?,
            )),
            _ => bail!("{said}"),
        }
    }
}

/// Ends the test as skipped, for a need that only the test itself can check.
pub fn skip(reason: &str) -> ! {
    eprintln!("{reason}");
    process::exit(SKIPPED)
}

/// Takes the arguments of `cargo test`. A filter also reaches tests that a guest would leave out.
pub fn main(mut tests: Vec<Test>) -> ExitCode {
    if let Ok(name) = env::var(CHOSEN) {
        let chosen = tests.iter().find(|test| test.name == name);
        return chosen.map_or(ExitCode::FAILURE, Test::run_here);
    }
    let mut arguments = Arguments::from_args();
    arguments.test_threads = Some(1);
    if in_guest() && arguments.filter.is_none() {
        tests.retain(Test::belongs_in_this_guest);
    }
    tests.sort_by_key(|test| test.last);
    let show_output = arguments.nocapture;
    let trials = tests
        .into_iter()
        .map(|test| Trial::ignorable_test(test.name, move || Ok(test.run(show_output)?)));
    libtest_mimic::run(&arguments, trials.collect()).exit_code()
}
