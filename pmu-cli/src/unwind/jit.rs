//! A process that generates code, and where it may have written that code's names.

use std::{
    fs::File,
    io::Read,
    os::unix::fs::MetadataExt,
    path::Path,
    sync::OnceLock,
    time::{Duration, SystemTime},
};

use rustix::time::{ClockId, clock_gettime};

use super::{
    address_space::{AddressSpace, Mapping},
    binaries,
    place::next_id,
};
use crate::elf::{Found, Root, Source};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Runtime {
    Node,
    Java,
    /// A JVM that was started without `-XX:+PreserveFramePointer`.
    JavaWithoutFramePointers,
    Python,
    Other,
}

#[derive(Debug)]
pub struct Jit {
    pub id: u64,
    pub pid: u32,
    pub runtime: Runtime,
    /// `None` when the process was gone before it could be asked.
    home: Option<Home>,
    perf_map: OnceLock<Source>,
    dump: OnceLock<Source>,
}

/// What it takes to know the process's perf map, which a JVM may write only as it exits.
#[derive(Debug)]
struct Home {
    tmp: Root,
    /// The pid in the process's own namespace.
    inner_pid: u32,
    user: u32,
    started: SystemTime,
}

impl Jit {
    pub(super) fn new(pid: u32, tid: u32, space: &AddressSpace) -> Self {
        let this = Self {
            id: next_id(),
            pid,
            runtime: runtime(tid, space),
            home: Home::of(pid, tid),
            perf_map: OnceLock::new(),
            dump: OnceLock::new(),
        };
        space.iter().find_map(|mapping| this.notice(mapping, tid));
        // Some runtimes delete it when they exit.
        this.perf_map();
        this
    }

    /// A runtime announces its jitdump file by mapping it.
    pub(super) fn notice(&self, mapping: &Mapping, tid: u32) -> Option<()> {
        let file = mapping
            .file
            .as_ref()
            .filter(|_| self.dump.get().is_none())?;
        let name = file.path.file_name()?.to_str()?;
        (name.starts_with("jit-") && name.ends_with(".dump")).then_some(())?;
        let (found, _) = binaries::find(mapping, file, &[tid])?;
        self.dump.set(found.open_even_if_empty().ok()?).ok()
    }

    pub fn dump(&self) -> Option<Source> {
        self.dump.get().cloned()
    }

    pub fn perf_map(&self) -> Option<Source> {
        let held = self.perf_map.get().cloned();
        let is_linked = |file: &Source| file.metadata().is_ok_and(|status| status.nlink() > 0);
        if held.as_ref().is_some_and(is_linked) {
            return held;
        }
        let Some(found) = self.home.as_ref()?.perf_map() else {
            return held;
        };
        let _ = self.perf_map.set(found.clone());
        Some(found)
    }
}

impl Home {
    fn of(pid: u32, tid: u32) -> Option<Self> {
        let status = read_text(tid, "status")?;
        let numbers = |key| {
            let line = status.lines().find_map(|line| line.strip_prefix(key));
            line.unwrap_or_default()
                .split_whitespace()
                .flat_map(str::parse)
        };
        Some(Self {
            tmp: Root::of(tid)?.folder(Path::new("/tmp"))?,
            inner_pid: numbers("NStgid:").next_back().unwrap_or(pid),
            user: numbers("Uid:").next_back()?,
            started: start_time(pid)?,
        })
    }

    /// Anyone can leave a file in `/tmp`, and so can an earlier process with the same pid.
    fn perf_map(&self) -> Option<Source> {
        let name = format!("perf-{}.map", self.inner_pid);
        let is_its_own = |found: &Found| {
            let status = &found.metadata;
            // Root's is allowed for a server that drops its privileges, but no link to one of root's.
            [self.user, 0].contains(&status.uid())
                && status.nlink() == 1
                && status
                    .modified()
                    .is_ok_and(|modified| modified >= self.started)
        };
        self.tmp
            .find_unlinked(Path::new(&name))
            .filter(is_its_own)?
            .open()
            .ok()
    }
}

/// A little early, since files are stamped by a coarse clock.
fn start_time(pid: u32) -> Option<SystemTime> {
    let stat = read_text(pid, "stat")?;
    let ticks: u64 = stat.rsplit_once(") ")?.1.split(' ').nth(19)?.parse().ok()?;
    let since_boot = Duration::from_millis(ticks * 1000 / rustix::param::clock_ticks_per_second());
    let uptime = Duration::try_from(clock_gettime(ClockId::Boottime)).ok()?;
    SystemTime::now().checked_sub(uptime.saturating_sub(since_boot) + Duration::from_secs(1))
}

/// A process can declare any amount of its memory to be its arguments or environment.
pub fn read_task_file(task: u32, name: &str) -> Option<Vec<u8>> {
    let (file, mut bytes) = (File::open(format!("/proc/{task}/{name}")).ok()?, Vec::new());
    file.take(2 << 20).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

fn read_text(task: u32, name: &str) -> Option<String> {
    let bytes = read_task_file(task, name)?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

fn runtime(tid: u32, space: &AddressSpace) -> Runtime {
    let files = || space.iter().filter_map(|mapping| mapping.file.as_ref());
    for name in files().filter_map(|file| file.path.file_name()?.to_str()) {
        match name.split('.').next() {
            Some("node" | "nodejs" | "libnode") => return Runtime::Node,
            Some("libjvm") if lacks_frame_pointers(tid) == Some(true) => {
                return Runtime::JavaWithoutFramePointers;
            }
            Some("libjvm") => return Runtime::Java,
            _ => {}
        }
    }
    match files().any(|file| is_python(&file.path)) {
        true => Runtime::Python,
        false => Runtime::Other,
    }
}

pub(super) fn is_python(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    name.starts_with(b"python") || name.starts_with(b"libpython")
}

/// `None` when the JVM's flags may come from a file, or from a program that embeds it.
fn lacks_frame_pointers(tid: u32) -> Option<bool> {
    let (command, environment) = (read_text(tid, "cmdline")?, read_text(tid, "environ")?);
    command
        .split('\0')
        .next()?
        .ends_with("java")
        .then_some(())?;
    let variables = environment.split('\0').filter_map(|variable| {
        let (name, value) = variable.split_once('=')?;
        matches!(
            name,
            "JAVA_TOOL_OPTIONS" | "JDK_JAVA_OPTIONS" | "_JAVA_OPTIONS"
        )
        .then_some(value)
    });
    for flag in command
        .split('\0')
        .chain(variables.flat_map(str::split_whitespace))
    {
        if flag.contains("-XX:+PreserveFramePointer") {
            return Some(false);
        }
        if ["@", "-XX:Flags=", "-XX:VMOptionsFile="]
            .iter()
            .any(|file| flag.starts_with(file))
        {
            return None;
        }
    }
    Some(true)
}
