//! `cargo xtask vm`: runs the end-to-end tests, or a shell command, on Debian's kernels in QEMU.

mod debian;
mod image;
mod qemu;

use std::{path::PathBuf, thread, time::Instant};

use anyhow::{Result, ensure};
use tempfile::NamedTempFile;

use crate::{arch::Arch, build, tools};
use debian::Kernel;

const PACKAGES: &[&str] = &["binutils", "cpio", "qemu-system-arm", "qemu-system-x86"];

#[derive(clap::Parser)]
pub struct Args {
    #[arg(long, value_delimiter = ',', default_values = ["x86-64", "arm64"])]
    arch: Vec<Arch>,
    #[arg(long, value_delimiter = ',', default_values = ["6.1", "6.12"])]
    kernel: Vec<Kernel>,
    #[arg(long, default_value_t = 2)]
    cpus: u32,
    /// The cargo profile to build
    #[arg(long, default_value = "release")]
    profile: String,
    /// Build nothing: take pmutrace, e2e and workload from this folder
    #[arg(long, value_name = "DIR", requires = "arch")]
    binaries: Option<PathBuf>,
    /// Put this file in the guest's /bin too, with its libraries, or in place of one of that name
    #[arg(long, value_name = "FILE")]
    copy: Vec<PathBuf>,
    /// Only the tests whose names contain this
    #[arg(conflicts_with = "command")]
    filter: Option<String>,
    /// A shell command to run instead of the tests
    #[arg(last = true)]
    command: Vec<String>,
}

pub fn run(args: &Args) -> Result<()> {
    tools::debian_packages(PACKAGES)?;
    let job = match args.command.is_empty() {
        true => format!("e2e {}", args.filter.as_deref().unwrap_or_default()),
        false => args.command.join(" "),
    };
    let prepare = |&arch| Guests::prepare(arch, args, &job);
    let lanes = args.arch.iter().map(prepare).collect::<Result<Vec<_>>>()?;
    // An arm64 guest keeps time by its instructions, so a neighbour does not disturb it.
    let is_alone = lanes.len() == 1;
    let failed = thread::scope(|scope| {
        let running: Vec<_> = lanes
            .iter()
            .map(|lane| scope.spawn(|| lane.boot_each(args.cpus, is_alone)))
            .collect();
        let ended = running
            .into_iter()
            .map(|lane| lane.join().expect("no panic"));
        ended.collect::<Result<Vec<_>>>()
    })?
    .concat();
    ensure!(failed.is_empty(), "failed on {}", failed.join(", "));
    Ok(())
}

/// The guests of one architecture.
struct Guests {
    arch: Arch,
    image: NamedTempFile,
    kernels: Vec<PathBuf>,
}

impl Guests {
    fn prepare(arch: Arch, args: &Args, job: &str) -> Result<Self> {
        let folder = match &args.binaries {
            Some(folder) => folder.clone(),
            None => build::programs(arch, &args.profile)?,
        };
        let mut programs = args.copy.clone();
        programs.extend(["pmutrace", "e2e", "workload"].map(|name| folder.join(name)));
        let kernels = args
            .kernel
            .iter()
            .map(|&kernel| debian::kernel(arch, kernel));
        Ok(Self {
            arch,
            image: image::build(arch, &programs, job)?,
            kernels: kernels.collect::<Result<_>>()?,
        })
    }

    /// Returns the kernels that failed. Unless `is_alone`, a console is shown whole, at its end.
    fn boot_each(&self, cpus: u32, is_alone: bool) -> Result<Vec<String>> {
        let mut failed = Vec::new();
        for kernel in &self.kernels {
            let name = kernel.file_name().unwrap_or_default().display().to_string();
            let (start, mut held) = (Instant::now(), String::new());
            let mut show = |line: &str| match is_alone {
                true => println!("{line}"),
                false => held.extend([line, "\n"]),
            };
            show(&format!("\n== {name}"));
            let machine = qemu::Machine {
                arch: self.arch,
                cpus,
                kernel,
                image: self.image.path(),
            };
            if !machine.boot(show)? {
                failed.push(name);
            }
            println!("{held}== {:.0?}", start.elapsed());
        }
        Ok(failed)
    }
}

/// Runs a shell script in one guest, which has only these files beside busybox and perf.
pub fn boot_once(arch: Arch, files: &[PathBuf], job: &str) -> Result<()> {
    tools::debian_packages(PACKAGES)?;
    let (kernel, image) = (
        debian::kernel(arch, Kernel::V6_1)?,
        image::build(arch, files, job)?,
    );
    let machine = qemu::Machine {
        arch,
        cpus: 2,
        kernel: &kernel,
        image: image.path(),
    };
    ensure!(
        machine.boot(|line| println!("{line}"))?,
        "failed in the guest: {job}"
    );
    Ok(())
}
