//! Boots one guest, under emulation, so that it works on any machine.

use std::{
    io::{BufRead, BufReader},
    path::Path,
    process::Stdio,
};

use anyhow::{Context, Result};

use crate::{arch::Arch, shell::command};

const TIMEOUT: &str = "15m";

pub struct Machine<'a> {
    pub arch: Arch,
    pub cpus: u32,
    pub kernel: &'a Path,
    pub image: &'a Path,
}

impl Machine<'_> {
    /// Gives each line of the console to `show`, and returns whether the job succeeded.
    pub fn boot(&self, mut show: impl FnMut(&str)) -> Result<bool> {
        let (hardware, console) = match self.arch {
            // With a thread for each CPU, QEMU 7.2 can run a stale copy of code that the kernel has patched.
            Arch::X86_64 => ("-accel tcg,thread=single -cpu max", "ttyS0"),
            // With -icount the PMU counts instructions exactly, and each takes a nanosecond.
            Arch::Arm64 => (
                "-M virt -cpu max,pauth-impdef=on -icount shift=0,sleep=off",
                "ttyAMA0",
            ),
        };
        let words = format!(
            "--foreground {TIMEOUT} qemu-system-{} {hardware} -smp {} -m 2G -nodefaults \
             -display none -serial stdio -no-reboot",
            self.arch.gnu(),
            self.cpus,
        );
        let mut qemu = command("timeout", &words)
            .arg("-kernel")
            .arg(self.kernel)
            .arg("-initrd")
            .arg(self.image)
            .args([
                "-append",
                &format!("console={console} quiet panic=-1 softlockup_panic=1"),
            ])
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .spawn()?;
        let mut succeeded = false;
        for line in BufReader::new(qemu.stdout.take().context("no console")?).split(b'\n') {
            let line = line?;
            let line = String::from_utf8_lossy(line.trim_ascii_end());
            succeeded |= line.ends_with("guest exit status 0");
            show(&line);
        }
        Ok(qemu.wait()?.success() && succeeded)
    }
}
