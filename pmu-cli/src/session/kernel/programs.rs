//! Creates the maps, and loads copies of the programs.
//!
//! aya parses and links the object. Its loader is not used, since it cannot load a program twice
//! with different constants, and it builds all of the kernel's BTF first.

use std::{
    collections::HashMap,
    os::fd::{AsFd, AsRawFd, OwnedFd},
    sync::Arc,
};

use anyhow::{Context, Result, anyhow};
use aya::maps::MapData;
use aya_obj::{
    EbpfSectionKind, Object, ProgramSection,
    btf::BtfFeatures,
    generated::{BPF_F_MMAPABLE, BPF_PSEUDO_MAP_VALUE, bpf_attach_type, bpf_prog_type},
};
use bytemuck::{Zeroable, bytes_of};
use pmu_common::{Cell, Config, Hook, Reading, SCRATCH_LEVELS, Slot};

use super::{
    features::{TASK_ITERATOR, refusal, require_helpers},
    specialize::specialize,
};
use crate::{
    host::{btf::Btf, process::descriptor_info},
    session::blueprint::Sizes,
    sys::bpf::{self, Map},
};

static OBJECT: &[u8] = aya::include_bytes_aligned!("../../../bpf/pmu-ebpf.o");
const HOOK: &str = ".rodata.hook";
const LOAD_WIDE: u8 = 0x18;

pub struct Maps(HashMap<String, Map>);

impl Maps {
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

pub struct Programs {
    object: Object,
    btf: OwnedFd,
    hook_definition: aya_obj::Map,
    /// The contents of the other frozen maps, by descriptor.
    constants: HashMap<i32, Vec<u8>>,
    pub maps: Arc<Maps>,
    loaded: HashMap<(&'static str, Hook), Arc<OwnedFd>>,
}

impl Programs {
    pub fn new(config: &Config, sizes: &Sizes) -> Result<Self> {
        let mut object = Object::parse(OBJECT)?;
        // The verifier drops what a level of 0 turns off.
        let level = [if log::log_enabled!(log::Level::Debug) {
            u8::MAX
        } else {
            0
        }];
        object.patch_map_data(
            [
                ("CONFIG", (bytes_of(config), true)),
                ("AYA_LOG_LEVEL", (&level[..], true)),
            ]
            .into(),
        )?;
        // What Linux 5.15 understands.
        let features = BtfFeatures::new(true, true, true, false, true, false, false, false);
        let btf = object
            .fixup_and_sanitize_btf(&features)?
            .context("the eBPF object has no BTF")?;
        let btf = bpf::load_btf(&btf.to_bytes()).map_err(|error| refusal("load BTF", &error))?;

        let mut definitions = std::mem::take(&mut object.maps);
        let mut maps = HashMap::new();
        for (name, definition) in &mut definitions {
            resize(name, definition, config, sizes);
            let map = create(name, definition, &btf)
                .map_err(|error| refusal(&format!("create the map {name}"), &error))?;
            maps.insert(name.clone(), map);
        }
        let text = object
            .functions
            .keys()
            .map(|&(section, _)| section)
            .collect();
        let placed = definitions
            .iter()
            .map(|(name, definition)| (name.as_str(), maps[name].as_fd().as_raw_fd(), definition));
        object.relocate_maps(placed, &text)?;
        object.relocate_calls(&text)?;
        let hook_definition = definitions
            .remove(HOOK)
            .context("the eBPF object has no hook constants")?;
        let frozen = definitions
            .iter()
            .filter(|(_, definition)| definition.section_kind() == EbpfSectionKind::Rodata);
        let constants = frozen
            .map(|(name, definition)| (maps[name].as_fd().as_raw_fd(), definition.data().to_vec()))
            .collect();
        Ok(Self {
            object,
            btf,
            hook_definition,
            constants,
            maps: Arc::new(Maps(maps)),
            loaded: HashMap::new(),
        })
    }

    /// Whether the verifier accepts a program that needs no constants.
    pub fn loads(name: &'static str) -> bool {
        Self::new(&Config::zeroed(), &Sizes::default())
            .and_then(|mut programs| programs.plain(name))
            .is_ok()
    }

    pub fn plain(&mut self, name: &'static str) -> Result<Arc<OwnedFd>> {
        self.load(name, Hook::zeroed(), None)
    }

    pub fn iterator(
        &mut self,
        name: &'static str,
        hook: Hook,
        kernel: &Btf,
    ) -> Result<Arc<OwnedFd>> {
        let id = kernel
            .function(TASK_ITERATOR)
            .context("this kernel has no BPF task iterator")?;
        self.load(name, hook, Some((bpf_attach_type::BPF_TRACE_ITER, id)))
    }

    pub fn typed(
        &mut self,
        name: &'static str,
        hook: Hook,
        tracepoint: &str,
        kernel: &Btf,
    ) -> Result<Arc<OwnedFd>> {
        let id = kernel.typedef(&format!("btf_trace_{tracepoint}"));
        let id = id.with_context(|| format!("this kernel has no tracepoint {tracepoint}; it needs CONFIG_BPF_EVENTS and CONFIG_CGROUPS"))?;
        self.load(name, hook, Some((bpf_attach_type::BPF_TRACE_RAW_TP, id)))
    }

    pub fn load(
        &mut self,
        name: &'static str,
        hook: Hook,
        attach: Option<(bpf_attach_type, u32)>,
    ) -> Result<Arc<OwnedFd>> {
        if let Some(loaded) = self.loaded.get(&(name, hook)) {
            return Ok(loaded.clone());
        }
        let started = std::time::Instant::now();
        *self.hook_definition.data_mut() = bytes_of(&hook).to_vec();
        let constants = create(HOOK, &self.hook_definition, &self.btf)
            .map_err(|error| refusal("create a map", &error))?;
        let program = &self.object.programs[name];
        let mut code = self.object.functions[&program.function_key()].clone();
        let placeholder = self.maps.get(HOOK).as_fd().as_raw_fd();
        let frozen = |fd| {
            if fd == placeholder {
                Some(bytes_of(&hook))
            } else {
                self.constants.get(&fd).map(Vec::as_slice)
            }
        };
        specialize(&mut code, &frozen);
        for instruction in &mut code.instructions {
            if (
                instruction.code,
                u32::from(instruction.src_reg()),
                instruction.imm,
            ) == (LOAD_WIDE, BPF_PSEUDO_MAP_VALUE, placeholder)
            {
                instruction.imm = constants.as_fd().as_raw_fd();
            }
        }
        let kind = match program.section {
            ProgramSection::PerfEvent => bpf_prog_type::BPF_PROG_TYPE_PERF_EVENT,
            ProgramSection::KProbe => bpf_prog_type::BPF_PROG_TYPE_KPROBE,
            ProgramSection::RawTracePoint => bpf_prog_type::BPF_PROG_TYPE_RAW_TRACEPOINT,
            _ => bpf_prog_type::BPF_PROG_TYPE_TRACING,
        };
        let program = bpf::Program {
            name,
            kind,
            attach,
            license: &program.license,
            code: &code,
            btf: self.btf.as_fd(),
        };
        let loaded = Arc::new(
            program
                .load()
                .map_err(|error| rejection(&program, &error))?,
        );
        log::info!(
            "loaded {name} in {:?}: {} instructions, {} steps of the verifier",
            started.elapsed(),
            code.instructions.len(),
            descriptor_info(&loaded, "verified_insns")
        );
        self.loaded.insert((name, hook), loaded.clone());
        Ok(loaded)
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

fn create(name: &str, definition: &aya_obj::Map, btf: &OwnedFd) -> std::io::Result<Map> {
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

fn rejection(program: &bpf::Program, error: &std::io::Error) -> anyhow::Error {
    let log = program.verifier_log();
    log::debug!("{log}");
    let last: Vec<_> = log.lines().rev().skip(1).take(2).collect();
    let is_locked_down = ["unknown func", "cannot use helper"]
        .iter()
        .any(|words| log.contains(&format!("{words} bpf_probe_read_kernel")));
    match (require_helpers(), last.as_slice()) {
        (Err(missing), _) => missing,
        (_, [reason, ..]) if !is_locked_down => anyhow!(
            "this kernel's verifier refuses the program {}: {reason}\nPMUTRACE_LOG=debug shows its whole log; please report it, with `uname -r`",
            program.name
        ),
        (_, [_, ..]) => anyhow!(
            "the kernel is in lockdown (confidentiality), which forbids reading its memory; boot with lockdown=integrity"
        ),
        _ => refusal("load a BPF program", error),
    }
}
