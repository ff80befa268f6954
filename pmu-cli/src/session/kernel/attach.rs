//! Attaches programs to tracepoints and probes.

use std::{
    ffi::{CStr, CString},
    fs, io,
    os::{fd::OwnedFd, unix::ffi::OsStrExt},
    sync::Arc,
};

use anyhow::{Context, Result, anyhow};
use aya_obj::generated::bpf_attach_type::BPF_TRACE_UPROBE_MULTI;

use super::{Programs, features::refusal};
use crate::{
    bad_input,
    host::{btf::Btf, process::descriptor_info},
    session::blueprint::{Attachment, Point},
    sys::{bpf, perf_control, perf_event},
};

/// The kernel's own code for an instruction that cannot be probed.
const ENOTSUPP: i32 = 524;

const CLOSING_THREADS: usize = 128;

#[derive(Default)]
pub struct Attached {
    links: Vec<OwnedFd>,
    /// Those that the kernel skips when they fire inside themselves.
    tracing: Vec<Arc<OwnedFd>>,
    missed: u64,
    has_probes: bool,
}

impl Attached {
    /// Loads every program before it attaches any, so that a refusal leaves the machine untouched.
    pub fn new(programs: &mut Programs, attachments: &[Attachment], kernel: &Btf) -> Result<Self> {
        // Removing a perf event's uprobe takes a tenth of a second, and removing a link's many no longer.
        let has_uprobe_links = kernel.offset("bpf_uprobe_multi_link.link").is_some();
        let load = |Attachment {
                        program,
                        hook,
                        point,
                        ..
                    }: &Attachment| match point {
            Point::Uprobes { .. } if has_uprobe_links => {
                programs.load(program, *hook, Some((BPF_TRACE_UPROBE_MULTI, 0)))
            }
            Point::Typed(tracepoint) => programs.typed(program, *hook, tracepoint, kernel),
            _ => programs.load(program, *hook, None),
        };
        let loaded = attachments.iter().map(load).collect::<Result<Vec<_>>>()?;
        let mut attached = Self::default();
        for (attachment, program) in attachments.iter().zip(loaded) {
            attached
                .links
                .extend(attach(attachment, &program, has_uprobe_links)?);
            if matches!(attachment.point, Point::Typed(_) | Point::Tracepoint(_)) {
                attached.tracing.push(program);
            } else {
                attached.has_probes = true;
            }
        }
        // A kernel without the tracepoint has no hotplug either.
        attached
            .links
            .extend(bpf::attach_tracepoint(programs.plain("on_hotplug")?, Some("cpuhp_exit")).ok());
        Ok(attached)
    }

    /// The hits that the kernel hid from the programs, since this was last called.
    pub fn take_missed(&mut self) -> u64 {
        let missed = self
            .tracing
            .iter()
            .map(|program| descriptor_info(program, "recursion_misses"))
            .sum();
        missed - std::mem::replace(&mut self.missed, missed).min(missed)
    }

    /// In reverse, so that spans stop beginning first. Each probe waits for the CPUs, so they wait together.
    pub fn detach(&mut self) {
        let links = std::mem::take(&mut self.links);
        let are_few = links.len() <= CLOSING_THREADS;
        std::thread::scope(|scope| {
            for link in links
                .into_iter()
                .rev()
                .filter(|_| self.has_probes && are_few)
            {
                // A thread that cannot start drops its link here.
                let _ = std::thread::Builder::new().spawn_scoped(scope, move || drop(link));
            }
        });
    }
}

fn attach(
    attachment: &Attachment,
    program: &OwnedFd,
    has_uprobe_links: bool,
) -> Result<Vec<OwnedFd>> {
    let label = &attachment.label;
    let one = |link| vec![link];
    let attached = match &attachment.point {
        Point::Typed(_) => bpf::attach_tracepoint(program, None).map(one),
        Point::Tracepoint(name) => bpf::attach_tracepoint(program, Some(name)).map(one),
        Point::Uprobes { path, sites } => {
            let (pmu, path) = (
                pmu("uprobe", "CONFIG_UPROBE_EVENTS")?,
                CString::new(path.as_os_str().as_bytes())?,
            );
            let sites = sites
                .iter()
                .map(|site| (site.offset, site.semaphore.unwrap_or(0)));
            if has_uprobe_links {
                let (offsets, semaphores): (Vec<_>, Vec<_>) = sites.unzip();
                bpf::attach_uprobes(program, &path, &offsets, &semaphores).map(one)
            } else {
                sites
                    .map(|(offset, semaphore)| probe(pmu, &path, semaphore << 32, offset, program))
                    .collect()
            }
        }
        Point::Kprobe(symbol) => probe(
            pmu("kprobe", "CONFIG_KPROBE_EVENTS")?,
            &CString::new(symbol.as_str())?,
            0,
            0,
            program,
        )
        .map(one),
    };
    attached.map_err(|error| match (&attachment.point, error.raw_os_error().unwrap_or_default()) {
        (Point::Tracepoint(_), libc::ENOENT) => bad_input!("this kernel has no tracepoint {label}; `pmutrace list --kind tracepoint` shows those that it has"),
        (Point::Kprobe(_), libc::ENOENT) => bad_input!("cannot attach to {label}: the kernel has no such function, or it was inlined; see /proc/kallsyms"),
        (Point::Kprobe(_), libc::EINVAL | libc::EADDRNOTAVAIL) => anyhow!("cannot attach to {label}: the kernel forbids probes there, or has several functions of that name; probe its caller"),
        (Point::Uprobes { .. }, ENOTSUPP) => anyhow!("cannot attach to {label}: the kernel cannot probe that instruction; probe the function's caller"),
        _ => refusal(&format!("attach to {label}"), &error),
    })
}

fn pmu(name: &str, option: &str) -> Result<u32> {
    let kind = fs::read_to_string(format!("/sys/bus/event_source/devices/{name}/type"))
        .unwrap_or_default();
    kind.trim().parse().ok().with_context(|| format!("this kernel has no {name}s; it needs {option}. A tracepoint may serve instead: `pmutrace list --kind tracepoint`"))
}

/// Opened once, for every process: a probe's program runs on all CPUs, and one for a pid would miss its children.
fn probe(
    pmu: u32,
    name: &CStr,
    config: u64,
    offset: u64,
    program: &OwnedFd,
) -> io::Result<OwnedFd> {
    let mut attr = perf_event::perf_event_attr {
        type_: pmu,
        config,
        ..Default::default()
    };
    (attr.config1, attr.config2) = (name.as_ptr() as u64, offset);
    let event = perf_event::open(&attr, -1, rustix::thread::sched_getcpu() as i32, None)?;
    perf_control::set_program(&event, program)?;
    Ok(event)
}
