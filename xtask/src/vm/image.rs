//! A guest's whole file system: an initramfs.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

use super::debian;
use crate::{
    arch::Arch,
    shell::{Shell, command},
};

/// An image that runs the shell script `job`, with `programs` on its `PATH`.
pub fn build(arch: Arch, programs: &[PathBuf], job: &str) -> Result<NamedTempFile> {
    let userland = debian::userland(arch)?;
    let folder = tempfile::tempdir()?;
    let stage = Stage {
        root: folder.path(),
        userland: &userland,
        arch,
    };
    for name in ["bin", "dev", "etc", "lib", "lib64", "proc", "sys", "tmp"] {
        fs::create_dir(stage.root.join(name))?;
    }
    let tools = ["bin/busybox", "usr/bin/perf"].map(|tool| userland.join(tool));
    for program in tools.iter().chain(programs) {
        stage.add(program, "bin")?;
    }
    let loader = match arch {
        Arch::X86_64 => ("ld-linux-x86-64.so.2", "lib64"),
        Arch::Arm64 => ("ld-linux-aarch64.so.1", "lib"),
    };
    stage.add(&stage.library(loader.0)?, loader.1)?;
    fs::write(stage.root.join("job"), job)?;
    fs::write(stage.root.join("init"), include_str!("init.sh"))?;
    fs::set_permissions(stage.root.join("init"), fs::Permissions::from_mode(0o755))?;
    fs::set_permissions(stage.root, fs::Permissions::from_mode(0o755))?;

    let image = NamedTempFile::new()?;
    let mut pack = command("sh", "-c");
    pack.arg("find . | cpio --create --format newc --dereference --owner 0:0 --quiet");
    pack.current_dir(stage.root)
        .stdout(image.reopen()?)
        .read()?;
    Ok(image)
}

/// The image's files, as links to where they are.
struct Stage<'a> {
    root: &'a Path,
    userland: &'a Path,
    arch: Arch,
}

impl Stage<'_> {
    /// Adds a file, with the libraries that it loads.
    fn add(&self, file: &Path, folder: &str) -> Result<()> {
        let link = self
            .root
            .join(folder)
            .join(file.file_name().context("no file name")?);
        if link.exists() {
            return Ok(());
        }
        let file = file
            .canonicalize()
            .with_context(|| file.display().to_string())?;
        symlink(&file, link)?;
        // It fails on a script or a data file, which load nothing.
        let dynamic = command("readelf", "--dynamic")
            .arg(file)
            .read()
            .unwrap_or_default();
        for line in dynamic.lines().filter(|line| line.contains("(NEEDED)")) {
            let name = line.split(['[', ']']).nth(1).context("no library name")?;
            self.add(&self.library(name)?, "lib")?;
        }
        Ok(())
    }

    fn library(&self, name: &str) -> Result<PathBuf> {
        let tail = format!("{}-linux-gnu/{name}", self.arch.gnu());
        let folders = [
            self.userland.join("lib"),
            self.userland.join("usr/lib"),
            "/usr/lib".into(),
        ];
        let mut paths = folders.iter().map(|folder| folder.join(&tail));
        paths
            .find(|path| path.exists())
            .with_context(|| format!("no {tail} for the guest"))
    }
}
