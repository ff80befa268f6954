//! Kernels and programs for the guests, from this machine's Debian archive. Nothing is installed.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};

use crate::{
    arch::Arch,
    shell::{Shell, cached, command},
};

/// Exact versions leave the archive, so a kernel is chosen by its place in a series.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Kernel {
    /// The newest 6.1
    #[value(name = "6.1")]
    V6_1,
    /// 6.12.122, which refuses bpf_perf_event_read_value; the newest once that has left the archive
    #[value(name = "6.12")]
    V6_12,
    /// The newest 6.12
    #[value(name = "6.12-newest")]
    V6_12Newest,
}

/// apt with package lists of its own, for one architecture, as if nothing were installed.
struct Apt {
    arch: Arch,
    state: PathBuf,
}

impl Apt {
    fn new(arch: Arch) -> Result<Self> {
        // Lists go stale as the archive moves on, so they last only for a day.
        let day = command("date", "+%F").read()?;
        let state = cached(&format!("apt-{}-{day}", arch.debian()), |state| {
            fs::create_dir_all(state.join("lists/partial"))?;
            let apt = Self {
                arch,
                state: state.into(),
            };
            // One broken source fails the update, though Debian's may well have been read.
            apt.command("apt-get", "update").works();
            apt.command("apt-cache", "show busybox-static")
                .read()
                .map(drop)
        })?;
        Ok(Self { arch, state })
    }

    fn command(&self, program: &str, words: &str) -> Command {
        let (arch, state) = (self.arch.debian(), self.state.display());
        let mut apt = command(program, words);
        apt.args([
            format!("-oAPT::Architecture={arch}"),
            format!("-oAPT::Architectures={arch}"),
            format!("-oDir::State::Lists={state}/lists"),
            format!("-oDir::Cache={state}"),
            "-oDir::State::status=/dev/null".into(),
            "-oDebug::NoLocking=true".into(),
            "-oAPT::Sandbox::User=root".into(),
        ]);
        apt
    }

    fn unpack(&self, packages: &[&str], into: &Path) -> Result<()> {
        let downloads = tempfile::tempdir()?;
        self.command("apt-get", "download")
            .args(packages)
            .current_dir(&downloads)
            .read()?;
        for deb in fs::read_dir(&downloads)? {
            command("dpkg-deb", "-x")
                .arg(deb?.path())
                .arg(into)
                .read()?;
        }
        Ok(())
    }
}

/// The path of a kernel's image, whose file name has its version.
pub fn kernel(arch: Arch, kernel: Kernel) -> Result<PathBuf> {
    let (series, name) = match kernel {
        Kernel::V6_1 => (r"6\.1", "6.1"),
        Kernel::V6_12 => (r"6\.12", "6.12"),
        Kernel::V6_12Newest => (r"6\.12", "6.12-newest"),
    };
    let folder = cached(&format!("kernel-{}-{name}", arch.debian()), |folder| {
        let apt = Apt::new(arch)?;
        let pattern = format!(r"^linux-image-{series}\..*-cloud-{}$", arch.debian());
        let found = apt
            .command("apt-cache", "search --names-only")
            .arg(pattern)
            .read()?;
        let mut packages: Vec<_> = found
            .lines()
            .filter_map(|line| line.split(' ').next())
            .collect();
        packages.sort_by_key(|package| numbers_in(package));
        let is_wanted = |it: &&&str| kernel == Kernel::V6_12 && it.contains("-6.12.122+");
        let package = packages.iter().find(is_wanted).or(packages.last());
        let package = package.with_context(|| {
            format!("apt has no Linux {name}: the guests need Debian 12's archive, with its security updates")
        })?;
        let unpacked = tempfile::tempdir()?;
        apt.unpack(&[package], unpacked.path())?;
        let image = package.replace("linux-image", "vmlinuz");
        fs::copy(
            unpacked.path().join("boot").join(&image),
            folder.join(&image),
        )?;
        Ok(())
    })?;
    Ok(fs::read_dir(folder)?
        .next()
        .context("no kernel image")??
        .path())
}

fn numbers_in(name: &str) -> Vec<u32> {
    let runs = name.split(|c: char| !c.is_ascii_digit());
    runs.filter_map(|digits| digits.parse().ok()).collect()
}

/// A folder with busybox, perf and the libraries that these and Rust programs need.
pub fn userland(arch: Arch) -> Result<PathBuf> {
    cached(&format!("userland-{}", arch.debian()), |folder| {
        let apt = Apt::new(arch)?;
        let simulate = "install --simulate --no-install-recommends busybox-static linux-perf";
        let plan = apt.command("apt-get", simulate).read()?;
        let wanted = plan
            .lines()
            .filter_map(|line| line.strip_prefix("Inst ")?.split(' ').next());
        apt.unpack(&wanted.collect::<Vec<_>>(), folder)
    })
}
