//! Everything that a machine says about its events, each part read when it is first needed.

use std::{
    io,
    path::{Path, PathBuf},
    sync::OnceLock,
};

use anyhow::{Result, anyhow};

use super::{
    counters, cpuid, event_dir,
    files::setting,
    pmu,
    tracefs::{self, Tracefs},
};
use crate::{
    bad_input,
    event::{
        Alias, CpuId, Encoding, Format, Machine, Pmu, Scope, Tracepoint, generic, hardware,
        vendor::{VendorTable, builtin},
    },
};

const SYSFS: &str = "/sys";
const DEVICES: &str = "bus/event_source/devices";
/// Nearly every CPU has this many programmable counters, and every Arm server core six.
const USUAL_COUNTERS: u32 = if cfg!(target_arch = "aarch64") { 6 } else { 4 };
/// The kernel numbers `cpu_atom` at boot, so without sysfs this is only an example.
const ASSUMED_ATOM_TYPE: u32 = 10;

#[derive(Default)]
pub struct Catalog {
    /// `None` for a machine that is known only by its CPU.
    sysfs: Option<PathBuf>,
    given_cpu: Option<CpuId>,
    event_dir: Option<PathBuf>,
    is_this_host: bool,
    pmus: OnceLock<(Vec<Pmu>, Vec<Details>)>,
    tracefs: OnceLock<io::Result<Tracefs>>,
    tracepoint_names: OnceLock<io::Result<Vec<String>>>,
}

/// The parts of a PMU that most runs never read.
#[derive(Clone, Default)]
struct Details {
    formats: OnceLock<Vec<Format>>,
    cpu: OnceLock<Option<CpuId>>,
    vendor_table: OnceLock<VendorTable>,
}

impl Catalog {
    pub fn of_this_host(event_dir: Option<&Path>) -> Self {
        let event_dir = event_dir.map(Path::to_owned);
        Self {
            sysfs: Some(SYSFS.into()),
            event_dir,
            is_this_host: true,
            ..Self::default()
        }
    }

    /// Another machine, by a copy of its /sys, its CPU or both. With neither it is this one.
    pub fn of(sysfs: Option<&Path>, cpu: Option<CpuId>, event_dir: Option<&Path>) -> Result<Self> {
        if let Some(sysfs) = sysfs.filter(|sysfs| !sysfs.join(DEVICES).is_dir()) {
            return Err(bad_input!(
                "{} is not a copy of /sys: it has no {DEVICES}",
                sysfs.display()
            ));
        }
        let catalog = match (sysfs, cpu) {
            (sysfs, None) if sysfs.is_none_or(|sysfs| sysfs == Path::new(SYSFS)) => {
                Self::of_this_host(event_dir)
            }
            (sysfs, given_cpu) => Self {
                sysfs: sysfs.map(Path::to_owned),
                given_cpu,
                event_dir: event_dir.map(Path::to_owned),
                ..Self::default()
            },
        };
        catalog.check_event_dir()?;
        Ok(catalog)
    }

    pub fn is_this_host(&self) -> bool {
        self.is_this_host
    }

    fn folder(&self, pmu: &Pmu) -> PathBuf {
        self.sysfs
            .clone()
            .unwrap_or_default()
            .join(DEVICES)
            .join(&pmu.name)
    }

    fn scanned(&self) -> &(Vec<Pmu>, Vec<Details>) {
        self.pmus.get_or_init(|| {
            let mut pmus = self
                .sysfs
                .as_ref()
                .map(|sysfs| pmu::scan(&sysfs.join(DEVICES)))
                .unwrap_or_default();
            // Hardware events then still resolve, and opening them tells why they cannot count.
            if pmus.iter().all(|pmu| pmu.scope != Scope::Core) {
                pmus.extend(self.assumed_cores());
            }
            let details = vec![Details::default(); pmus.len()];
            (pmus, details)
        })
    }

    fn assumed_cores(&self) -> Vec<Pmu> {
        let core = |name: &str, kind| Pmu {
            name: name.to_owned(),
            kind,
            scope: Scope::Core,
            cpus: None,
            aliases: Vec::new(),
            assumed: true,
        };
        let table = self
            .given_cpu
            .as_ref()
            .and_then(|cpu| self.load_table(Some(cpu)).ok());
        match table
            .unwrap_or_default()
            .events()
            .iter()
            .any(|event| event.pmu == "cpu_atom")
        {
            true => vec![
                core("cpu_core", generic::TYPE_RAW),
                core("cpu_atom", ASSUMED_ATOM_TYPE),
            ],
            false => vec![core("cpu", generic::TYPE_RAW)],
        }
    }

    fn details(&self, wanted: impl Fn(&Pmu) -> bool) -> Option<(&Pmu, &Details)> {
        let (pmus, details) = self.scanned();
        pmus.iter().zip(details).find(|(pmu, _)| wanted(pmu))
    }

    /// A core PMU has its own CPU and table. Any other goes by the first core's.
    fn core_details(&self, pmu: &Pmu) -> Option<(&Pmu, &Details)> {
        self.details(|core| {
            core.scope == Scope::Core && (pmu.scope != Scope::Core || core.name == pmu.name)
        })
    }

    fn load_table(&self, cpu: Option<&CpuId>) -> Result<VendorTable> {
        let builtin = cpu.map(builtin::table).transpose()?.unwrap_or_default();
        let Some(dir) = &self.event_dir else {
            return Ok(builtin);
        };
        let mut events = event_dir::events(dir, cpu, &builtin)?;
        events.extend_from_slice(builtin.events());
        Ok(VendorTable::new(&builtin.model, events))
    }

    fn tracefs(&self) -> Result<&Tracefs> {
        let open = || match self.sysfs.as_deref().map(Tracefs::under) {
            Some(Err(_)) if self.is_this_host => Tracefs::detached(),
            Some(mounted) => mounted,
            None => Err(io::ErrorKind::NotFound.into()),
        };
        self.tracefs
            .get_or_init(open)
            .as_ref()
            .map_err(|error| self.no_tracefs(error))
    }

    fn no_tracefs(&self, error: &io::Error) -> anyhow::Error {
        match self.is_this_host {
            true => anyhow!(
                "tracefs, which lists the tracepoints, cannot be read: {error}; without root only exact names work"
            ),
            false => anyhow!(
                "the tracepoints of another machine are known only from kernel/tracing in its --sysfs"
            ),
        }
    }
}

impl Machine for Catalog {
    fn pmus(&self) -> &[Pmu] {
        &self.scanned().0
    }

    fn formats(&self, pmu: &Pmu) -> &[Format] {
        let read = || match pmu.assumed {
            true => hardware::usual_formats(self.cpu(pmu)),
            false => pmu::formats(&self.folder(pmu)),
        };
        let found = self.details(|known| known.name == pmu.name);
        found.map_or(&[], |(_, details)| details.formats.get_or_init(read))
    }

    fn alias(&self, pmu: &Pmu, name: &str) -> Result<Alias> {
        pmu::alias(&self.folder(pmu), name)
    }

    fn cpu(&self, pmu: &Pmu) -> Option<&CpuId> {
        let (core, details) = self.core_details(pmu)?;
        let arm = || {
            cpuid::arm(
                self.sysfs.as_ref()?,
                core.cpus.iter().flatten().next().copied().unwrap_or(0),
            )
        };
        let read = || {
            self.given_cpu
                .clone()
                .or_else(|| self.is_this_host.then(cpuid::x86)?)
                .or_else(arm)
        };
        details.cpu.get_or_init(read).as_ref()
    }

    fn vendor_table(&self, pmu: &Pmu) -> Result<&VendorTable> {
        let (_, details) = self
            .core_details(pmu)
            .ok_or_else(|| anyhow!("{} is unknown", pmu.name))?;
        if let Some(table) = details.vendor_table.get() {
            return Ok(table);
        }
        let table = self.load_table(self.cpu(pmu))?;
        Ok(details.vendor_table.get_or_init(|| table))
    }

    fn has_event_dir(&self) -> bool {
        self.event_dir.is_some()
    }

    fn smt(&self) -> bool {
        let active = |sysfs: &PathBuf| setting(sysfs.join("devices/system/cpu/smt/active")) == "1";
        self.sysfs.as_ref().is_some_and(active)
    }

    fn slots(&self, pmu: &Pmu) -> Option<u64> {
        let text = setting(self.folder(pmu).join("caps/slots"));
        u64::from_str_radix(text.trim_start_matches("0x"), 16)
            .ok()
            .filter(|&slots| slots > 0)
    }

    fn free_counters(&self) -> usize {
        let stated = self.is_this_host.then(cpuid::counters).flatten();
        let all = stated.map_or(USUAL_COUNTERS, |counters| counters.programmable);
        all.saturating_sub((self.is_this_host && counters::watchdog_is_on()).into()) as usize
    }

    fn opens(&self, encoding: &Encoding) -> Option<bool> {
        let on_core = hardware::core_of(encoding, self);
        match on_core.is_some_and(|pmu| pmu.assumed) && self.sysfs.is_some() {
            true => Some(false),
            false => self.is_this_host.then(|| counters::exists(encoding)),
        }
    }

    fn tracepoint_names(&self) -> Result<&[String]> {
        let tracefs = self.tracefs()?;
        let names = self.tracepoint_names.get_or_init(|| tracefs.names());
        names.as_deref().map_err(|error| self.no_tracefs(error))
    }

    fn tracepoint(&self, category: &str, name: &str) -> Result<Option<Tracepoint>> {
        let in_btf = || self.is_this_host && tracefs::in_btf(name);
        Ok(match self.tracefs() {
            Ok(tracefs) => tracefs.find(category, name),
            Err(_) => in_btf().then_some(Tracepoint {
                id: None,
                attachable: true,
            }),
        })
    }
}
