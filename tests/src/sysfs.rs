//! Made-up copies of /sys, for CPUs that are not at hand. pmutrace and perf both read them.

use std::{fs, path::Path, process::Command};

use anyhow::Result;
use tempfile::TempDir;

use crate::pmutrace;

const INTEL: &str = "event=config:0-7 umask=config:8-15 edge=config:18 pc=config:19 any=config:21 inv=config:23 \
    cmask=config:24-31 in_tx=config:32 offcore_rsp=config1:0-63 ldlat=config1:0-15 frontend=config1:0-23";
const INTEL_EVENTS: &str = "cpu-cycles=event=0x3c instructions=event=0xc0 cache-references=event=0x2e,umask=0x4f \
    cache-misses=event=0x2e,umask=0x41 branch-instructions=event=0xc4 branch-misses=event=0xc5 \
    bus-cycles=event=0x3c,umask=0x01 ref-cycles=event=0x00,umask=0x03 mem-loads=event=0xcd,umask=0x1,ldlat=3";
const INTEL_BOX: &str =
    "event=config:0-7 umask=config:8-15 edge=config:18 inv=config:23 thresh=config:24-31";
const AMD: &str =
    "event=config:0-7,32-35 umask=config:8-15 edge=config:18 inv=config:23 cmask=config:24-31";
const ARM: &str = "event=config:0-15 long=config1:0";
const ARM_EVENTS: &str = "cpu_cycles=event=0x0011 inst_retired=event=0x0008";

pub struct Sysfs {
    root: TempDir,
    /// Empty where sysfs tells it.
    pub cpuid: &'static str,
}

impl Sysfs {
    fn new(cpuid: &'static str) -> Result<Self> {
        let sysfs = Self {
            root: TempDir::new()?,
            cpuid,
        };
        for list in ["online", "possible", "present"] {
            sysfs.write(&format!("devices/system/cpu/{list}"), "0-3")?;
        }
        sysfs
            .pmu("software", 1, "", "")?
            .pmu("breakpoint", 5, "", "")?;
        Ok(sysfs)
    }

    pub fn sandy_bridge() -> Result<Self> {
        let sysfs = Self::new("GenuineIntel-6-2A-7")?;
        let stalls = "stalled-cycles-frontend=event=0x0e,umask=0x01,inv,cmask=0x01 stalled-cycles-backend=event=0xb1,umask=0x01,inv,cmask=0x01";
        sysfs.pmu("cpu", 4, INTEL, &format!("{INTEL_EVENTS} {stalls}"))?;
        Ok(sysfs)
    }

    /// Two packages, with two boxes of the memory controller.
    pub fn skylake_sp() -> Result<Self> {
        let sysfs = Self::new("GenuineIntel-6-55-4")?;
        sysfs.pmu("cpu", 4, INTEL, INTEL_EVENTS)?.pmu(
            "msr",
            1009,
            "event=config:0-63",
            "tsc=event=0x00 aperf=event=0x01",
        )?;
        let reads = "cas_count_read=event=0x04,umask=0x03 cas_count_read.scale=6.103515625e-5 cas_count_read.unit=MiB clockticks=event=0x00";
        let boxes = [
            ("imc_0", "", reads),
            ("imc_1", "", reads),
            ("cha_0", "tid_en=config:19 filter_tid=config1:0-8", ""),
            (
                "iio_0",
                "thresh=config:24-35 ch_mask=config:36-43 fc_mask=config:44-46",
                "",
            ),
            ("upi_0", "umask=config:8-15,32-43,45-55", ""),
            ("pcu", "occ_sel=config:14-15", ""),
            ("irp_0", "", ""),
            ("m2m_0", "", ""),
            ("m2pcie_0", "", ""),
            ("m3upi_0", "", ""),
            ("ubox", "", ""),
        ];
        for (kind, (name, formats, events)) in (1010..).zip(boxes) {
            let name = format!("uncore_{name}");
            sysfs
                .pmu(&name, kind, &format!("{INTEL_BOX} {formats}"), events)?
                .set(&name, "cpumask", "0,2")?;
        }
        Ok(sysfs)
    }

    pub fn alder_lake() -> Result<Self> {
        let sysfs = Self::new("GenuineIntel-6-97-2")?;
        let slots = "slots=event=0x00,umask=0x4 topdown-retiring=event=0x00,umask=0x80 topdown-bad-spec=event=0x00,umask=0x81 \
            topdown-fe-bound=event=0x00,umask=0x82 topdown-be-bound=event=0x00,umask=0x83";
        sysfs
            .pmu("cpu_core", 4, INTEL, &format!("{INTEL_EVENTS} {slots}"))?
            .set("cpu_core", "cpus", "0-1")?;
        sysfs
            .pmu("cpu_atom", 1010, INTEL, INTEL_EVENTS)?
            .set("cpu_atom", "cpus", "2-3")?;
        Ok(sysfs)
    }

    pub fn zen3() -> Result<Self> {
        Self::zen("AuthenticAMD-25-1-1")
    }

    pub fn zen4() -> Result<Self> {
        Self::zen("AuthenticAMD-25-11-1")
    }

    fn zen(cpuid: &'static str) -> Result<Self> {
        let sysfs = Self::new(cpuid)?;
        sysfs.pmu(
            "cpu",
            4,
            AMD,
            "cpu-cycles=event=0x76 instructions=event=0xc0 cache-misses=event=0x64,umask=0x09",
        )?;
        let l3 = "event=config:0-7 umask=config:8-15 coreid=config:42-44 enallslices=config:46 enallcores=config:47 sliceid=config:48-50 threadmask=config:56-57";
        sysfs
            .pmu("amd_l3", 1010, l3, "")?
            .set("amd_l3", "cpumask", "0")?;
        sysfs
            .pmu(
                "amd_df",
                1011,
                "event=config:0-7,32-37 umask=config:8-15,24-27",
                "",
            )?
            .set("amd_df", "cpumask", "0")?;
        Ok(sysfs)
    }

    /// Cortex-A55 and A76, and a cluster PMU that also has an event named `cycles`.
    pub fn big_little() -> Result<Self> {
        let sysfs = Self::new("")?;
        for (name, kind, cpus, midr) in [
            ("armv8_cortex_a55", 8, [0, 1], 0x412f_d050),
            ("armv8_cortex_a76", 9, [2, 3], 0x414f_d0b0),
        ] {
            sysfs.pmu(name, kind, ARM, ARM_EVENTS)?.set(
                name,
                "cpus",
                &format!("{}-{}", cpus[0], cpus[1]),
            )?;
            for cpu in cpus {
                sysfs.write(
                    &format!("devices/system/cpu/cpu{cpu}/regs/identification/midr_el1"),
                    &format!("{midr:#018x}"),
                )?;
            }
        }
        sysfs
            .pmu("arm_dsu_0", 10, "event=config:0-31", "cycles=event=0x11")?
            .set("arm_dsu_0", "cpumask", "0")?;
        Ok(sysfs)
    }

    pub fn path(&self) -> &Path {
        self.root.path()
    }

    /// `pmutrace WORDS` about this machine.
    pub fn pmutrace(&self, words: &str) -> Command {
        let mut command = pmutrace(words);
        command.arg("--sysfs").arg(self.path());
        if !self.cpuid.is_empty() {
            command.args(["--cpuid", self.cpuid]);
        }
        command
    }

    pub fn write(&self, path: &str, line: &str) -> Result<&Self> {
        let path = self.path().join(path);
        fs::create_dir_all(path.parent().unwrap_or(self.path()))?;
        fs::write(path, format!("{line}\n"))?;
        Ok(self)
    }

    /// Writes one of a PMU's files.
    pub fn set(&self, pmu: &str, file: &str, line: &str) -> Result<&Self> {
        self.write(&format!("bus/event_source/devices/{pmu}/{file}"), line)
    }

    /// `formats` and `events` are lists of `FILE=CONTENT`.
    fn pmu(&self, name: &str, kind: u32, formats: &str, events: &str) -> Result<&Self> {
        for (folder, files) in [("format", formats), ("events", events)] {
            for (file, line) in files
                .split_whitespace()
                .filter_map(|file| file.split_once('='))
            {
                self.set(name, &format!("{folder}/{file}"), line)?;
            }
        }
        self.set(name, "type", &kind.to_string())
    }
}
