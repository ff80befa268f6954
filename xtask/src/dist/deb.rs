//! The Debian package. It installs the systemd unit, and leaves it disabled.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::Result;

use crate::{
    arch::Arch,
    shell::{Shell, command, root},
};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const CONFIGURATION: &str = "etc/pmutrace/serve.toml";

/// `share` has the files for /usr/share. Returns the package, which is in `dist`.
pub fn build(
    arch: Arch,
    binary: &Path,
    share: &Path,
    notices: &Path,
    dist: &Path,
) -> Result<PathBuf> {
    let tree = tempfile::tempdir()?;
    let install = |from: &Path, to: &str, mode: &str| {
        command("install", "-D -m")
            .arg(mode)
            .arg(root().join(from))
            .arg(tree.path().join(to))
            .read()
    };
    install(binary, "usr/bin/pmutrace", "755")?;
    install(notices, "usr/share/doc/pmutrace/THIRD-PARTY-NOTICES", "644")?;
    for (from, to) in [
        (
            "deploy/pmutrace.service",
            "usr/lib/systemd/system/pmutrace.service",
        ),
        ("deploy/serve.toml", CONFIGURATION),
        ("LICENSE-MIT", "usr/share/doc/pmutrace/copyright"),
        ("LICENSE-APACHE", "usr/share/doc/pmutrace/LICENSE-APACHE"),
    ] {
        install(from.as_ref(), to, "644")?;
    }
    command("cp", "-rT")
        .arg(share)
        .arg(tree.path().join("usr/share"))
        .read()?;
    command("cp", "-r README.md CHANGELOG.md docs")
        .arg(tree.path().join("usr/share/doc/pmutrace"))
        .read()?;
    for script in ["postinst", "prerm"] {
        install(
            &Path::new("xtask/src/dist").join(script),
            &format!("DEBIAN/{script}"),
            "755",
        )?;
    }
    let in_tree = |script: &str| command("sh", "-c").arg(script).current_dir(&tree).read();
    in_tree("find usr -type f -exec md5sum {} + > DEBIAN/md5sums")?;
    let kib = in_tree("du -sk etc usr | awk '{ sum += $1 } END { print sum }'")?;
    fs::write(tree.path().join("DEBIAN/control"), control(arch, &kib))?;
    fs::write(
        tree.path().join("DEBIAN/conffiles"),
        format!("/{CONFIGURATION}\n"),
    )?;
    command("chmod", "-R u=rwX,go=rX").arg(tree.path()).read()?;

    let package = dist.join(format!("pmutrace_{VERSION}_{}.deb", arch.debian()));
    command("dpkg-deb", "--root-owner-group -Zxz --build")
        .arg(tree.path())
        .arg(&package)
        .check()?;
    Ok(package)
}

fn control(arch: Arch, kib: &str) -> String {
    format!(
        "Package: pmutrace\n\
         Version: {VERSION}\n\
         Architecture: {}\n\
         Maintainer: The pmutrace contributors\n\
         Installed-Size: {kib}\n\
         Section: devel\n\
         Priority: optional\n\
         Description: which cgroup, task and call stack causes a perf event\n \
         Counts cache misses, stalls, page faults or any other perf event with eBPF,\n \
         and shows call stacks that add up to the counted totals.\n",
        arch.debian()
    )
}
