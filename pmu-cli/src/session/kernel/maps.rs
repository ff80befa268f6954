//! Creates the maps, at the sizes that a run needs.

use std::{
    collections::HashMap,
    os::fd::{AsFd, OwnedFd},
};

use anyhow::Result;
use aya::maps::MapData;
use aya_obj::{EbpfSectionKind, generated::BPF_F_MMAPABLE};
use pmu_common::{Cell, Config, Reading, SCRATCH_LEVELS, Slot};

use super::features::refusal;
use crate::{
    host::process::descriptor_info,
    session::blueprint::Sizes,
    sys::bpf::{self, Map},
};

pub struct Maps(HashMap<String, Map>);

impl Maps {
    pub(super) fn create<'a>(
        definitions: impl IntoIterator<Item = (&'a String, &'a mut aya_obj::Map)>,
        config: &Config,
        sizes: &Sizes,
        btf: &OwnedFd,
    ) -> Result<Self> {
        let mut maps = HashMap::new();
        for (name, definition) in definitions {
            resize(name, definition, config, sizes);
            let map = create(name, definition, btf)
                .map_err(|error| refusal(&format!("create the map {name}"), &error))?;
            maps.insert(name.clone(), map);
        }
        Ok(Self(maps))
    }

    /// Panics for a name that is not in the object.
    pub fn get(&self, name: &str) -> &Map {
        &self.0[name]
    }

    pub fn bytes(&self) -> u64 {
        self.0
            .values()
            .map(|map| descriptor_info(map, "memlock"))
            .sum()
    }
}

fn resize(name: &str, definition: &mut aya_obj::Map, config: &Config, sizes: &Sizes) {
    let page = rustix::param::page_size() as u32;
    let entries = match name {
        "RECORDS" | "CPUS" => config.cpus,
        "COUNTERS" => config.cpus * config.counter_count,
        "SCRATCH" => config.cpus * SCRATCH_LEVELS,
        "DOORBELL" => page,
        "AYA_LOGS" if !log::log_enabled!(log::Level::Debug) => page,
        "PACES" => sizes.paces,
        "SENT" => sizes.sent_buckets,
        "TALLIES" => 2 * sizes.tallies,
        "GO_CALLS" => sizes.go_calls,
        "READINGS" => {
            let readings = config.counter_count.max(1) as usize * size_of::<Reading>();
            definition.set_value_size((size_of::<Cell<Slot, ()>>() + readings) as u32);
            2 * sizes.readings
        }
        _ => {
            if let aya_obj::Map::Legacy(map) = definition
                && map.section_kind == EbpfSectionKind::Bss
            {
                map.def.map_flags |= BPF_F_MMAPABLE;
            }
            return;
        }
    };
    definition.set_max_entries(entries.max(1));
}

pub(super) fn create(name: &str, definition: &aya_obj::Map, btf: &OwnedFd) -> std::io::Result<Map> {
    if matches!(name, "RECORDS" | "COUNTERS") {
        return Map::new(bpf::create_perf_event_array(definition.max_entries())?);
    }
    let created = MapData::create(definition.clone(), name, Some(btf.as_fd())).map_err(
        |error| match error {
            aya::maps::MapError::CreateError { io_error, .. } => io_error,
            other => std::io::Error::other(other),
        },
    )?;
    let map = Map::new(created.fd().as_fd().try_clone_to_owned()?)?;
    if definition.section_kind() == EbpfSectionKind::Rodata {
        map.set(&0u32, definition.data())?;
        map.freeze()?;
    }
    Ok(map)
}
