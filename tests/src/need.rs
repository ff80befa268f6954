//! What a test needs of the machine.

use std::{env, fs, path::PathBuf};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Need {
    Root,
    /// Root, and a PMU: the arm64 guests have one.
    Counters,
    /// A machine of its own, since it measures or changes the whole of it.
    Guest,
    X86_64,
    /// A program on `PATH`. Guests have busybox and perf.
    Program(&'static str),
}

impl Need {
    /// Why this machine will not do.
    pub(crate) fn unmet(self) -> Option<String> {
        match self {
            Self::Root | Self::Counters if !rustix::process::geteuid().is_root() => {
                Some("needs root".into())
            }
            Self::Counters if !has_counters() => Some("needs hardware counters".into()),
            Self::Guest if !in_guest() => Some("needs a guest: cargo xtask vm".into()),
            Self::X86_64 if !cfg!(target_arch = "x86_64") => Some("needs x86-64".into()),
            Self::Program(name) if on_path(name).is_none() => Some(format!("needs {name}")),
            _ => None,
        }
    }
}

/// Whether this is a throwaway machine that `cargo xtask vm` booted.
pub fn in_guest() -> bool {
    env::var_os("PMUTRACE_GUEST").is_some()
}

/// Instructions for a loop that gets hundreds of samples, and beside which the start of a process is
/// small. Emulation runs one in each nanosecond.
pub fn long_loop() -> u64 {
    if in_guest() {
        800_000_000
    } else {
        20_000_000_000
    }
}

pub fn on_path(program: &str) -> Option<PathBuf> {
    let folders = env::var_os("PATH")?;
    let mut candidates = env::split_paths(&folders).map(|folder| folder.join(program));
    candidates.find(|path| path.is_file())
}

/// Asks sysfs, so that a fault in pmutrace cannot skip its own test.
pub fn has_counters() -> bool {
    let mut pmus = fs::read_dir("/sys/bus/event_source/devices")
        .into_iter()
        .flatten()
        .flatten();
    pmus.any(|pmu| {
        let has = |event: &&str| pmu.path().join("events").join(event).exists();
        ["instructions", "inst_retired"].iter().any(has)
    })
}
