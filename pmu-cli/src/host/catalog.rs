//! Everything that a machine says about its events, each part read when it is first needed.

use std::{
    io,
    path::{Path, PathBuf},
    sync::OnceLock,
};

use anyhow::{Result, anyhow};

use super::{
    pmu,
    tracefs::{self, Tracefs},
};
use crate::event::{Alias, Format, Machine, Pmu, Scope, Tracepoint, generic};

pub struct Catalog {
    sysfs: PathBuf,
    pmus: OnceLock<Vec<Pmu>>,
    /// One for each PMU.
    formats: OnceLock<Vec<OnceLock<Vec<Format>>>>,
    tracefs: OnceLock<io::Result<Tracefs>>,
    tracepoint_names: OnceLock<io::Result<Vec<String>>>,
}

impl Catalog {
    pub fn of_this_host(_event_dir: Option<&Path>) -> Self {
        Self {
            sysfs: "/sys".into(),
            pmus: OnceLock::new(),
            formats: OnceLock::new(),
            tracefs: OnceLock::new(),
            tracepoint_names: OnceLock::new(),
        }
    }

    fn devices(&self) -> PathBuf {
        self.sysfs.join("bus/event_source/devices")
    }

    fn tracefs(&self) -> Result<&Tracefs> {
        let open = || Tracefs::under(&self.sysfs).or_else(|_| Tracefs::detached());
        self.tracefs.get_or_init(open).as_ref().map_err(no_tracefs)
    }
}

fn no_tracefs(error: &io::Error) -> anyhow::Error {
    anyhow!(
        "cannot read the list of tracepoints in tracefs: {error}; run as root, or give one exact CATEGORY:NAME"
    )
}

impl Machine for Catalog {
    fn pmus(&self) -> &[Pmu] {
        self.pmus.get_or_init(|| {
            let mut pmus = pmu::scan(&self.devices());
            // Hardware events then still resolve, and opening them tells why they cannot count.
            if pmus.iter().all(|pmu| pmu.scope != Scope::Core) {
                let name = "cpu".to_owned();
                pmus.push(Pmu {
                    name,
                    kind: generic::TYPE_RAW,
                    scope: Scope::Core,
                    cpus: None,
                    aliases: Vec::new(),
                });
            }
            pmus
        })
    }

    fn formats(&self, pmu: &Pmu) -> &[Format] {
        let cells = self
            .formats
            .get_or_init(|| vec![OnceLock::new(); self.pmus().len()]);
        let cell = self
            .pmus()
            .iter()
            .zip(cells)
            .find(|(known, _)| known.name == pmu.name);
        cell.map_or(&[], |(_, cell)| {
            cell.get_or_init(|| pmu::formats(&self.devices().join(&pmu.name)))
        })
    }

    fn alias(&self, pmu: &Pmu, name: &str) -> Result<Alias> {
        pmu::alias(&self.devices().join(&pmu.name), name)
    }

    fn tracepoint_names(&self) -> Result<&[String]> {
        let tracefs = self.tracefs()?;
        self.tracepoint_names
            .get_or_init(|| tracefs.names())
            .as_deref()
            .map_err(no_tracefs)
    }

    fn tracepoint(&self, category: &str, name: &str) -> Result<Option<Tracepoint>> {
        Ok(match self.tracefs() {
            Ok(tracefs) => tracefs.find(category, name),
            Err(_) => tracefs::in_btf(&self.sysfs, name).then_some(Tracepoint {
                id: None,
                attachable: true,
            }),
        })
    }
}
