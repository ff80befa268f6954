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
    // The two installs share their dependencies. Cargo never looks for changes in a git checkout,
    // so it would also take the first one's pmutrace, or an earlier commit's, for its own.
    let folder = target_dir().join("install");
    cargo("clean --release -p pmu-common -p pmutrace --target-dir")
        .arg(&folder)
        .check()?;
    install.arg("--target-dir").arg(folder);
    // A packaged crate lacks the workspace's profile. With one for both, they build the same, soon.
    install.envs([
        ("CARGO_PROFILE_RELEASE_OPT_LEVEL", "1"),
        ("CARGO_PROFILE_RELEASE_LTO", "false"),
        ("CARGO_PROFILE_RELEASE_STRIP", "debuginfo"),
    ]);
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
