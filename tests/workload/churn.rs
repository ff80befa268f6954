//! Cgroups and tasks that come, go and change, each with a known number of faults.

use std::{
    ffi::CStr,
    fs,
    hint::spin_loop,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::Command,
    sync::atomic::{AtomicUsize, Ordering::SeqCst},
    thread,
    time::Duration,
};

use anyhow::{Result, ensure};
use rustix::process::Pid;

use crate::work::{self, Pages};

#[derive(clap::Parser)]
pub struct Args {
    /// For each visit, or each life
    faults: u64,
    #[command(subcommand)]
    kind: Kind,
}

#[derive(clap::Subcommand)]
enum Kind {
    /// Makes, visits and removes cgroups below `parent`, named `job-0` up to `names` and over again
    Cgroups {
        visits: u32,
        names: u32,
        parent: PathBuf,
    },
    /// A thread that never sleeps is moved through these cgroups by another
    Moved { cgroups: Vec<PathBuf> },
    /// Processes named `first` and `second` have the same pid, one after the other
    ReusedPid,
    /// The main thread exits, and then the thread `survivor` works
    LeaderExits,
    /// A thread other than the main one works, and then executes `program faults N`
    ThreadExecs { program: PathBuf },
}

pub fn run(Args { faults, kind }: Args) -> Result<()> {
    match kind {
        Kind::Cgroups {
            visits,
            names,
            parent,
        } => passing_cgroups(&parent, visits, names, faults),
        Kind::Moved { cgroups } => moved(&cgroups, faults),
        Kind::ReusedPid => reused_pid(faults),
        Kind::LeaderExits => leader_exits(faults),
        Kind::ThreadExecs { program } => thread_execs(program, faults),
    }
}

fn enter(cgroup: &Path) -> Result<()> {
    Ok(fs::write(cgroup.join("cgroup.procs"), "0")?)
}

fn passing_cgroups(parent: &Path, visits: u32, names: u32, faults: u64) -> Result<()> {
    let mut pages = Pages::new()?;
    for visit in 0..visits {
        let job = parent.join(format!("job-{}", visit % names));
        fs::create_dir(&job)?;
        enter(&job)?;
        pages.fault(faults);
        enter(parent)?;
        fs::remove_dir(&job)?;
    }
    Ok(())
}

fn moved(cgroups: &[PathBuf], faults: u64) -> Result<()> {
    let (moves, done) = (AtomicUsize::new(0), AtomicUsize::new(0));
    thread::scope(|scope| {
        scope.spawn(|| {
            let mut pages = Pages::new().expect("memory");
            for step in 1..=cgroups.len() {
                while moves.load(SeqCst) < step {
                    spin_loop();
                }
                // pmutrace hears of the move on another CPU, and needs a moment to reach this one.
                work::spin_for(Duration::from_millis(100));
                pages.fault(faults);
                done.store(step, SeqCst);
            }
        });
        for cgroup in cgroups {
            enter(cgroup).expect("the cgroup exists");
            let step = moves.fetch_add(1, SeqCst) + 1;
            while done.load(SeqCst) < step {
                thread::sleep(Duration::from_millis(1));
            }
        }
    });
    Ok(())
}

fn life(name: &CStr, faults: u64) -> Result<()> {
    rustix::thread::set_name(name)?;
    Pages::new()?.fault(faults);
    Ok(())
}

fn reused_pid(faults: u64) -> Result<()> {
    let first = work::fork(|| life(c"first", faults))?;
    work::wait(first)?;
    let wanted = [first.as_raw_pid()];
    // `struct clone_args`, with `exit_signal`, `set_tid` and `set_tid_size`.
    let mut arguments = [0_u64; 10];
    (arguments[4], arguments[8], arguments[9]) = (libc::SIGCHLD as u64, wanted.as_ptr() as u64, 1);
    // SAFETY: this is a fork by a process with one thread, and the child only works and exits.
    let second = unsafe {
        match libc::syscall(
            libc::SYS_clone3,
            arguments.as_ptr(),
            size_of_val(&arguments),
        ) {
            0 => libc::_exit(life(c"second", 2 * faults).is_err().into()),
            pid => pid as i32,
        }
    };
    ensure!(
        Pid::from_raw(second.max(0)) == Some(first),
        "the pid was not free"
    );
    work::wait(first)
}

fn leader_exits(faults: u64) -> Result<()> {
    thread::spawn(move || {
        let is_zombie =
            || fs::read_to_string("/proc/self/stat").is_ok_and(|stat| stat.contains(") Z "));
        while !is_zombie() {
            thread::sleep(Duration::from_millis(1));
        }
        // Long enough for a tool that takes the main thread's end for the process's to stop.
        thread::sleep(Duration::from_millis(200));
        std::process::exit(life(c"survivor", faults).is_err().into());
    });
    // SAFETY: the other thread uses nothing on this one's stack.
    unsafe { libc::syscall(libc::SYS_exit, 0) };
    unreachable!("the thread has exited")
}

fn thread_execs(program: PathBuf, faults: u64) -> Result<()> {
    let thread = thread::spawn(move || {
        life(c"before", faults)?;
        Err(Command::new(program)
            .args(["faults", &faults.to_string()])
            .exec()
            .into())
    });
    thread.join().expect("the thread does not panic")
}
