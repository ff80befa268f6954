//! Where a report goes. A file is replaced only by a whole report, and is its owner's alone.

use std::{
    env, fmt,
    fs::{self, File},
    io::{self, BufWriter, ErrorKind, IsTerminal, Write},
    os::{fd::AsFd, unix::fs::fchown},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

use crate::bad_input;

const BUFFER_BYTES: usize = 64 << 10;

pub struct Destination {
    /// As the user typed it; `None` for standard output.
    name: Option<PathBuf>,
    state: State,
}

enum State {
    /// Standard output, a pipe or a device.
    Stream(File),
    /// A regular file that is still as it was before the run.
    Untouched(PathBuf),
    /// A regular file with at least one report, and its length after the last whole one.
    Begun(File, u64),
}

impl Destination {
    pub fn stdout() -> Result<Self> {
        let stdout = io::stdout().as_fd().try_clone_to_owned();
        Ok(Self {
            name: None,
            state: State::Stream(stdout.context("cannot use standard output")?.into()),
        })
    }

    /// Checks that `path` can be written, and changes nothing there.
    pub fn file(path: &Path) -> Result<Self> {
        let state = check(path).map_err(|error| {
            let fix = "give --output a file in a folder that exists and that you may write to";
            bad_input!("cannot write {}: {error}; {fix}", path.display())
        })?;
        Ok(Self {
            name: Some(path.to_owned()),
            state,
        })
    }

    pub fn is_stdout(&self) -> bool {
        self.name.is_none()
    }

    pub fn is_regular_file(&self) -> bool {
        !matches!(self.state, State::Stream(_))
    }

    pub fn terminal(&self) -> Option<&File> {
        match &self.state {
            State::Stream(file) if file.is_terminal() => Some(file),
            _ => None,
        }
    }

    /// Adds one report. A regular file gets all of it or none.
    pub fn append(
        &mut self,
        report: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>,
    ) -> io::Result<()> {
        let write = |file: &File| {
            let mut out = BufWriter::with_capacity(BUFFER_BYTES, file);
            report(&mut out)?;
            out.flush()
        };
        match &mut self.state {
            State::Stream(file) => write(file)?,
            State::Untouched(path) => {
                let draft = draft_beside(path)?;
                write(draft.as_file())?;
                draft.as_file().sync_data()?;
                let length = draft.as_file().metadata()?.len();
                self.state = State::Begun(draft.persist(path)?, length);
            }
            State::Begun(file, length) => {
                write(file).inspect_err(|_| drop(file.set_len(*length)))?;
                *length = file.metadata()?.len();
            }
        }
        Ok(())
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.name {
            Some(path) => path.display().fmt(f),
            None => f.write_str("standard output"),
        }
    }
}

/// Writes a file whole or not at all, readable only by its owner.
pub fn write_file(
    path: &Path,
    content: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>,
) -> Result<()> {
    (Destination::file(path)?.append(content))
        .with_context(|| format!("cannot write {}", path.display()))
}

fn check(path: &Path) -> io::Result<State> {
    // Opening it lets the kernel judge permissions, and links planted in shared folders.
    let path = match File::options().append(true).open(path) {
        Ok(file) if !file.metadata()?.is_file() || names_a_descriptor(path) => {
            return Ok(State::Stream(file));
        }
        Ok(_) => fs::canonicalize(path)?,
        Err(error) if error.kind() == ErrorKind::NotFound => std::path::absolute(path)?,
        Err(error) => return Err(error),
    };
    draft_beside(&path)?;
    Ok(State::Untouched(path))
}

fn names_a_descriptor(path: &Path) -> bool {
    (path.starts_with("/dev") || path.starts_with("/proc"))
        && !path.starts_with("/dev/shm")
        && path.is_symlink()
}

fn draft_beside(path: &Path) -> io::Result<NamedTempFile> {
    let draft = (tempfile::Builder::new().prefix(".pmutrace-"))
        .tempfile_in(path.parent().unwrap_or(path))
        // The draft's made-up name would only confuse the message.
        .map_err(|error| io::Error::from(error.kind()))?;
    let id = |name| env::var(name).ok()?.parse().ok();
    if let Some(caller) = id("SUDO_UID").filter(|_| rustix::process::geteuid().is_root()) {
        // Some file systems have no owners; the report matters more than who owns it.
        let _ = fchown(&draft, Some(caller), id("SUDO_GID"));
    }
    Ok(draft)
}
