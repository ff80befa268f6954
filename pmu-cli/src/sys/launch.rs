//! Starts the measured command as its caller would have.

use std::{mem::MaybeUninit, os::unix::process::CommandExt, process::Command, ptr};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// What pmutrace changes in itself, as its caller left it.
#[derive(Clone, Copy)]
pub struct Inherited {
    pub descriptor_limit: Rlimit,
    /// Those that pmutrace handles, and that were ignored.
    ignored_signals: [Option<i32>; 2],
}

impl Inherited {
    pub fn now() -> Self {
        Self {
            descriptor_limit: getrlimit(Resource::Nofile),
            ignored_signals: [libc::SIGINT, libc::SIGTERM]
                .map(|signal| Some(signal).filter(|&it| is_ignored(it))),
        }
    }

    pub fn pass_to(self, command: &mut Command) -> &mut Command {
        // SAFETY: the closure only makes system calls, and neither allocates nor locks.
        unsafe {
            command.pre_exec(move || {
                for signal in self.ignored_signals.into_iter().flatten() {
                    libc::signal(signal, libc::SIG_IGN);
                }
                Ok(setrlimit(Resource::Nofile, self.descriptor_limit)?)
            })
        }
    }
}

pub fn is_ignored(signal: i32) -> bool {
    let mut action = MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: it only fills `action` in, and zeros are a valid one.
    unsafe {
        libc::sigaction(signal, ptr::null(), action.as_mut_ptr());
        action.assume_init().sa_sigaction == libc::SIG_IGN
    }
}
