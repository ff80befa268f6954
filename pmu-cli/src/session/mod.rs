//! Measuring. A request becomes a `blueprint`, which `kernel` loads; `collect` drains it into
//! deltas; `assemble` makes each of those a profile, and `frames` names its stacks.

mod assemble;
mod blueprint;
mod collect;
mod debug_log;
mod frames;
#[cfg(test)]
mod hybrid_tests;
mod kernel;
mod probe_cost;
mod request;
mod targets;

use std::{
    io,
    process::{Child, Command},
    sync::Arc,
};

use anyhow::{Context, Result};
pub use kernel::{Feature, features};
pub use request::*;
use rustix::process::{Resource, Rlimit, setrlimit};

use self::{
    blueprint::Blueprint,
    collect::{Collector, Stacks, Worker},
    frames::Namer,
    kernel::{Attached, KernelSymbols, Programs, Shared},
    targets::Targets,
};
use crate::{
    event::Source,
    host::{cgroup, process},
    profile::Profile,
    sys::{bpf, launch::Inherited},
};

/// Enough for the runtime, a command, and the files of a few programs.
const SPARE_DESCRIPTORS: usize = 32;

/// A running measurement. It stays on the thread that started it, and stops when dropped.
pub struct Session {
    request: Request,
    blueprint: Arc<Blueprint>,
    worker: Worker,
    targets: Targets,
    namer: Option<Namer>,
    probe_costs: Vec<Option<f64>>,
    kernel_memory: u64,
    inherited: Inherited,
    kernel_log: Option<debug_log::KernelLog>,
}

impl Session {
    pub fn start(request: Request) -> Result<Self> {
        debug_log::init();
        // Each event takes a descriptor on each CPU.
        let inherited = Inherited::now();
        let maximum = inherited.descriptor_limit.maximum;
        let _ = setrlimit(
            Resource::Nofile,
            Rlimit {
                current: maximum,
                maximum,
            },
        );
        let measures_cost = !request.spans.is_empty()
            && request
                .plan
                .events
                .iter()
                .any(|event| matches!(event.source, Source::Counter(_)));
        // What goes wrong here goes wrong again below, where it can be said in the user's terms.
        let probe_costs = measures_cost.then(|| {
            probe_cost::measure(&request, inherited)
                .inspect_err(|error| log::debug!("{error:#}"))
                .ok()
        });
        Ok(Self {
            probe_costs: probe_costs.flatten().unwrap_or_default(),
            ..Self::open(request, inherited)?
        })
    }

    fn open(request: Request, inherited: Inherited) -> Result<Self> {
        if request.grouping.cgroup || request.grouping.preemptor {
            cgroup::require_v2()?;
        }
        let mut blueprint = Blueprint::new(&request, &kernel::host()?)?;
        blueprint.config.has_compare_swap =
            (blueprint.has_waits() && kernel::has_compare_swap()).into();
        let (types, layout) = kernel::kernel_types()?;
        blueprint.config.layout = layout;
        let blueprint = Arc::new(blueprint);

        let mut programs = Programs::new(&blueprint.config, &blueprint.sizes)?;
        let shared = Arc::new(Shared::map(&programs.maps)?);
        let mut collector = Collector::new(
            &request,
            blueprint.clone(),
            &mut programs,
            shared.clone(),
            &types,
        )?;
        if !process::is_in_first_namespaces() {
            bpf::run(programs.plain("introduce")?, &0u64, None)?;
        }
        let targets = Targets::find(
            &request.target,
            &collector.learn_namespace_root(),
            &programs.maps,
            &shared,
        )?;
        let attached = Attached::new(&mut programs, &blueprint.attachments, &types)?;
        targets.admit(&mut programs, &types)?;
        let namer = match request.grouping.stack {
            true => Some(Namer::new(
                KernelSymbols::new(programs.plain("name_kernel")?, shared),
                &request,
            )),
            false => None,
        };
        let kernel_memory = programs.maps.bytes() + collector.buffer_bytes();
        let kernel_log = debug_log::of_kernel(&*programs.plain("flush")?);
        let maps = programs.maps.clone();
        drop((programs, types));
        if request.grouping.stack {
            require_spare_descriptors()?;
        }

        collector.start(attached, request.grouping.stack)?;
        let worker = Worker::spawn(collector, &maps, &request)?;
        Ok(Self {
            request,
            blueprint,
            worker,
            targets,
            namer,
            probe_costs: Vec::new(),
            kernel_memory,
            inherited,
            kernel_log,
        })
    }

    /// Starts a command. If it is the target, it is measured from its `exec`. For the main thread only.
    pub fn launch(&self, command: &mut Command) -> io::Result<Child> {
        let command = self.inherited.pass_to(command);
        if self.request.target.command.is_some() {
            self.targets.launch(command)
        } else {
            command.spawn()
        }
    }

    /// Everything since the last cut, or the start. Nothing falls between two cuts.
    pub fn cut(&mut self) -> Result<Profile> {
        let cut = self.cut_unnamed()?;
        Ok(self.named(cut))
    }

    /// For naming on another thread, since names can take seconds to read. From now on only
    /// [`Session::cut_unnamed`] will do. `None` when no stacks are taken.
    pub fn take_namer(&mut self) -> Option<Namer> {
        self.namer.take()
    }

    /// A cut whose entries refer to the stacks beside it, until [`Namer::name`].
    pub fn cut_unnamed(&mut self) -> Result<(Profile, Stacks)> {
        let delta = self.worker.ask(|collector| collector.cut(false))?;
        Ok(self.assemble(delta))
    }

    /// The last cut, after which nothing is measured.
    pub fn stop(&mut self) -> Result<Profile> {
        let delta = self.worker.ask(|collector| collector.cut(true))?;
        self.worker.tell(Collector::detach)?;
        let cut = self.assemble(delta);
        Ok(self.named(cut))
    }

    /// How many stacks have been taken so far.
    pub fn samples(&mut self) -> Result<u64> {
        self.worker
            .ask(|collector| collector.drain().map(|()| collector.samples()))
    }

    /// Whether the target was processes, and they have all exited.
    pub fn has_ended(&self) -> bool {
        self.targets.have_ended()
    }

    /// A descriptor for each target pid, which is readable once that has exited.
    pub fn pids(&self) -> &[std::os::fd::OwnedFd] {
        &self.targets.pids
    }

    /// The absolute path of the root of pmutrace's cgroup namespace, from which profiles' paths start.
    pub fn namespace_root(&self) -> &str {
        &self.targets.namespace_root
    }

    /// The bytes that the session holds in the kernel, in maps and buffers.
    pub fn kernel_memory(&self) -> u64 {
        self.kernel_memory
    }

    fn named(&mut self, (mut profile, stacks): (Profile, Stacks)) -> Profile {
        if let Some(namer) = &mut self.namer {
            namer.name(stacks, &mut profile);
        }
        profile
    }

    fn assemble(&mut self, mut delta: collect::Delta) -> (Profile, Stacks) {
        self.kernel_log
            .iter_mut()
            .for_each(debug_log::KernelLog::flush);
        let mut profile = Profile {
            start_ns: delta.start_ns,
            duration_ns: delta.duration_ns,
            host: rustix::system::uname()
                .nodename()
                .to_string_lossy()
                .into_owned(),
            target: self.request.target.to_string(),
            command_line: std::env::args_os()
                .map(|word| word.to_string_lossy().into_owned())
                .collect(),
            metrics: self.request.plan.metrics.clone(),
            counted: self.request.grouping,
            cgroup_roots: self.targets.cgroup_roots.clone(),
            spanned: !self.request.spans.is_empty(),
            notes: self.blueprint.notes.clone(),
            ..Profile::default()
        };
        let stacks = std::mem::take(&mut delta.stacks);
        assemble::assemble(&mut profile, delta, &self.request, &self.blueprint);
        profile
            .events
            .iter_mut()
            .zip(&self.probe_costs)
            .for_each(|(event, &cost)| event.probe_cost = cost);
        profile
            .notes
            .extend(assemble::notes(&profile, &self.request, &self.blueprint));
        (profile, stacks)
    }
}

/// Without them the run would go on, and give stacks that have no names.
fn require_spare_descriptors() -> Result<()> {
    let spare = std::iter::repeat_with(|| std::fs::File::open("/dev/null"));
    let spare: io::Result<Vec<_>> = spare.take(SPARE_DESCRIPTORS).collect();
    spare
        .map(drop)
        .context("too few descriptors are left for programs' files")
}
