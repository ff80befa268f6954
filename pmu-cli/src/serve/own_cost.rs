//! What pmutrace itself takes, under the names that every Prometheus client uses.

use std::fs;

use rustix::time::{ClockId, clock_gettime};

use super::exposition::Exposition;

pub fn write(page: &mut Exposition) {
    let cpu = clock_gettime(ClockId::ProcessCPUTime);
    page.family(
        "process_cpu_seconds_total",
        "pmutrace's user and system time.",
    )
    .sample(&[], cpu.tv_sec as f64 + cpu.tv_nsec as f64 / 1e9);
    if let Some(bytes) = resident_bytes() {
        page.family(
            "process_resident_memory_bytes",
            "pmutrace's resident memory.",
        )
        .sample(&[], bytes);
    }
    if let Ok(descriptors) = fs::read_dir("/proc/self/fd") {
        page.family("process_open_fds", "pmutrace's open file descriptors.")
            .sample(&[], descriptors.count());
    }
}

fn resident_bytes() -> Option<usize> {
    let statm = fs::read_to_string("/proc/self/statm").ok()?;
    let pages: usize = statm.split(' ').nth(1)?.parse().ok()?;
    Some(pages * rustix::param::page_size())
}
