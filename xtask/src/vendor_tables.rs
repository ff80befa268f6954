//! Regenerates the built-in vendor event tables from a Linux source archive.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use crate::shell::{Shell, cargo, command};

#[derive(clap::Args)]
pub struct Args {
    /// An archive of Linux's source, such as Debian's linux-source package installs
    #[arg(default_value = "/usr/src/linux-source-6.12.tar.xz")]
    archive: PathBuf,
}

pub fn run(Args { archive }: &Args) -> Result<()> {
    ensure!(
        archive.is_file(),
        "{} is missing: apt-get install linux-source-6.12",
        archive.display()
    );
    let folder = tempfile::tempdir()?;
    command("tar", "--extract --strip-components=4 --wildcards --file")
        .arg(archive)
        .arg("--directory")
        .arg(folder.path())
        .arg("*/tools/perf/pmu-events/arch")
        .check()?;
    cargo("run --quiet --package pmutrace --example vendor_tables")
        .arg(folder.path().join("arch"))
        .check()
}
