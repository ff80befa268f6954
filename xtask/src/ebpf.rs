//! Builds the eBPF object. It is checked in, so that users need only stable Rust.

use std::{fs, path::PathBuf, process::Command};

use anyhow::{Result, ensure};
use object::build::elf::{Builder, SectionData};

use crate::{
    shell::{Shell, cargo, command, root, target_dir},
    tools,
};

const OBJECT: &str = "pmu-cli/bpf/pmu-ebpf.o";
/// A digest of what the object was built from. Its bytes also depend on where it was built.
const SOURCES: &str = "pmu-cli/bpf/pmu-ebpf.sources";

pub fn build() -> Result<()> {
    fs::write(root().join(OBJECT), compile()?)?;
    Ok(fs::write(root().join(SOURCES), digest()?)?)
}

/// Lints and compiles the programs, and fails when the object is older than they are.
pub fn check() -> Result<()> {
    cargo("fmt --check --manifest-path pmu-ebpf/Cargo.toml").check()?;
    compile()?;
    for_bpf("clippy")?.args(["--", "-D", "warnings"]).check()?;
    ensure!(
        fs::read_to_string(root().join(SOURCES))? == digest()?,
        "{OBJECT} is stale: run `cargo xtask ebpf`"
    );
    Ok(())
}

fn for_bpf(subcommand: &str) -> Result<Command> {
    tools::rust_src()?;
    tools::bpf_linker()?;
    let sysroot = command("rustc", "--print sysroot").read()?;
    let home = PathBuf::from(std::env::var_os("HOME").unwrap_or_default());
    let cargo_home = std::env::var_os("CARGO_HOME").map_or(home.join(".cargo"), PathBuf::from);
    let mut flags = vec![
        // It selects only bindings that the programs do not use.
        r#"--cfg=bpf_target_arch="x86_64""#.to_owned(),
        "-Clink-arg=--btf".to_owned(),
        // Otherwise each two words that are cleared become a call to a loop over bytes.
        "-Clink-arg=--disable-expand-memcpy-in-order".to_owned(),
        // Older verifiers lose track of constants in 32-bit registers.
        "-Ctarget-cpu=v2".to_owned(),
        format!("--remap-path-prefix={}=", root().display()),
        format!("--remap-path-prefix={sysroot}=rust"),
    ];
    for registry in fs::read_dir(cargo_home.join("registry/src"))? {
        flags.push(format!(
            "--remap-path-prefix={}=crates",
            registry?.path().display()
        ));
    }
    let mut command = cargo(subcommand);
    command
        .args("--release --locked --target bpfel-unknown-none -Zbuild-std=core".split(' '))
        .args(["--manifest-path", "pmu-ebpf/Cargo.toml", "--target-dir"])
        .arg(target_dir().join("ebpf"))
        .env("RUSTC_BOOTSTRAP", "1")
        .env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"));
    Ok(command)
}

/// The object without its DWARF, which was needed only to make its BTF.
fn compile() -> Result<Vec<u8>> {
    for_bpf("build")?.check()?;
    let built = fs::read(target_dir().join("ebpf/bpfel-unknown-none/release/pmu-ebpf"))?;
    let mut object = Builder::read(&*built)?;
    for section in &mut object.sections {
        let name = section.name.to_string();
        section.delete = name.contains(".debug_") || name == ".rel.BTF.ext";
    }
    // LLVM keeps sections' names with the symbols', where the builder wants a table of their own.
    let names = object.sections.add();
    (names.name, names.sh_type) = (".shstrtab".into(), object::elf::SHT_STRTAB);
    names.data = SectionData::SectionString;
    object.delete_orphans();
    let mut stripped = Vec::new();
    object.write(&mut stripped)?;
    Ok(stripped)
}

fn digest() -> Result<String> {
    let script = "find pmu-ebpf/Cargo.* pmu-ebpf/src pmu-common/src -type f | LC_ALL=C sort | xargs sha256sum | sha256sum";
    Ok(command("sh", "-c")
        .arg(script)
        .read()?
        .trim_end_matches([' ', '-'])
        .to_owned()
        + "\n")
}
