//! Checks that `cargo install` gives a pmutrace that works outside the checkout.

use std::{env, process::Command};

use anyhow::Result;

use crate::{
    arch::Arch,
    build,
    dist::MAIN_JOB,
    shell::{Shell, cargo, command, root, target_dir},
    tools,
};

pub fn check() -> Result<()> {
    let url = format!("file://{}", root().display());
    install_and_run(cargo("install --locked pmutrace --git").arg(url))?;

    // As a registry would serve them: only the files in the two archives.
    cargo("package --locked --no-verify --allow-dirty -p pmu-common -p pmutrace").check()?;
    let unpacked = tempfile::tempdir()?;
    let [common, pmutrace] =
        ["pmu-common", "pmutrace"].map(|name| format!("{name}-{}", env!("CARGO_PKG_VERSION")));
    for name in [&common, &pmutrace] {
        let archive = target_dir().join(format!("package/{name}.crate"));
        command("tar", "--touch -xf")
            .arg(archive)
            .current_dir(&unpacked)
            .check()?;
    }
    let patch = format!(
        "patch.crates-io.pmu-common.path={:?}",
        unpacked.path().join(common)
    );
    install_and_run(
        cargo("install --config")
            .arg(patch)
            .arg("--path")
            .arg(unpacked.path().join(pmutrace)),
    )
}

fn install_and_run(install: &mut Command) -> Result<()> {
    let prefix = tempfile::tempdir()?;
    // Sharing the folder saves compiling the dependencies again.
    install.arg("--target-dir").arg(target_dir());
    install
        .arg("--root")
        .arg(prefix.path())
        .current_dir(&prefix)
        .check()?;
    let bin = prefix.path().join("bin");
    std::fs::copy(build::workload(Arch::host())?, bin.join("workload"))?;
    let path = format!("PATH={}:/usr/bin:/bin", bin.display());
    tools::as_root("")
        .args([&path, "sh", "-c", MAIN_JOB])
        .current_dir(&prefix)
        .check()
}
