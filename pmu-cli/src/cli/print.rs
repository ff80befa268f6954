//! How `list`, `explain` and `doctor` print.

use std::io::{self, Write};

use anyhow::{Context, Result};

/// Names and descriptions come from other people's files, so they may not steer the terminal.
pub fn print(text: &str) -> Result<()> {
    let text = text.replace(|c: char| c.is_control() && c != '\n', "?");
    match io::stdout().lock().write_all(text.as_bytes()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}

pub fn print_json(value: &impl serde::Serialize) -> Result<()> {
    print(&(serde_json::to_string_pretty(value)? + "\n"))
}
