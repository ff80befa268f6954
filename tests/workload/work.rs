//! The units of work that workloads are made of, and what they tell the test.

use std::{
    arch::asm,
    hint::black_box,
    io::Write,
    ptr,
    time::{Duration, Instant},
};

use anyhow::Result;
use rustix::{
    mm::{self, Advice, MapFlags, ProtFlags},
    process::{Pid, WaitOptions, waitpid},
    thread::{CpuSet, sched_setaffinity},
    time::{ClockId, clock_gettime},
};

/// Tells the test a number, which it reads with `Output::fact`.
pub fn fact(name: &str, value: u64) {
    // One write, so that the lines of several processes do not mix.
    let _ = std::io::stderr().write_all(format!("fact {name} {value}\n").as_bytes());
}

/// Keeps this thread, and those that it starts, on one CPU.
pub fn pin(cpu: usize) -> Result<()> {
    let mut cpus = CpuSet::new();
    cpus.set(cpu);
    Ok(sched_setaffinity(None, &cpus)?)
}

/// Runs `life` in a child process. The caller must have no other thread.
pub fn fork(life: impl FnOnce() -> Result<()>) -> Result<Pid> {
    // SAFETY: without other threads, the child's copy of the process is consistent.
    match unsafe { libc::fork() } {
        -1 => Err(std::io::Error::last_os_error().into()),
        // SAFETY: `_exit` only ends the process.
        0 => unsafe { libc::_exit(life().is_err().into()) },
        pid => Ok(Pid::from_raw(pid).expect("a child's pid is positive")),
    }
}

/// Waits for a child, which must succeed.
pub fn wait(child: Pid) -> Result<()> {
    let ended = waitpid(Some(child), WaitOptions::empty())?;
    let status = ended.and_then(|(_, status)| status.exit_status());
    anyhow::ensure!(status == Some(0), "a child failed");
    Ok(())
}

pub struct Usage {
    pub faults: u64,
    pub cpu_ns: u64,
}

/// What this process and its finished children have used so far.
pub fn usage() -> Usage {
    let both = [libc::RUSAGE_SELF, libc::RUSAGE_CHILDREN].map(rusage);
    Usage {
        faults: both
            .iter()
            .map(|used| (used.ru_minflt + used.ru_majflt) as u64)
            .sum(),
        cpu_ns: both.iter().map(cpu_ns).sum(),
    }
}

pub fn rusage(who: libc::c_int) -> libc::rusage {
    // SAFETY: all zeroes is a valid `rusage`, and the kernel writes only within it.
    unsafe {
        let mut used = std::mem::zeroed();
        libc::getrusage(who, &mut used);
        used
    }
}

pub fn cpu_ns(used: &libc::rusage) -> u64 {
    let nanoseconds = |time: libc::timeval| time.tv_sec * 1_000_000_000 + time.tv_usec * 1000;
    (nanoseconds(used.ru_utime) + nanoseconds(used.ru_stime)) as u64
}

pub fn thread_cpu_ns() -> u64 {
    let time = clock_gettime(ClockId::ThreadCPUTime);
    (time.tv_sec * 1_000_000_000 + time.tv_nsec) as u64
}

/// Runs exactly `count` instructions, rounded down to an even number, in the caller's frame.
#[inline(always)]
pub fn instructions(count: u64) {
    let rounds = (count / 2).max(1);
    // SAFETY: the loop touches one register and the flags.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!("2: dec {0}", "jnz 2b", inout(reg) rounds => _, options(nomem, nostack));
        #[cfg(target_arch = "aarch64")]
        asm!("2: subs {0}, {0}, 1", "b.ne 2b", inout(reg) rounds => _, options(nomem, nostack));
    }
}

/// Uses this much of the thread's CPU time, nearly all in the caller's frame, however busy the CPU.
#[inline(always)]
pub fn burn(time: Duration) {
    let end = thread_cpu_ns() + time.as_nanos() as u64;
    while thread_cpu_ns() < end {
        instructions(400_000);
    }
}

/// Stays busy for a short wall time, without system calls.
#[inline(always)]
pub fn spin_for(time: Duration) {
    let start = Instant::now();
    while start.elapsed() < time {
        instructions(4000);
    }
}

/// Calls `leaf` below `depth` frames of this function.
#[inline(never)]
pub fn descend(depth: u32, leaf: &mut dyn FnMut()) {
    match depth {
        0 | 1 => leaf(),
        _ => descend(depth - 1, leaf),
    }
    black_box(());
}

/// Memory that faults once for each touch.
pub struct Pages {
    start: *mut u8,
    size: usize,
    next: usize,
}

impl Pages {
    /// Too few for a huge page.
    const COUNT: usize = 256;

    pub fn new() -> Result<Self> {
        let size = rustix::param::page_size();
        let access = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: a new anonymous mapping overlaps nothing, and lasts as long as the process.
        let start = unsafe {
            let length = Self::COUNT * size;
            let start = mm::mmap_anonymous(ptr::null_mut(), length, access, MapFlags::PRIVATE)?;
            // A kernel without huge pages refuses the advice, and does not need it.
            let _ = mm::madvise(start, length, Advice::LinuxNoHugepage);
            start.cast()
        };
        Ok(Self {
            start,
            size,
            next: 0,
        })
    }

    /// Causes exactly `count` page faults, in the caller's frame.
    #[inline(always)]
    pub fn fault(&mut self, count: u64) {
        for _ in 0..count {
            // SAFETY: `next` is below `COUNT`, and nothing else refers to the mapping.
            unsafe {
                self.start.add(self.next * self.size).write_volatile(1);
                self.next = (self.next + 1) % Self::COUNT;
                if self.next == 0 {
                    let length = Self::COUNT * self.size;
                    mm::madvise(self.start.cast(), length, Advice::LinuxDontNeed)
                        .expect("the mapping is ours");
                }
            }
        }
    }
}
