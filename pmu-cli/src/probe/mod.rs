//! Where in an ELF file a uprobe goes: a function's entry, its exits, or a USDT probe's sites.
//!
//! A probe in the wrong place corrupts the program, so whatever is in doubt is refused.

mod binary;
mod callers;
mod decode;
mod entry;
mod exits;
mod indirect;
mod load;
mod locate;
mod names;
mod program;
mod symbols;
#[cfg(test)]
mod tests;
mod usdt;

use std::{
    io,
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result};

use self::{binary::Binary, program::Program};
use crate::{
    bad_input,
    elf::{Elf, Found},
};

#[derive(Clone, Debug)]
pub struct Entries {
    pub path: PathBuf,
    /// In the file. There are several for overloads, copies made by the compiler, and IFUNCs.
    pub offsets: Vec<u64>,
}

#[derive(Clone, Debug)]
pub struct UsdtSites {
    pub path: PathBuf,
    pub sites: Vec<UsdtSite>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct UsdtSite {
    pub offset: u64,
    /// The file offset of the counter that tells the program that the probe is on.
    pub semaphore: Option<u64>,
}

/// Both ends of a function's calls. A return probe would replace the return address, which kills
/// programs that walk their own stack, so the instructions by which a call leaves are probed instead.
#[derive(Clone, Debug)]
pub struct FunctionSites {
    pub path: PathBuf,
    /// Calls belong to goroutines, whose stacks move. The entry is after the stack check.
    pub go: bool,
    /// One for each offset, in order.
    pub sites: Vec<Site>,
    /// The file offsets of return addresses at which a [`Exit::Return`] site waits, in order.
    pub watched_returns: Vec<u64>,
    /// Where the [`Exit::Away`] sites go, in words.
    pub tail_calls: Vec<String>,
}

/// A site that has both parts enters first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Site {
    pub offset: u64,
    /// The stack pointer here is as the call left it.
    pub enters: bool,
    pub exit: Option<Exit>,
}

/// Each applies only when the stack pointer is at or above the entry's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// The call ends.
    Return,
    /// A jump back to the entry, which is then no new call.
    Restart,
    /// A tail call into code that is not probed. The call ends at its return address if that is
    /// watched. Otherwise it ends here, without the callee's time, which the report must say.
    Away,
}

/// The places that `uprobe:PATH:SYMBOL` counts.
pub fn entries(path: &Path, symbol: &str) -> Result<Entries> {
    with_binary(path, |binary| {
        let program = Program::new(binary)?;
        let offsets = (names::find(&program, symbol)?.into_iter())
            .map(|start| binary.offset(entry::for_counting(&program, start)?))
            .collect::<Result<_>>();
        Ok(Entries {
            path: binary.path.to_owned(),
            offsets: offsets.with_context(|| cannot_probe(binary, symbol))?,
        })
    })
}

/// An empty `provider` stands for any.
pub fn usdt(path: &Path, provider: &str, name: &str) -> Result<UsdtSites> {
    with_binary(path, |binary| {
        Ok(UsdtSites {
            path: binary.path.to_owned(),
            sites: usdt::sites(binary, provider, name)?,
        })
    })
}

pub fn function(path: &Path, symbol: &str) -> Result<FunctionSites> {
    with_binary(path, |binary| {
        let program = Program::new(binary)?;
        let starts = names::find(&program, symbol)?;
        exits::sites(&program, &starts).with_context(|| cannot_probe(binary, symbol))
    })
}

fn with_binary<T>(path: &Path, read: impl FnOnce(&Binary) -> Result<T>) -> Result<T> {
    let path = locate::locate(path)?;
    let unreadable = |error| bad_input!("cannot read {}: {error}", path.display());
    let not_found = || {
        path.metadata()
            .err()
            .unwrap_or(io::Error::other("it is not a file"))
    };
    let file = Found::at(&path)
        .ok_or_else(not_found)
        .and_then(|found| found.open());
    let file = file.map_err(unreadable)?;
    let Some(elf) = Elf::parse(file.clone()) else {
        let mut start = [0; 2];
        let why = match file.read_exact_at(&mut start, 0) {
            Ok(()) if start == *b"#!" => "is a script; give the path of the program that it runs",
            _ => binary::NOT_ELF,
        };
        return Err(bad_input!("{} {why}", path.display()));
    };
    let data = load::without_dwarf(&elf).map_err(unreadable)?;
    read(&Binary::parse(&path, Arc::new(elf), &data)?)
}

fn cannot_probe(binary: &Binary, symbol: &str) -> String {
    format!(
        "cannot probe `{symbol}` in {} safely",
        binary.path.display()
    )
}
