//! `cargo xtask bench`: installs or builds the peers, and runs the jobs in tests/bench.

use std::{env, fs, path::PathBuf};

use anyhow::{Context, Result};

use crate::{
    arch::Arch,
    build,
    shell::{Shell, cached, command},
    tools,
};

#[derive(clap::Args)]
pub struct Args {
    /// Build nothing: take bench, workload and pmutrace from this folder
    #[arg(long, value_name = "DIR")]
    binaries: Option<PathBuf>,
    /// Measure this pmutrace instead
    #[arg(long, value_name = "FILE")]
    pmutrace: Option<PathBuf>,
    /// Run this many times the usual rounds; more of them narrow the intervals
    #[arg(long, default_value_t = 1.0)]
    effort: f64,
    /// Only the jobs whose names contain one of these
    jobs: Vec<String>,
}

pub fn run(args: &Args) -> Result<()> {
    tools::debian_packages_in("tests/bench/packages.txt")?;
    let path = format!(
        "PATH={}:{}:{}:/usr/sbin",
        bperf()?.display(),
        inferno()?.join("bin").display(),
        env::var("PATH")?
    );
    let folder = match &args.binaries {
        Some(folder) => folder.clone(),
        None => build::programs(Arch::host(), "release")?,
    };
    let pmutrace = args
        .pmutrace
        .clone()
        .unwrap_or_else(|| folder.join("pmutrace"));
    // bpftrace needs tracefs. In a mount namespace of its own, the mount ends with the run.
    let with_tracefs = r#"mountpoint -q /sys/kernel/tracing || mount -t tracefs none /sys/kernel/tracing; exec "$@""#;
    tools::as_root("")
        .args([path, format!("PMUTRACE={}", pmutrace.display())])
        .args(["unshare", "--mount", "sh", "-c", with_tracefs, "sh"])
        .arg(folder.join("bench"))
        .arg(format!("--effort={}", args.effort))
        .args(&args.jobs)
        .check()
}

fn inferno() -> Result<PathBuf> {
    cached("inferno", |folder| {
        let install = "install --locked inferno@0.12.8 --bin inferno-flamegraph --root";
        command("cargo", install).arg(folder).check()
    })
}

/// A folder with `bperf`: a perf that has `--bpf-counters`, which Debian's lacks.
fn bperf() -> Result<PathBuf> {
    cached("bperf", |folder| {
        let needed = "linux-source-6.12 make flex bison clang-22 llvm-22 libelf-dev zlib1g-dev libcap-dev libtraceevent-dev";
        tools::debian_packages(&needed.split(' ').collect::<Vec<_>>())?;
        let source = tempfile::tempdir()?;
        let mut unpack = command(
            "tar",
            "-xf /usr/src/linux-source-6.12.tar.xz --strip-components=1 --wildcards",
        );
        let parts = [
            "tools",
            "scripts",
            "include",
            "arch/*/include",
            "arch/*/tools",
            "kernel/bpf",
            "Makefile",
        ];
        unpack
            .args(parts.map(|part| format!("linux-source-6.12/{part}")))
            .current_dir(&source)
            .check()?;

        let left_out = "JEVENTS LIBPYTHON LIBPERL LIBLLVM JVMTI SLANG LIBBABELTRACE SHELLCHECK LIBCRYPTO LIBUNWIND DWARF LIBPFM4";
        let jobs = std::thread::available_parallelism()?;
        let perf = source.path().join("tools/perf");
        command("make", &format!("-s -j{jobs} BUILD_BPF_SKEL=1 WERROR=0"))
            .args(left_out.split(' ').map(|feature| format!("NO_{feature}=1")))
            .env(
                "PATH",
                format!("/usr/lib/llvm-22/bin:{}", env::var("PATH")?),
            )
            .current_dir(&perf)
            .check()?;
        fs::copy(perf.join("perf"), folder.join("bperf")).context("perf was not built")?;
        Ok(())
    })
}
