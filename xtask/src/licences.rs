//! The licences of the crates that are compiled into pmutrace.

use std::{collections::BTreeSet, fmt::Write, fs, path::Path};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use spdx::{Expression, ParseMode};

use crate::{
    arch::Arch,
    shell::{Shell, cargo},
};

/// Permissive ones: they ask only that their notice goes with the program.
const ALLOWED: &[&str] = &[
    "Apache-2.0",
    "BSD-2-Clause",
    "BSD-3-Clause",
    "ISC",
    "MIT",
    "Unicode-3.0",
    "Zlib",
];

pub fn check() -> Result<()> {
    for package in dependencies()? {
        let (name, licence) = (
            &package["name"],
            package["license"].as_str().unwrap_or("none"),
        );
        ensure!(
            is_allowed(licence),
            "{name} has a licence that is not allowed: {licence}"
        );
    }
    Ok(())
}

fn is_allowed(licence: &str) -> bool {
    Expression::parse_mode(licence, ParseMode::LAX).is_ok_and(|expression| {
        expression.evaluate(|term| {
            term.license
                .id()
                .is_some_and(|id| ALLOWED.contains(&id.name))
        })
    })
}

/// The licence files of every dependency, as one text.
pub fn notices() -> Result<String> {
    let mut notices = String::from(
        "pmutrace is linked statically with the GNU C Library (LGPL-2.1-or-later). To link it with\n\
         another, build it from its source. It also contains the Rust standard library\n\
         (MIT OR Apache-2.0) and these crates.\n",
    );
    for package in dependencies()? {
        let [name, version, licence, manifest] = ["name", "version", "license", "manifest_path"]
            .map(|key| package[key].as_str().unwrap_or_default());
        writeln!(notices, "\n==== {name} {version} ({licence})")?;
        // A few crates come without their licence's text, which has these names.
        for author in package["authors"].as_array().into_iter().flatten() {
            writeln!(notices, "By {}", author.as_str().unwrap_or_default())?;
        }
        let folder = Path::new(manifest).parent().context("no manifest")?;
        let files: BTreeSet<_> = fs::read_dir(folder)?
            .flatten()
            .map(|file| file.path())
            .collect();
        for file in files.iter().filter(|file| file.is_file()) {
            let name = file.strip_prefix(folder)?.to_string_lossy().to_uppercase();
            if ["LICEN", "COPYING", "NOTICE"]
                .iter()
                .any(|start| name.starts_with(start))
            {
                writeln!(notices, "\n{}", String::from_utf8_lossy(&fs::read(file)?))?;
            }
        }
    }
    Ok(notices)
}

/// Cargo's metadata for each crate from a registry. `cargo tree` knows which features are in use.
fn dependencies() -> Result<Vec<Value>> {
    let mut found = Vec::new();
    let [x86, arm] = [Arch::X86_64, Arch::Arm64].map(Arch::rust);
    for manifest in ["pmu-cli/Cargo.toml", "pmu-ebpf/Cargo.toml"] {
        let words = format!(
            "tree --manifest-path {manifest} -e normal,no-proc-macro --prefix none --target {x86} --target {arm}"
        );
        let tree = cargo(&words).read()?;
        let words = format!(
            "metadata --manifest-path {manifest} --format-version 1 --filter-platform {x86} --filter-platform {arm}"
        );
        let metadata: Value = serde_json::from_str(&cargo(&words).read()?)?;
        for package in metadata["packages"].as_array().context("no packages")? {
            let [name, version] =
                ["name", "version"].map(|key| package[key].as_str().unwrap_or_default());
            let used = tree
                .lines()
                .any(|line| line.starts_with(&format!("{name} v{version}")));
            if used && !package["source"].is_null() && !found.contains(package) {
                found.push(package.clone());
            }
        }
    }
    Ok(found)
}

#[test]
fn a_choice_needs_one_allowed_licence_and_a_sum_needs_all() {
    let licences = [
        "MIT/Apache-2.0",
        "MIT OR GPL-2.0-only",
        "MIT AND GPL-2.0-only",
        "none",
    ];
    assert_eq!(licences.map(is_allowed), [true, true, false, false]);
}
