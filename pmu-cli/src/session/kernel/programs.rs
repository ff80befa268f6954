//! Loads copies of the programs.
//!
//! aya parses and links the object. Its loader is not used, since it cannot load a program twice
//! with different constants, and it builds all of the kernel's BTF first.

use std::{
    collections::HashMap,
    os::fd::{AsFd, AsRawFd, OwnedFd},
    sync::Arc,
};

use anyhow::{Context, Result, anyhow};

use aya_obj::{
    EbpfSectionKind, Object, ProgramSection,
    btf::BtfFeatures,
    generated::{BPF_PSEUDO_MAP_VALUE, bpf_attach_type, bpf_prog_type},
};
use bytemuck::{Zeroable, bytes_of};
use pmu_common::{Config, Hook};

use super::{
    features::{TASK_ITERATOR, refusal, require_helpers},
    maps::{Maps, create},
    specialize::{LOAD_WIDE, specialize},
};
use crate::{
    host::{btf::Btf, process::descriptor_info},
    session::blueprint::Sizes,
    sys::bpf,
};

static OBJECT: &[u8] = aya::include_bytes_aligned!("../../../bpf/pmu-ebpf.o");
const HOOK: &str = ".rodata.hook";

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
        let maps = Maps::create(&mut definitions, config, sizes, &btf)?;
        let text = object
            .functions
            .keys()
            .map(|&(section, _)| section)
            .collect();
        let placed = definitions.iter().map(|(name, definition)| {
            (
                name.as_str(),
                maps.get(name).as_fd().as_raw_fd(),
                definition,
            )
        });
        object.relocate_maps(placed, &text)?;
        object.relocate_calls(&text)?;
        let hook_definition = definitions
            .remove(HOOK)
            .context("the eBPF object has no hook constants")?;
        let frozen = definitions
            .iter()
            .filter(|(_, definition)| definition.section_kind() == EbpfSectionKind::Rodata);
        let constants = frozen
            .map(|(name, definition)| {
                (
                    maps.get(name).as_fd().as_raw_fd(),
                    definition.data().to_vec(),
                )
            })
            .collect();
        Ok(Self {
            object,
            btf,
            hook_definition,
            constants,
            maps: Arc::new(maps),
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
