//! The flags that say which machine `list` and `explain` answer for.

use std::path::PathBuf;

use anyhow::Result;

use crate::{event::CpuId, host::Catalog};

#[derive(clap::Args)]
#[command(next_help_heading = "Machine")]
pub struct MachineFlags {
    /// Answer for another host, from a copy of its /sys
    #[arg(long, value_name = "DIR")]
    sysfs: Option<PathBuf>,
    /// Answer for this CPU: GenuineIntel-6-55-4, AuthenticAMD-25-11-1, or a MIDR such as 0x410fd401
    #[arg(long, value_name = "ID")]
    cpuid: Option<CpuId>,
    /// A folder of perfmon or pmu-events JSON, for newer CPUs and the makers' descriptions
    #[arg(long, value_name = "DIR")]
    event_dir: Option<PathBuf>,
}

impl MachineFlags {
    pub fn catalog(&self) -> Result<Catalog> {
        Catalog::of(
            self.sysfs.as_deref(),
            self.cpuid.clone(),
            self.event_dir.as_deref(),
        )
    }
}
