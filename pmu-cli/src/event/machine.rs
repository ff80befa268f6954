//! What resolving a name needs to know about a machine. `host::Catalog` supplies it.

use anyhow::Result;

use super::{CpuId, Encoding, Format, vendor::VendorTable};

pub trait Machine {
    /// Sorted by name, with numbered boxes in numeric order.
    fn pmus(&self) -> &[Pmu];
    fn formats(&self, pmu: &Pmu) -> &[Format];
    /// `name` is one of `pmu.aliases`.
    fn alias(&self, pmu: &Pmu, name: &str) -> Result<Alias>;
    /// On Arm, each core PMU may have a CPU of its own.
    fn cpu(&self, pmu: &Pmu) -> Option<&CpuId>;
    fn vendor_table(&self, pmu: &Pmu) -> Result<&VendorTable>;
    fn has_event_dir(&self) -> bool;
    /// Whether two hardware threads share each core.
    fn smt(&self) -> bool;
    /// The issue slots in a cycle, as an Arm PMU states them.
    fn slots(&self, pmu: &Pmu) -> Option<u64>;
    /// The programmable counters that a group can count on getting.
    fn free_counters(&self) -> usize;
    /// `None` when only trying could tell, and the machine is not this one.
    fn opens(&self, encoding: &Encoding) -> Option<bool>;
    /// Every tracepoint, as `category:name`.
    fn tracepoint_names(&self) -> Result<&[String]>;
    /// Looks up one tracepoint by its exact name, which is cheaper than listing them.
    fn tracepoint(&self, category: &str, name: &str) -> Result<Option<Tracepoint>>;

    /// A bad `--event-dir` is an error even when no event needs it.
    fn check_event_dir(&self) -> Result<()> {
        if self.has_event_dir() {
            for pmu in self.core_pmus() {
                self.vendor_table(pmu)?;
            }
        }
        Ok(())
    }

    /// The first core's CPU, for a message.
    fn cpu_in_words(&self) -> String {
        match self.core_pmus().first().and_then(|pmu| self.cpu(pmu)) {
            Some(cpu) => cpu.to_string(),
            None => "which is unknown; name it with --cpuid".to_owned(),
        }
    }

    fn core_pmus(&self) -> Vec<&Pmu> {
        let pmus = self.pmus().iter();
        pmus.filter(|pmu| pmu.scope == Scope::Core).collect()
    }
}

/// A performance monitoring unit: a folder in /sys/bus/event_source/devices.
#[derive(Clone, Debug)]
pub struct Pmu {
    pub name: String,
    /// `perf_event_attr.type`.
    pub kind: u32,
    pub scope: Scope,
    pub cpus: Option<Vec<u32>>,
    /// The names in its `events` folder.
    pub aliases: Vec<String>,
    /// sysfs does not have it; it stands for the counters that the CPU would have.
    pub assumed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// The CPU's own counters. A hybrid CPU has one such PMU for each type of core.
    Core,
    /// Counts for a package or device, and is read on the CPUs in its `cpumask`.
    Uncore,
    /// Follows tasks as a core PMU does: `msr`, `software`, `ibs_op`.
    Task,
}

/// An event that a PMU names in sysfs.
#[derive(Clone, Debug)]
pub struct Alias {
    pub terms: String,
    pub scale: f64,
    pub unit: String,
}

#[derive(Clone, Copy, Debug)]
pub struct Tracepoint {
    /// Unknown without access to tracefs.
    pub id: Option<u64>,
    /// Compiled into the kernel, so a BPF program can attach to it by name.
    pub attachable: bool,
}

impl Pmu {
    /// The name without a box's number: `uncore_imc` for `uncore_imc_3`.
    pub fn family(&self) -> &str {
        let is_number = |suffix: &str| {
            // Some Arm devices are numbered by their address, in hex; `cortex_a53` is no number.
            let radix = if suffix.len() > 2 && self.scope != Scope::Core {
                16
            } else {
                10
            };
            !suffix.is_empty() && suffix.chars().all(|c| c.is_digit(radix))
        };
        match self.name.rsplit_once('_') {
            Some((family, suffix)) if is_number(suffix) => family,
            _ => &self.name,
        }
    }

    /// As in perf, `uncore_` and a box's number may be left out, and globs match.
    pub fn answers_to(&self, pattern: &str) -> bool {
        let names = [self.name.as_str(), self.family()];
        let short = names.iter().filter_map(|name| name.strip_prefix("uncore_"));
        short
            .chain(names)
            .any(|name| super::glob::matches(pattern, name))
    }
}
