//! Installs what the tasks need. Each function does nothing when its tool is already there.

use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::shell::{Shell, cargo, command};

/// It uses rustc's own LLVM, so it has to suit `rust-version`.
const BPF_LINKER: &str = "0.10.3";

/// The standard library's source, for `-Zbuild-std`.
pub fn rust_src() -> Result<()> {
    let rustlib = PathBuf::from(command("rustc", "--print sysroot").read()?).join("lib/rustlib");
    if rustlib.join("src/rust/library").exists()
        || command("rustup", "component add rust-src").works()
    {
        return Ok(());
    }
    let about = command("rustc", "--version").read()?;
    let version = about.split(' ').nth(1).context("rustc gave no version")?;
    let scratch = tempfile::tempdir()?;
    let prefix = scratch.path().join("rust-src");
    let create = format!("create -y -q -c conda-forge --no-deps rust-src={version} -p");
    (command("micromamba", &create).arg(&prefix).check())
        .context("neither rustup nor micromamba could install rust-src")?;
    command("cp", "-r")
        .arg(prefix.join("lib/rustlib/src"))
        .arg(rustlib)
        .check()
}

pub fn bpf_linker() -> Result<()> {
    let installed = command("bpf-linker", "--version").read();
    if installed.is_ok_and(|version| version.contains(BPF_LINKER)) {
        return Ok(());
    }
    // Its own code does little of the work, so an unoptimized build links as fast.
    cargo(&format!("install --locked --debug bpf-linker@{BPF_LINKER}")).check()
}
