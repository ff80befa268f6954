//! The terms between an event's slashes: settings that any event takes, and a PMU's own fields.

use anyhow::Result;

use super::Resolved;
use crate::event::{
    Encoding, Format, Rate, Source, suggest,
    syntax::{self, Term},
};

/// They shape perf's own recording, and change nothing that is counted.
const IGNORED: &[&str] = &[
    "time",
    "call-graph",
    "stack-size",
    "max-stack",
    "inherit",
    "no-inherit",
    "overwrite",
    "no-overwrite",
    "percore",
    "metric-id",
    "branch_type",
    "aux-output",
    "aux-sample-size",
    "nr",
];

#[derive(Default)]
pub struct Settings<'a> {
    pub name: Option<&'a str>,
    pub rate: Option<Rate>,
}

impl<'a> Settings<'a> {
    /// Also returns the terms that are left.
    pub fn take(terms: &[Term<'a>]) -> Result<(Self, Vec<Term<'a>>)> {
        let mut settings = Self::default();
        let mut left = Vec::new();
        for term in terms {
            let within = |max: u64| match term.value.and_then(syntax::number) {
                Some(value) if (1..=max).contains(&value) => Ok(value),
                _ => Err(term
                    .place
                    .error(format_args!("{} takes a number from 1 to {max}", term.key))),
            };
            match term.key.to_ascii_lowercase().as_str() {
                "name" => {
                    settings.name = Some(
                        term.value
                            .ok_or_else(|| term.place.error("expected name=NAME"))?,
                    )
                }
                "period" => settings.rate = Some(Rate::Period(within(i64::MAX as u64)?)),
                "freq" => settings.rate = Some(Rate::Frequency(within(u32::MAX.into())? as u32)),
                key if IGNORED.contains(&key) => {}
                _ => left.push(*term),
            }
        }
        Ok((settings, left))
    }
}

pub fn field(formats: &[Format], key: &str) -> Option<Format> {
    let own = formats
        .iter()
        .find(|format| format.name.eq_ignore_ascii_case(key));
    own.cloned()
        .or_else(|| Format::whole_word(&key.to_ascii_lowercase()))
}

/// Sets whole words first, so that `event=0x3c,config=0x100` keeps both.
pub fn apply(terms: &[Term<'_>], formats: &[Format], encoding: &mut Encoding) -> Result<()> {
    let (words, fields): (Vec<&Term<'_>>, Vec<_>) = terms
        .iter()
        .partition(|term| term.key.starts_with("config"));
    words
        .into_iter()
        .chain(fields)
        .try_for_each(|term| set(term, formats, encoding))
}

/// A term without a value is a flag, and sets its field to 1.
fn set(term: &Term<'_>, formats: &[Format], encoding: &mut Encoding) -> Result<()> {
    let Term { key, value, place } = *term;
    let Some(format) = field(formats, key) else {
        let own = formats.iter().map(|format| format.name.as_str());
        let names: Vec<_> = own.chain(["config", "name", "period", "freq"]).collect();
        let advice = suggest::advice(key, &names, &format!("it takes {}", names.join(", ")));
        return Err(place.error(format_args!("{} has no term `{key}`{advice}", encoding.pmu)));
    };
    match value.map_or(Some(1), syntax::number) {
        Some(value) if value <= format.max() => format.set(encoding, value),
        _ => {
            let max = format.max();
            return Err(place.error(format_args!(
                "{key} takes a number from 0 to {max:#x}, in decimal or after 0x"
            )));
        }
    }
    Ok(())
}

/// Applies terms to an event whose PMU has no fields of its own.
pub fn without_pmu(mut resolved: Resolved, terms: &[Term<'_>]) -> Result<Resolved> {
    for term in terms {
        let Source::Counter(encodings) = &mut resolved.event.source else {
            return Err(term
                .place
                .error("this event takes only the terms name, period and freq"));
        };
        for encoding in encodings {
            set(term, &[], encoding)?;
        }
    }
    Ok(resolved)
}
