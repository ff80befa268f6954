//! Builds pmutrace and the test programs, for this machine or the other architecture.

use std::{path::PathBuf, process::Command};

use anyhow::Result;

use crate::{
    arch::Arch,
    shell::{Shell, cargo, command, target_dir},
    tools,
};

/// Returns the folder that holds `pmutrace`, `e2e` and `workload`.
pub fn programs(arch: Arch, profile: &str) -> Result<PathBuf> {
    build(arch, profile, "--bins")
}

pub fn workload(arch: Arch) -> Result<PathBuf> {
    Ok(build(arch, "release", "--bin workload")?.join("workload"))
}

fn build(arch: Arch, profile: &str, programs: &str) -> Result<PathBuf> {
    // Always both packages, so that their dependencies keep one set of features.
    let words = format!("build --profile {profile} -p pmutrace -p pmutrace-tests {programs}");
    let folder = if profile == "dev" { "debug" } else { profile };
    if arch.is_host() {
        cargo(&words).check()?;
        return Ok(target_dir().join(folder));
    }
    // Guests check answers, not speed, and this halves the build.
    let quick = [
        ("CARGO_PROFILE_RELEASE_OPT_LEVEL", "1"),
        ("CARGO_PROFILE_RELEASE_LTO", "false"),
    ];
    cargo_for(arch, &words)?.envs(quick).check()?;
    Ok(target_dir().join(arch.rust()).join(folder))
}

/// Cargo with `--target`, and with all that this needs installed.
pub fn cargo_for(arch: Arch, words: &str) -> Result<Command> {
    let target = arch.rust();
    let mut cargo = cargo(&format!("{words} --target {target}"));
    if arch.is_host() {
        return Ok(cargo);
    }
    let gcc = format!("gcc-{}-linux-gnu", arch.gnu().replace('_', "-"));
    tools::debian_packages(&[&gcc, &format!("libc6-dev-{}-cross", arch.debian())])?;
    let linker = format!(
        "CARGO_TARGET_{}_LINKER",
        target.to_uppercase().replace('-', "_")
    );
    cargo.env(linker, format!("{}-linux-gnu-gcc", arch.gnu()));
    if !command("rustup", &format!("target add {target}")).works() {
        tools::rust_src()?;
        cargo.arg("-Zbuild-std").env("RUSTC_BOOTSTRAP", "1");
    }
    Ok(cargo)
}
