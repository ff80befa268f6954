//! Names kernel, module and BPF frames by asking the kernel for each.

use std::{fs::File, io::Read, os::fd::OwnedFd, sync::Arc};

use foldhash::HashMap;

use super::Shared;
use crate::{
    profile::{Frame, Module},
    sys::bpf,
};

const KERNEL: &str = "[kernel]";
const HIDDEN: &str = "Kernel frames have no names, because this host hides kernel addresses; run as root or with CAP_SYSLOG, with kernel.kptr_restrict under 2.";

pub struct KernelSymbols {
    program: Arc<OwnedFd>,
    shared: Arc<Shared>,
    is_hidden: bool,
    modules: HashMap<String, Arc<Module>>,
}

impl KernelSymbols {
    pub fn new(program: Arc<OwnedFd>, shared: Arc<Shared>) -> Self {
        Self {
            program,
            shared,
            is_hidden: are_addresses_hidden(),
            modules: HashMap::default(),
        }
    }

    pub fn note(&self) -> Option<&'static str> {
        self.is_hidden.then_some(HIDDEN)
    }

    /// An address without a name is never shown: it would give the kernel's layout away.
    pub fn frame(&mut self, address: u64) -> Frame {
        let is_named = !self.is_hidden && bpf::run(&self.program, &address, None).is_ok();
        let symbol = if is_named {
            self.shared.symbol()
        } else {
            Vec::new()
        };
        let symbol = String::from_utf8_lossy(&symbol);
        let (name, rest) = symbol.split_once('+').unwrap_or((KERNEL, ""));
        let module = rest.split_once(' ').map_or(KERNEL, |(_, module)| module);
        let module = self.modules.entry(module.to_owned()).or_insert_with(|| {
            Arc::new(Module {
                path: module.to_owned(),
                ..Module::default()
            })
        });
        Frame {
            name: format!("{name}_[k]").into(),
            module: Some(module.clone()),
            kernel: true,
            ..Frame::default()
        }
    }
}

/// Programs could name them anyway, but the host's choice stands.
fn are_addresses_hidden() -> bool {
    let mut start = [0; 512];
    let length = File::open("/proc/kallsyms")
        .and_then(|mut file| file.read(&mut start))
        .unwrap_or(0);
    let mut addresses = start[..length]
        .split(|&byte| byte == b'\n')
        .filter_map(|line| line.get(..16));
    addresses.all(|address| address == b"0000000000000000")
}
