//! The programs that pmutrace runs itself, to have charged what is still going on.

use std::{
    fs::File,
    io::{self, Read},
    os::fd::OwnedFd,
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result};
use pmu_common::{FLUSHED, Flush};

use super::Programs;
use crate::{host::btf::Btf, session::blueprint::Blueprint, sys::bpf};

const FLUSH_TRIES: u32 = 50_000;
const FLUSH_PAUSE: Duration = Duration::from_micros(50);

pub struct Control {
    flush: Arc<OwnedFd>,
    survey: Option<Arc<OwnedFd>>,
}

impl Control {
    pub fn load(programs: &mut Programs, blueprint: &Blueprint, kernel: &Btf) -> Result<Self> {
        Ok(Self {
            flush: programs.plain("flush")?,
            survey: blueprint
                .needs_survey()
                .then(|| programs.iterator("survey", blueprint.scheduler, kernel))
                .transpose()?,
        })
    }

    /// Charges the CPU's running slice, and puts the CPU in the state given.
    pub fn flush(&self, cpu: u32, arguments: &Flush) -> Result<()> {
        for _ in 0..FLUSH_TRIES {
            match bpf::run(&self.flush, arguments, Some(cpu)) {
                Ok(status) if status != FLUSHED => std::thread::sleep(FLUSH_PAUSE),
                // The CPU is offline; its last task was charged when it left.
                Err(error) if error.raw_os_error() == Some(libc::ENXIO) => return Ok(()),
                result => {
                    return result
                        .map(drop)
                        .with_context(|| format!("cannot read the counters of CPU {cpu}"));
                }
            }
        }
        anyhow::bail!(
            "cannot read the counters of CPU {cpu}: the kernel does not run the program there"
        )
    }

    /// Charges the waits that are still going on. Gives the records that this wrote.
    pub fn survey(&self) -> io::Result<Vec<u8>> {
        let mut written = Vec::new();
        if let Some(program) = &self.survey {
            let mut tasks = File::from(bpf::iterate(program)?);
            // The kernel takes a break after a million tasks.
            while tasks
                .read_to_end(&mut written)
                .is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
            {}
        }
        Ok(written)
    }
}
