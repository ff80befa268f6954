//! The `--span` syntax.

use std::path::PathBuf;

use anyhow::Result;

use super::{Machine, Probe, Source, glob, resolve, suggest, syscall};
use crate::bad_input;

#[derive(Clone, Debug, PartialEq)]
pub struct SpanSpec {
    /// For its row: as typed, or `syscall:NAME` for each match of a glob.
    pub name: String,
    pub kind: SpanKind,
}

#[derive(Clone, Debug, PartialEq)]
pub enum SpanKind {
    Function {
        path: PathBuf,
        symbol: String,
    },
    Syscall {
        name: &'static str,
        number: u32,
    },
    /// Each end is a `Tracepoint`, a `Syscall` or a USDT `Probe`.
    Pair {
        start: Source,
        end: Source,
    },
}

pub fn parse(text: &str, machine: &dyn Machine) -> Result<Vec<SpanSpec>> {
    let text = text.trim();
    let (prefix, rest) = text.split_once(':').unwrap_or_default();
    let kind = if prefix.eq_ignore_ascii_case("syscall") && !rest.contains("..") {
        return syscalls(text, rest);
    } else if let Some((start, end)) = split_pair(text) {
        SpanKind::Pair {
            start: marker(start, machine)?,
            end: marker(end, machine)?,
        }
    } else if prefix.eq_ignore_ascii_case("uprobe")
        && let Source::Probe(Probe::Uprobe { path, symbol }) = only_source(text, machine)?
    {
        SpanKind::Function { path, symbol }
    } else {
        return Err(bad_input!(
            "`{text}` is not a span: write uprobe:PATH:SYMBOL, syscall:NAME or START..END"
        ));
    };
    Ok(vec![SpanSpec {
        name: text.to_owned(),
        kind,
    }])
}

fn syscalls(text: &str, pattern: &str) -> Result<Vec<SpanSpec>> {
    let span = |name: String, call: syscall::Syscall| SpanSpec {
        name,
        kind: SpanKind::Syscall {
            name: call.name,
            number: call.number,
        },
    };
    if let Some(call) = syscall::find(pattern) {
        return Ok(vec![span(text.to_owned(), call)]);
    }
    let spans: Vec<_> = syscall::all()
        .filter(|call| glob::matches(pattern, call.name))
        .map(|call| span(format!("syscall:{}", call.name), call))
        .collect();
    if spans.is_empty() {
        let names = syscall::all().map(|call| call.name);
        let advice = suggest::advice(pattern, names, "`man 2 syscalls` lists them");
        return Err(bad_input!(
            "this machine has no system call `{pattern}`{advice}"
        ));
    }
    Ok(spans)
}

/// Splits at the `..` that is followed by `WORD:`, and so is not part of a path.
fn split_pair(text: &str) -> Option<(&str, &str)> {
    text.match_indices("..").find_map(|(at, _)| {
        let end = text[at + 2..].trim_start();
        let after_word =
            end.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "_-".contains(c));
        (after_word.starts_with(':') && after_word.len() < end.len()).then_some((&text[..at], end))
    })
}

fn marker(text: &str, machine: &dyn Machine) -> Result<Source> {
    match only_source(text, machine)? {
        source @ (Source::Tracepoint { .. }
        | Source::Syscall { .. }
        | Source::Probe(Probe::Usdt { .. })) => Ok(source),
        _ => Err(bad_input!(
            "`{text}` cannot start or end a span: that takes a static tracepoint or a USDT probe"
        )),
    }
}

fn only_source(text: &str, machine: &dyn Machine) -> Result<Source> {
    match <[_; 1]>::try_from(resolve::list(text, machine)?) {
        Ok([only]) => Ok(only.event.source),
        Err(all) => Err(bad_input!(
            "`{text}` names {} events, where a span takes one",
            all.len()
        )),
    }
}
