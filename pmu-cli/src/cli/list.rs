//! `pmutrace list`: the events and metrics of a machine, by kind.

use std::{fmt::Write, process::ExitCode};

use anyhow::Result;
use clap::ValueEnum;

use super::{
    machine_flags::MachineFlags,
    print::{print, print_json},
};
use crate::{
    event::{
        Kind,
        listing::{self, Entry},
    },
    host::counters,
    say,
};

/// A longer name pushes its own description to the right, and no other.
const MAX_NAME_COLUMN: usize = 48;

#[derive(clap::Args)]
pub struct ListFlags {
    /// Text to look for in names and descriptions, a glob, or a kind
    pattern: Option<String>,
    /// Only this kind; repeat it, or give a comma list
    #[arg(
        long = "kind",
        value_name = "KIND",
        value_enum,
        ignore_case = true,
        value_delimiter = ','
    )]
    kinds: Vec<Kind>,
    /// Print an array of objects with name, kind, description and available
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    machine: MachineFlags,
}

pub fn run(flags: &ListFlags) -> Result<ExitCode> {
    let catalog = flags.machine.catalog()?;
    let pattern = flags.pattern.as_deref().unwrap_or_default();
    let mut entries = Vec::new();
    for &kind in Kind::value_variants()
        .iter()
        .filter(|kind| flags.kinds.is_empty() || flags.kinds.contains(kind))
    {
        let whole_kind = kind.name().eq_ignore_ascii_case(pattern);
        match listing::entries(kind, if whole_kind { "" } else { pattern }, &catalog) {
            Ok(mut found) => entries.append(&mut found),
            Err(error) if kind == Kind::Tracepoint && catalog.is_this_host() => {
                say!("Tracepoints are left out: {error:#}")
            }
            Err(_) if kind == Kind::Tracepoint => {}
            Err(error) => return Err(error),
        }
    }
    if flags.json {
        print_json(&entries)?;
    } else if entries.is_empty() {
        say!("No event or metric matches `{pattern}`.");
    } else {
        print(&table(&entries, catalog.is_this_host())?)?;
    }
    Ok(ExitCode::SUCCESS)
}

fn table(entries: &[Entry], is_this_host: bool) -> Result<String> {
    let mut text = String::new();
    for same_kind in entries.chunk_by(|a, b| a.kind == b.kind) {
        writeln!(
            text,
            "{}: {}",
            same_kind[0].kind.name(),
            same_kind[0].kind.meaning()
        )?;
        let width = same_kind
            .iter()
            .map(|entry| entry.name.len())
            .max()
            .unwrap_or(0)
            .min(MAX_NAME_COLUMN);
        for Entry {
            name,
            description,
            available,
            aliases,
            ..
        } in same_kind
        {
            let mark = if *available { '+' } else { '-' };
            write!(text, "  {mark} {name:width$}  {description}")?;
            if !aliases.is_empty() {
                write!(text, " (also {})", aliases.join(", "))?;
            }
            text.push('\n');
        }
        text.push('\n');
    }
    text += match is_this_host {
        true => "+ opens here, - does not. `pmutrace explain NAME` says more.\n",
        false => "+ that machine has a PMU for it, - has none. Nothing was opened.\n",
    };
    if is_this_host && !rustix::process::geteuid().is_root() {
        text += "Run it as root to see all that opens when measuring.\n";
    }
    let misses_hardware = entries
        .iter()
        .any(|entry| entry.kind == Kind::Hardware && !entry.available);
    if is_this_host
        && misses_hardware
        && let Some(reason) = counters::why_no_counters()
    {
        writeln!(text, "This machine has no hardware counters. {reason}.")?;
    }
    Ok(text)
}
