//! `PMUTRACE_LOG=info` prints what the session loads; `debug` adds the programs' own messages.

use std::os::fd::OwnedFd;

use crate::{host::process::descriptor_info, say};

struct ToStderr;

impl log::Log for ToStderr {
    fn enabled(&self, metadata: &log::Metadata) -> bool {
        metadata.target().starts_with("pmu")
    }

    fn log(&self, record: &log::Record) {
        if self.enabled(record.metadata()) {
            say!("[{}] {}", record.target(), record.args());
        }
    }

    fn flush(&self) {}
}

pub fn init() {
    let level = std::env::var("PMUTRACE_LOG")
        .ok()
        .and_then(|level| level.trim().parse().ok());
    if let Some(level) = level.filter(|_| log::set_logger(&ToStderr).is_ok()) {
        log::set_max_level(level);
    }
}

pub type KernelLog = aya_log::EbpfLogger<&'static dyn log::Log>;

/// `program` is any that logs.
pub fn of_kernel(program: &OwnedFd) -> Option<KernelLog> {
    log::log_enabled!(log::Level::Debug)
        .then(|| KernelLog::init_from_id(descriptor_info(program, "prog_id") as u32).ok())?
}
