//! `pmutrace doctor`: what works on this host, and the fix for what does not.

use std::{fmt::Write, process::ExitCode};

use anyhow::Result;
use serde_json::json;

use super::print::{print, print_json};
use crate::{
    host::{
        Catalog,
        checkup::{self, Check, Status},
    },
    session::{self, Feature},
};

#[derive(clap::Args)]
pub struct DoctorFlags {
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(flags: &DoctorFlags) -> Result<ExitCode> {
    let mut checks = checkup::checks(&Catalog::of_this_host(None));
    checks.extend(session::features().into_iter().map(check));
    let can_measure = checks.iter().all(|check| check.status != Status::Failed);
    match flags.json {
        true => print_json(&json!({ "version": 1, "can_measure": can_measure, "checks": checks }))?,
        false => print(&table(&checks, can_measure)?)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn check(feature: Feature) -> Check {
    match feature.problem {
        None => Check::ok(feature.name, "works"),
        Some(problem) if feature.is_required => {
            Check::failed(feature.name, "does not work", problem)
        }
        Some(problem) => Check::limited(feature.name, "does not work", problem),
    }
}

fn table(checks: &[Check], can_measure: bool) -> Result<String> {
    let width = checks
        .iter()
        .map(|check| check.name.len())
        .max()
        .unwrap_or(0);
    let mut text = String::new();
    for Check {
        name,
        status,
        found,
        fix,
    } in checks
    {
        let status = match status {
            Status::Ok => "ok",
            Status::Limited => "limited",
            Status::Failed => "FAILED",
        };
        writeln!(text, "{status:7}  {name:width$}  {found}")?;
        for line in fix.iter().flat_map(|fix| fix.lines()) {
            writeln!(text, "{:7}  {:width$}  -> {line}", "", "")?;
        }
    }
    text += match can_measure {
        true => "\npmutrace can measure here.\n",
        false => "\npmutrace cannot measure here until what FAILED is fixed.\n",
    };
    Ok(text)
}
