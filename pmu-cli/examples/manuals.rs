//! Writes the man pages and shell completions into a folder laid out like /usr/share.

use std::{env, fs, path::PathBuf};

use anyhow::{Context, Result};
use clap::CommandFactory;
use clap_complete::Shell;
use pmutrace::cli::Cli;

fn main() -> Result<()> {
    let share = PathBuf::from(env::args_os().nth(1).context("name a folder")?);
    let pages = share.join("man/man1");
    fs::create_dir_all(&pages)?;
    clap_mangen::generate_to(Cli::command(), pages)?;
    for (shell, folder, name) in [
        (Shell::Bash, "bash-completion/completions", "pmutrace"),
        (Shell::Fish, "fish/vendor_completions.d", "pmutrace.fish"),
        (Shell::Zsh, "zsh/vendor-completions", "_pmutrace"),
    ] {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut Cli::command(), "pmutrace", &mut script);
        fs::create_dir_all(share.join(folder))?;
        fs::write(share.join(folder).join(name), script)?;
    }
    Ok(())
}
