//! Events that a program counts itself: tracepoints, syscalls and probes.

use anyhow::{Context, Result};
use pmu_common::{Hook, SyscallUse, kernel_stack};

use super::{Attachment, Blueprint, Point};
use crate::{
    event::{Probe, Source},
    probe,
    session::Request,
};

/// These count their second argument, a time, as they do for perf.
const AMOUNTS: [&str; 5] = [
    "sched_stat_runtime",
    "sched_stat_wait",
    "sched_stat_sleep",
    "sched_stat_iowait",
    "sched_stat_blocked",
];

impl Blueprint {
    pub(super) fn add_hits(&mut self, request: &Request) -> Result<()> {
        for event in 0..self.events.len() {
            let (label, source) = (
                self.events[event].name.clone(),
                self.events[event].source.clone(),
            );
            match source {
                Source::Syscall { number, exit } => {
                    self.count_syscall(request, event, number, exit)?
                }
                Source::Tracepoint { ref name, .. } => {
                    let mut hook = self.hit_hook(request, event, kernel_stack::TRACED);
                    hook.counts_amount = AMOUNTS.contains(&name.as_str()).into();
                    self.attach(&label, &source, hook)?;
                }
                Source::Probe(ref probe) => {
                    let in_kernel = matches!(probe, Probe::Kprobe { .. });
                    let mut hook = self.hit_hook(
                        request,
                        event,
                        if in_kernel {
                            kernel_stack::WHOLE
                        } else {
                            kernel_stack::NONE
                        },
                    );
                    hook.at_entry = matches!(probe, Probe::Uprobe { .. }).into();
                    self.attach(&label, &source, hook)?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// One program on each side serves every syscall, by a table.
    fn count_syscall(
        &mut self,
        request: &Request,
        event: usize,
        number: u32,
        exit: bool,
    ) -> Result<()> {
        // The kernel's half of the stack is the same at every syscall, and costs more than the rest.
        let hook = Hook {
            event: 0,
            ..self.hit_hook(request, event, kernel_stack::NONE)
        };
        let uses = self.syscall(number)?;
        let counted = if exit {
            &mut uses.exit_event
        } else {
            &mut uses.enter_event
        };
        if *counted == 0 {
            *counted = event as u16 + 1;
        }
        self.counted_as[event] = usize::from(*counted) - 1;
        let attachment = Attachment::to_syscalls(exit, hook);
        let same = self
            .attachments
            .iter()
            .find(|it| it.program == attachment.program);
        match same {
            Some(same) => self.exact[event] = same.hook.period == 1,
            None => self.attachments.push(attachment),
        }
        Ok(())
    }

    pub(super) fn syscall(&mut self, number: u32) -> Result<&mut SyscallUse> {
        self.config
            .syscalls
            .get_mut(number as usize)
            .with_context(|| format!("syscall {number} is newer than this pmutrace"))
    }

    /// Runs a program with `hook` wherever `source` fires.
    pub(super) fn attach(&mut self, label: &str, source: &Source, hook: Hook) -> Result<()> {
        let on_probe = program_for(hook, "on_probe", "span_probe");
        let (program, point) = match source {
            &Source::Syscall { number, exit } => {
                self.attachments.push(Attachment::to_syscalls(
                    exit,
                    Hook {
                        syscall: number + 1,
                        ..hook
                    },
                ));
                return Ok(());
            }
            Source::Tracepoint { name, .. } => (
                program_for(hook, "on_tracepoint", "span_tracepoint"),
                Point::Tracepoint(name.clone()),
            ),
            Source::Probe(Probe::Kprobe { symbol }) => (on_probe, Point::Kprobe(symbol.clone())),
            Source::Probe(Probe::Uprobe { path, symbol }) => {
                let probe::Entries { path, offsets } = probe::entries(path, symbol)?;
                (on_probe, Point::in_file(path, offsets))
            }
            Source::Probe(Probe::Usdt {
                path,
                provider,
                name,
            }) => {
                let probe::UsdtSites { path, sites } = probe::usdt(path, provider, name)?;
                (on_probe, Point::Uprobes { path, sites })
            }
            Source::Counter(_) | Source::OffCpu | Source::RunqueueWait => {
                anyhow::bail!("{label} has no place to attach to")
            }
        };
        self.attachments.push(Attachment {
            label: label.to_owned(),
            program,
            hook,
            point,
        });
        Ok(())
    }
}

impl Attachment {
    pub(super) fn to_syscalls(exit: bool, hook: Hook) -> Self {
        let (program, tracepoint) = if exit {
            (
                program_for(hook, "on_sys_exit", "span_sys_exit"),
                "sys_exit",
            )
        } else {
            (
                program_for(hook, "on_sys_enter", "span_sys_enter"),
                "sys_enter",
            )
        };
        Self {
            label: "syscalls".to_owned(),
            program,
            hook,
            point: Point::Tracepoint(tracepoint.to_owned()),
        }
    }
}

fn program_for(hook: Hook, event: &'static str, span: &'static str) -> &'static str {
    if hook.span == 0 { event } else { span }
}
