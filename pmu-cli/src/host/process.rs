//! Running processes.

use std::{fs, os::fd::OwnedFd};

use anyhow::{Context, Result};
use rustix::{
    io::Errno,
    process::{Pid, PidfdFlags, pidfd_open},
};

use crate::bad_input;

/// The process that a pid or a thread's id belongs to, and a descriptor that is readable once it has exited.
pub fn open(typed: u32) -> Result<(u32, OwnedFd)> {
    let status = fs::read(format!("/proc/{typed}/status")).unwrap_or_default();
    let status = String::from_utf8_lossy(&status);
    let pid = status
        .lines()
        .find_map(|line| line.strip_prefix("Tgid:")?.trim().parse().ok())
        .unwrap_or(typed);
    let valid = i32::try_from(pid).ok().and_then(Pid::from_raw);
    match valid.map(|pid| pidfd_open(pid, PidfdFlags::empty())) {
        Some(Ok(fd)) => Ok((pid, fd)),
        Some(Err(
            error @ (Errno::MFILE | Errno::NFILE | Errno::NOMEM | Errno::NOSYS | Errno::PERM),
        )) => Err(error).with_context(|| format!("cannot watch process {typed}")),
        _ => Err(bad_input!(
            "there is no process {typed}; give a pid that `ps` shows here"
        )),
    }
}

/// Arguments that end in NUL bytes, as one line.
pub fn command_line(arguments: &[u8]) -> String {
    String::from_utf8_lossy(arguments)
        .trim_end_matches('\0')
        .replace('\0', " ")
}

/// A field of `/proc/self/fdinfo`, or 0 where this kernel lacks it.
pub fn descriptor_info(fd: impl std::os::fd::AsFd, field: &str) -> u64 {
    use std::os::fd::AsRawFd;
    let info = fs::read_to_string(format!("/proc/self/fdinfo/{}", fd.as_fd().as_raw_fd()))
        .unwrap_or_default();
    info.lines()
        .find_map(|line| {
            line.strip_prefix(field)?
                .strip_prefix(':')?
                .trim()
                .parse()
                .ok()
        })
        .unwrap_or(0)
}

/// Whether pmutrace sees pids and cgroup paths as the kernel does.
pub fn is_in_first_namespaces() -> bool {
    use std::os::unix::fs::MetadataExt;
    let is_first = |(name, inode)| {
        fs::metadata(format!("/proc/self/ns/{name}")).is_ok_and(|it| it.ino() == inode)
    };
    // The kernel gives the first ones fixed numbers.
    [("pid", 0xefff_fffc), ("cgroup", 0xefff_fffb)]
        .into_iter()
        .all(is_first)
}
