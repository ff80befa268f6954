//! Starts the measured command as its caller would have.

use std::{os::unix::process::CommandExt, process::Command};

use rustix::process::{Resource, Rlimit, setrlimit};

/// pmutrace raises its own limit on descriptors; the command gets `limit`.
pub fn with_descriptor_limit(command: &mut Command, limit: Rlimit) -> &mut Command {
    // SAFETY: the closure makes one system call, and neither allocates nor locks.
    unsafe { command.pre_exec(move || Ok(setrlimit(Resource::Nofile, limit)?)) }
}
