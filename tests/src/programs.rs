//! Command lines for the programs under test. Their words are split at spaces; add a path with `arg`.

use std::{
    env,
    ffi::OsStr,
    path::{Path, PathBuf},
    process::Command,
};

/// `$PMUTRACE`, or else the pmutrace beside this program.
pub fn pmutrace_path() -> PathBuf {
    beside_us("pmutrace", "PMUTRACE")
}

/// `$PMUTRACE_WORKLOAD`, or else the workload beside this program.
pub fn workload_path() -> PathBuf {
    beside_us("workload", "PMUTRACE_WORKLOAD")
}

fn beside_us(name: &str, variable: &str) -> PathBuf {
    let path = match env::var_os(variable) {
        Some(path) => std::path::absolute(path),
        None => env::current_exe().map(|us| us.with_file_name(name)),
    };
    path.expect("the program's path is known")
}

/// The checkout. A guest has none.
pub fn repository() -> &'static Path {
    let tests = Path::new(env!("CARGO_MANIFEST_DIR"));
    tests.parent().expect("tests/ is in the checkout")
}

pub fn command(program: impl AsRef<OsStr>, words: &str) -> Command {
    let mut command = Command::new(program);
    command.args(words.split_whitespace());
    command
}

pub fn pmutrace(words: &str) -> Command {
    command(pmutrace_path(), words)
}

/// pmutrace with `--format json` after these words.
pub fn json(words: &str) -> Command {
    pmutrace(&format!("{words} --format json"))
}

pub fn workload(words: &str) -> Command {
    command(workload_path(), words)
}
