//! `cargo xtask dist`: a static binary and a Debian package for each architecture, in target/dist.

mod deb;

use std::{fs, path::Path};

use anyhow::Result;

use crate::{
    arch::Arch,
    build, licences,
    shell::{Shell, cargo, command, target_dir},
    tools, vm,
};

/// Fails unless the installed pmutrace names a known stack. `page-faults` works on any machine.
pub const MAIN_JOB: &str = "pmutrace -e page-faults --by-stack -f folded -- workload faults 5000 | grep 'workload::main;.*::toucher'";

#[derive(clap::Args)]
pub struct Args {
    #[arg(long, value_delimiter = ',', default_values = ["x86-64", "arm64"])]
    arch: Vec<Arch>,
}

pub fn run(args: &Args) -> Result<()> {
    licences::check()?;
    tools::debian_packages(&["dpkg", "gzip"])?;
    let dist = target_dir().join("dist");
    fs::create_dir_all(&dist)?;
    let share = tempfile::tempdir()?;
    cargo("run --locked --features manuals --example manuals")
        .arg(share.path())
        .check()?;
    command("gzip", "-9nr")
        .arg(share.path().join("man"))
        .check()?;
    let notices = dist.join("THIRD-PARTY-NOTICES");
    fs::write(&notices, licences::notices()?)?;

    for &arch in &args.arch {
        let binary = dist.join(format!(
            "pmutrace-{}-{}-linux",
            env!("CARGO_PKG_VERSION"),
            arch.gnu()
        ));
        build_static(arch, &binary)?;
        let package = deb::build(arch, &binary, share.path(), &notices, &dist)?;
        try_in_guest(arch, &package)?;
        eprintln!("Made {} and {}", binary.display(), package.display());
    }
    Ok(())
}

fn build_static(arch: Arch, binary: &Path) -> Result<()> {
    // A folder of its own, or these flags and those of the tests would rebuild each other's work.
    let folder = target_dir().join("static");
    build::cargo_for(arch, "build --locked --release")?
        .arg("--target-dir")
        .arg(&folder)
        .env("RUSTFLAGS", "-Ctarget-feature=+crt-static")
        .env("LZMA_API_STATIC", "1")
        .check()?;
    fs::copy(folder.join(arch.rust()).join("release/pmutrace"), binary)?;
    let dynamic = command("readelf", "--dynamic").arg(binary).read()?;
    anyhow::ensure!(
        !dynamic.contains("(NEEDED)"),
        "{} is not static",
        binary.display()
    );
    Ok(())
}

/// Unpacks the package at the root of a guest, which has no checkout, and runs the main job.
fn try_in_guest(arch: Arch, package: &Path) -> Result<()> {
    let programs = [package.to_owned(), build::workload(arch)?];
    let job = format!("dpkg-deb -x /bin/pmutrace_*.deb / && PATH=/usr/bin:$PATH && {MAIN_JOB}");
    vm::boot_once(arch, &programs, &job)
}
