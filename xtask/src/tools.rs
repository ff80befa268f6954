//! Installs what the tasks need. Each function does nothing when its tool is already there.

use std::{fs, path::PathBuf, process::Command};

use anyhow::{Context, Result};

use crate::shell::{Shell, cargo, command, root};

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

/// Installs the packages that a file lists, one on each line.
pub fn debian_packages_in(list: &str) -> Result<()> {
    let text = fs::read_to_string(root().join(list))?;
    let lines = text.lines().map(str::trim);
    let names: Vec<_> = lines
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .collect();
    debian_packages(&names)
}

pub fn debian_packages(names: &[&str]) -> Result<()> {
    let missing: Vec<_> = names.iter().filter(|name| !is_installed(name)).collect();
    if missing.is_empty() {
        return Ok(());
    }
    let apt = "DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300";
    // One broken source fails the update, though the packages may well be in another.
    if let Err(error) = as_root(&format!("{apt} update")).check() {
        eprintln!("{error:#}");
    }
    let install = || {
        let mut install = as_root(&format!("{apt} install -y --no-install-recommends"));
        install.args(&missing);
        install
    };
    if install().arg("--simulate").works() {
        return install().check();
    }
    // A qemu-utils from backports conflicts with the release's own QEMU.
    let installed = install().arg("qemu-utils-").check();
    installed.with_context(|| format!("these Debian packages are needed: {missing:?}"))
}

fn is_installed(package: &str) -> bool {
    let status = command("dpkg-query", "-W -f ${db:Status-Status}")
        .arg(package)
        .read();
    status.is_ok_and(|status| status.starts_with("installed"))
}

/// `env WORDS`, through sudo unless this is root.
pub fn as_root(words: &str) -> Command {
    // Background jobs ignore SIGINT, and `nohup` SIGHUP, which tests send to end programs.
    let words = &format!("--default-signal=INT,HUP {words}");
    match rustix::process::geteuid().is_root() {
        true => command("env", words),
        false => command("sudo", &format!("env {words}")),
    }
}
