//! Holds an eBPF program that does nothing on a hook until SIGINT: the least that any tool costs there.

use std::{ffi::CString, io, process, thread, time::Duration};

use anyhow::Result;

#[derive(clap::Parser)]
pub struct Args {
    /// Raw tracepoints, such as sched_switch
    tracepoints: Vec<CString>,
    /// Overflows of this task's cpu-clock
    #[arg(long, value_name = "PID")]
    overflow: Option<i32>,
}

const FREQUENCY: u64 = 999;
const PROG_LOAD: i32 = 5;
const RAW_TRACEPOINT_OPEN: i32 = 17;
const PROG_TYPE_PERF_EVENT: u64 = 7;
const PROG_TYPE_RAW_TRACEPOINT: u64 = 17;
const PERF_EVENT_IOC_SET_BPF: u64 = 0x4004_2408;

pub fn run(args: Args) -> Result<()> {
    for name in &args.tracepoints {
        let program = load(PROG_TYPE_RAW_TRACEPOINT)?;
        bpf(RAW_TRACEPOINT_OPEN, &[name.as_ptr() as u64, program])?;
    }
    if let Some(pid) = args.overflow {
        // A perf_event_attr of 64 bytes: software event 0, with a period in nanoseconds.
        let attr: [u64; 8] = [1 | 64 << 32, 0, 1_000_000_000 / FREQUENCY, 0, 0, 0, 0, 0];
        let program = load(PROG_TYPE_PERF_EVENT)?;
        // SAFETY: the kernel only reads `attr`, and the ioctl takes a number.
        unsafe {
            let event = checked(libc::syscall(
                libc::SYS_perf_event_open,
                &attr,
                pid,
                -1,
                -1,
                0,
            ))?;
            checked(libc::syscall(
                libc::SYS_ioctl,
                event,
                PERF_EVENT_IOC_SET_BPF,
                program,
            ))?;
        }
    }
    thread::sleep(Duration::from_secs(120));
    process::exit(1)
}

fn load(kind: u64) -> Result<u64> {
    // r0 = 0; exit
    let code: [u64; 2] = [0xb7, 0x95];
    let count = code.len() as u64;
    bpf(
        PROG_LOAD,
        &[
            kind | count << 32,
            code.as_ptr() as u64,
            c"Dual MIT/GPL".as_ptr() as u64,
        ],
    )
}

fn bpf(command: i32, attr: &[u64]) -> Result<u64> {
    // SAFETY: these commands only read `attr` and what it points to, which the callers keep alive.
    checked(unsafe { libc::syscall(libc::SYS_bpf, command, attr.as_ptr(), size_of_val(attr)) })
}

fn checked(result: libc::c_long) -> Result<u64> {
    u64::try_from(result).map_err(|_| io::Error::last_os_error().into())
}
