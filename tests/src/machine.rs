//! Changes to the machine that a test runs on, which end with the test.

use std::{fs, process::Command};

use anyhow::{Context, Result, ensure};

use crate::{Run, command, in_guest};

/// A kernel setting, put back when this is dropped.
pub struct Sysctl {
    path: String,
    before: String,
}

impl Sysctl {
    pub fn set(name: &str, value: i64) -> Result<Self> {
        ensure!(in_guest(), "only a guest's settings may be changed");
        let path = format!("/proc/sys/{}", name.replace('.', "/"));
        let before = fs::read_to_string(&path)?;
        fs::write(&path, value.to_string()).with_context(|| format!("setting {name}"))?;
        Ok(Self { path, before })
    }
}

impl Drop for Sysctl {
    fn drop(&mut self) {
        let _ = fs::write(&self.path, &self.before);
    }
}

/// `inner` after a shell script, which may set limits, redirect, or mount for `inner` alone.
pub fn after(script: &str, inner: &Command) -> Command {
    let mut shell = command("unshare", "-m sh -ec");
    shell.arg(format!("{script}\nexec \"$@\"")).around(inner);
    shell
}
