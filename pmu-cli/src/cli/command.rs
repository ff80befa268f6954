//! The command after `--`: its start, its end and its exit status.

use std::{
    ffi::{OsStr, OsString},
    io,
    os::{fd::OwnedFd, unix::process::ExitStatusExt},
    process::{Child, Command, ExitCode},
    time::Duration,
};

use anyhow::Result;
use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    io::Errno,
    process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal},
};

use crate::{error::Failure, output::text::safe, say, session::Session};

/// Ctrl-C reaches the command too, and many take a second one as an order to drop everything.
const OWN_SIGNAL: Duration = Duration::from_millis(200);
const GRACE: Duration = Duration::from_secs(3);

/// Why measuring stops.
#[derive(Clone, Copy)]
pub enum Ending {
    TargetEnded,
    /// The time is up, or nobody reads any more.
    Enough,
    Signal(Signal),
}

pub struct Launched {
    child: Child,
    /// Readable once it has exited.
    pub exit: OwnedFd,
    has_ended: bool,
}

impl Launched {
    /// With `keeps_stdout`, what the command prints goes to standard error.
    pub fn start(
        session: &Session,
        words: &[OsString],
        keeps_stdout: bool,
    ) -> Result<Option<Self>> {
        let Some((program, arguments)) = words.split_first() else {
            return Ok(None);
        };
        let mut command = Command::new(program);
        command.args(arguments);
        if keeps_stdout {
            command.stdout(io::stderr());
        }
        let child = session
            .launch(&mut command)
            .map_err(|error| launch_failure(program, error))?;
        let exit = pidfd_open(Pid::from_child(&child), PidfdFlags::empty())?;
        Ok(Some(Self {
            child,
            exit,
            has_ended: false,
        }))
    }

    /// Asks a command that is still running to end, and gives pmutrace's exit status.
    pub fn end(&mut self, ending: Ending) -> ExitCode {
        self.has_ended = true;
        let (signal, patience) = match ending {
            Ending::Signal(signal @ Signal::INT) => (signal, OWN_SIGNAL),
            Ending::Signal(signal) => (signal, Duration::ZERO),
            Ending::TargetEnded | Ending::Enough => (Signal::TERM, Duration::ZERO),
        };
        let by_signal = |number: i32| ExitCode::from(128 + number as u8);
        if !self.exits_within(patience) {
            let _ = pidfd_send_signal(&self.exit, signal);
            let has_exited = self.exits_within(GRACE);
            if !has_exited {
                say!(
                    "The command, pid {}, was asked to end and is still running.",
                    self.child.id()
                );
            }
            match ending {
                Ending::Signal(_) if has_exited => {}
                Ending::Signal(_) => return by_signal(signal.as_raw()),
                // It was pmutrace that ended it, as asked.
                Ending::TargetEnded | Ending::Enough => return ExitCode::SUCCESS,
            }
        }
        let status = self.child.wait().unwrap_or_default();
        status.signal().map_or_else(
            || ExitCode::from(status.code().unwrap_or_default() as u8),
            by_signal,
        )
    }

    fn exits_within(&self, time: Duration) -> bool {
        poll(
            &mut [PollFd::new(&self.exit, PollFlags::IN)],
            Timespec::try_from(time).ok().as_ref(),
        ) == Ok(1)
    }
}

/// An error leaves no command behind.
impl Drop for Launched {
    fn drop(&mut self) {
        if !self.has_ended {
            self.end(Ending::Enough);
        }
    }
}

/// Gives a shell's exit status where the command is at fault.
fn launch_failure(program: &OsStr, error: io::Error) -> anyhow::Error {
    let program = safe(&program.to_string_lossy()).into_owned();
    let (status, cause) = match Errno::from_io_error(&error) {
        Some(Errno::NOENT) => (
            127,
            "command not found; check its spelling and PATH".to_owned(),
        ),
        Some(Errno::MFILE) => {
            return anyhow::Error::new(error).context(format!("cannot start {program}"));
        }
        _ => (126, format!("cannot run it: {error}")),
    };
    let message = format!("{program}: {cause}");
    Failure { status, message }.into()
}
