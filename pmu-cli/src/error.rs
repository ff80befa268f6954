//! How a failure reaches the user: a message on standard error, and an exit status.

use std::{fmt, process::ExitCode};

use rustix::io::Errno;

/// An error with an exit status other than 1, which means that the host cannot do what was asked.
#[derive(Debug)]
pub struct Failure {
    pub status: u8,
    pub message: String,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Failure {}

/// An error for a bad flag, event name or input file.
#[macro_export]
macro_rules! bad_input {
    ($($message:tt)*) => {
        anyhow::Error::new($crate::error::Failure { status: 2, message: format!($($message)*) })
    };
}

/// Like `eprintln!`, but a closed standard error is no reason to panic and lose the report.
#[macro_export]
macro_rules! say {
    ($($message:tt)*) => {{
        use std::io::Write as _;
        // In one write, so that whoever waits for the line never reads half of it.
        let line = format!($($message)*) + "\n";
        match cfg!(test) {
            // The test runner captures only this.
            true => eprint!("{line}"),
            false => drop(std::io::stderr().write_all(line.as_bytes())),
        }
    }};
}

pub fn exit_code(error: &anyhow::Error) -> ExitCode {
    let failure = error.downcast_ref::<Failure>();
    ExitCode::from(failure.map_or(1, |failure| failure.status))
}

/// The fix for a failure that any system call can meet, to follow its message.
pub fn fix(error: &anyhow::Error) -> &'static str {
    let errno = |cause: &(dyn std::error::Error + 'static)| {
        let of_std = cause.downcast_ref().and_then(Errno::from_io_error);
        of_std.or(cause.downcast_ref().copied())
    };
    match error.chain().find_map(errno) {
        Some(Errno::MFILE) => "; raise `ulimit -n`",
        _ => "",
    }
}
