//! What is done to a perf event once it is open.

use std::{
    io,
    os::fd::{AsFd, AsRawFd},
};

use perf_event_open_sys::ioctls;
use pmu_common::Reading;

fn check(status: i32) -> io::Result<()> {
    if status < 0 {
        Err(io::Error::last_os_error())
    } else {
        Ok(())
    }
}

pub fn enable(event: impl AsFd) -> io::Result<()> {
    // SAFETY: takes no address.
    check(unsafe { ioctls::ENABLE(event.as_fd().as_raw_fd(), 0) })
}

pub fn set_program(event: impl AsFd, program: impl AsFd) -> io::Result<()> {
    // SAFETY: takes no address.
    check(unsafe {
        ioctls::SET_BPF(
            event.as_fd().as_raw_fd(),
            program.as_fd().as_raw_fd() as u32,
        )
    })
}

/// Sends the event's records to another's buffer.
pub fn set_output(event: impl AsFd, buffer: impl AsFd) -> io::Result<()> {
    // SAFETY: takes no address.
    check(unsafe { ioctls::SET_OUTPUT(event.as_fd().as_raw_fd(), buffer.as_fd().as_raw_fd()) })
}

pub fn id(event: impl AsFd) -> io::Result<u64> {
    let mut id = 0;
    // SAFETY: the kernel writes one word.
    check(unsafe { ioctls::ID(event.as_fd().as_raw_fd(), &mut id) }).map(|()| id)
}

/// For an event whose `read_format` is both times. One that lost its counter for good reads as zeros.
pub fn read(event: impl AsFd) -> io::Result<Reading> {
    let mut reading = Reading::default();
    rustix::io::read(event, bytemuck::bytes_of_mut(&mut reading))?;
    Ok(reading)
}
