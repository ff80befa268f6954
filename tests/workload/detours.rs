//! Work that is reached through the C library, a signal handler, the vDSO, a thread and recursion.

use std::{
    ffi::{c_int, c_void},
    hint::black_box,
    thread,
    time::{Duration, Instant},
};

use anyhow::Result;

use crate::work;

const TIME: Duration = Duration::from_millis(100);

pub fn run() -> Result<()> {
    by_callback();
    by_signal();
    by_vdso();
    work::descend(300, &mut hot);
    thread::scope(|scope| _ = scope.spawn(by_thread));
    Ok(())
}

#[inline(never)]
fn hot() {
    work::burn(TIME);
    black_box(());
}

#[inline(never)]
fn by_callback() {
    extern "C" fn compare(_: *const c_void, _: *const c_void) -> c_int {
        hot();
        black_box(0)
    }
    // SAFETY: the array has two elements of one byte.
    unsafe { libc::qsort([2_u8, 1].as_mut_ptr().cast(), 2, 1, Some(compare)) };
    black_box(());
}

#[inline(never)]
fn by_signal() {
    extern "C" fn handler(_: c_int) {
        hot();
        black_box(());
    }
    // SAFETY: the handler interrupts only `raise`, and takes no lock.
    unsafe {
        libc::signal(libc::SIGUSR1, handler as *const () as usize);
        libc::raise(libc::SIGUSR1);
    }
    black_box(());
}

#[inline(never)]
fn by_vdso() {
    let end = work::thread_cpu_ns() + TIME.as_nanos() as u64;
    while work::thread_cpu_ns() < end {
        (0..1000).for_each(|_| _ = black_box(Instant::now()));
    }
}

#[inline(never)]
fn by_thread() {
    hot();
    black_box(());
}
