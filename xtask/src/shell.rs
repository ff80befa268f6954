//! Runs other programs.

use std::{
    env,
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};

/// The checkout.
pub fn root() -> &'static Path {
    let xtask = Path::new(env!("CARGO_MANIFEST_DIR"));
    xtask.parent().expect("xtask/ is in the checkout")
}

pub fn target_dir() -> PathBuf {
    root().join(env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}

/// Where downloads and the builds of peers are kept. Several checkouts can share `$PMUTRACE_CACHE`.
pub fn cache_dir() -> PathBuf {
    env::var_os("PMUTRACE_CACHE").map_or_else(|| target_dir().join("cache"), PathBuf::from)
}

/// A folder in the cache. `fill` makes its contents, once; a run that fails leaves nothing.
pub fn cached(name: &str, fill: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let folder = cache_dir().join(name);
    if !folder.exists() {
        eprintln!("Preparing {name}");
        fs::create_dir_all(cache_dir())?;
        let partial = tempfile::tempdir_in(cache_dir())?;
        fill(partial.path()).with_context(|| format!("preparing {name}"))?;
        fs::rename(partial.keep(), &folder)?;
    }
    Ok(folder)
}

/// A command that runs in the checkout. Its words are split at spaces; add a path with `arg`.
pub fn command(program: impl AsRef<OsStr>, words: &str) -> Command {
    let mut command = Command::new(program);
    command.args(words.split_whitespace()).current_dir(root());
    // `cargo xtask` set these for xtask. Build scripts that watch them would run again.
    for (name, _) in env::vars_os() {
        let name = name.to_string_lossy();
        if name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_") {
            command.env_remove(&*name);
        }
    }
    command
}

pub fn cargo(words: &str) -> Command {
    command("cargo", words)
}

pub trait Shell {
    /// Shows the command, runs it, and fails when it does.
    fn check(&mut self) -> Result<()>;
    /// Its standard output, without the last line's end.
    fn read(&mut self) -> Result<String>;
    /// Whether it exists and succeeds. Nothing that it prints is shown.
    fn works(&mut self) -> bool;
}

impl Shell for Command {
    fn check(&mut self) -> Result<()> {
        let line = line(self);
        eprintln!("$ {line}");
        let status = self.status().with_context(|| format!("starting {line}"))?;
        ensure!(status.success(), "{line}: {status}");
        Ok(())
    }

    fn read(&mut self) -> Result<String> {
        let line = line(self);
        let output = self.output().with_context(|| format!("starting {line}"))?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        ensure!(
            output.status.success(),
            "{line}: {}\n{complaint}",
            output.status
        );
        Ok(String::from_utf8_lossy(&output.stdout)
            .trim_end()
            .to_owned())
    }

    fn works(&mut self) -> bool {
        let quiet = self.stdout(Stdio::null()).stderr(Stdio::null());
        quiet.status().is_ok_and(|status| status.success())
    }
}

fn line(command: &Command) -> String {
    let words = [command.get_program()]
        .into_iter()
        .chain(command.get_args());
    words
        .map(OsStr::to_string_lossy)
        .collect::<Vec<_>>()
        .join(" ")
}
