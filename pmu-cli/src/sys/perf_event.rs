//! `perf_event_open`.

use std::{
    io,
    os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd},
};

use perf_event_open_sys::bindings::PERF_FLAG_FD_CLOEXEC;
pub use perf_event_open_sys::bindings::perf_event_attr;

use crate::event::{
    Encoding,
    generic::{TYPE_CACHE, TYPE_HARDWARE},
};

/// What to count. It is enabled, and takes no samples.
pub fn attr(encoding: &Encoding) -> perf_event_attr {
    let mut attr = perf_event_attr {
        type_: encoding.kind,
        size: size_of::<perf_event_attr>() as u32,
        config: encoding.config,
        config3: encoding.config3,
        bp_type: encoding.breakpoint_type,
        ..perf_event_attr::default()
    };
    attr.config1 = encoding.config1;
    attr.config2 = encoding.config2;
    attr.set_exclude_user(encoding.exclude_user.into());
    attr.set_exclude_kernel(encoding.exclude_kernel.into());
    attr.set_exclude_hv(encoding.exclude_hv.into());
    attr.set_exclude_idle(encoding.exclude_idle.into());
    attr.set_exclude_host(encoding.exclude_host.into());
    attr.set_exclude_guest(encoding.exclude_guest.into());
    attr.set_pinned(encoding.pinned.into());
    attr.set_exclusive(encoding.exclusive.into());
    attr.set_precise_ip(encoding.precise_ip.into());
    attr
}

/// `pid` is 0 for this thread and -1 for every task; `cpu` is -1 for any CPU.
pub fn open(
    attr: &perf_event_attr,
    pid: i32,
    cpu: i32,
    group: Option<BorrowedFd<'_>>,
) -> io::Result<OwnedFd> {
    let is_generic = [TYPE_HARDWARE, TYPE_CACHE].contains(&attr.type_);
    match open_as_given(attr, pid, cpu, group) {
        // arm64 takes a PMU's type in a generic event only from Linux 6.6. The CPU implies it.
        Err(error)
            if error.kind() == io::ErrorKind::NotFound
                && is_generic
                && attr.config >> 32 != 0
                && cpu >= 0 =>
        {
            let mut plain = *attr;
            plain.config &= u64::from(u32::MAX);
            open_as_given(&plain, pid, cpu, group)
        }
        opened => opened,
    }
}

fn open_as_given(
    attr: &perf_event_attr,
    pid: i32,
    cpu: i32,
    group: Option<BorrowedFd<'_>>,
) -> io::Result<OwnedFd> {
    let mut attr = *attr;
    attr.size = size_of::<perf_event_attr>() as u32;
    let group = group.map_or(-1, |fd| fd.as_raw_fd());
    // SAFETY: `attr` is a whole, writable attribute of the size that it states. The kernel checks
    // any address in it, and only reads from there.
    let fd = unsafe {
        perf_event_open_sys::perf_event_open(
            &mut attr,
            pid,
            cpu,
            group,
            PERF_FLAG_FD_CLOEXEC.into(),
        )
    };
    if fd < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the descriptor is new, so nothing else owns it.
    Ok(unsafe { OwnedFd::from_raw_fd(fd) })
}
