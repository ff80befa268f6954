//! The programs at both ends of each span.

use anyhow::Result;
use bytemuck::Zeroable;
use pmu_common::{Hook, MAX_SPAN_EVENTS, SPAN_SLOTS, exit, role};

use super::{Attachment, Blueprint, Point};
use crate::{
    bad_input,
    event::Source,
    probe::{Exit, FunctionSites},
    session::{Ends, Request},
};

impl Blueprint {
    pub(super) fn add_spans(&mut self, request: &Request) -> Result<()> {
        // One is kept for a clock that the counters may need.
        if !request.spans.is_empty() && self.events.len() >= MAX_SPAN_EVENTS {
            return Err(bad_input!(
                "--span takes up to {} events; split them over several runs",
                MAX_SPAN_EVENTS - 1
            ));
        }
        let mut has_syscalls = false;
        for span in &request.spans {
            self.span_names.push(span.name.clone());
            let hook = Hook {
                span: self.span_names.len() as u32,
                span_slot: self.config.span_slots,
                ..Hook::zeroed()
            };
            let (begin, end) = (
                Hook {
                    role: role::BEGIN,
                    ..hook
                },
                Hook {
                    role: role::END,
                    ..hook
                },
            );
            match &span.ends {
                Ends::Syscall(number) => {
                    self.syscall(*number)?.span = hook.span as u16;
                    // A thread is in one syscall at a time, so they all share a slot.
                    if std::mem::replace(&mut has_syscalls, true) {
                        continue;
                    }
                    self.attachments.extend([
                        Attachment::to_syscalls(true, end),
                        Attachment::to_syscalls(false, begin),
                    ]);
                }
                Ends::Pair { start, end: finish } => {
                    self.config.calls_in_advance |=
                        u32::from(matches!(start, Source::Tracepoint { .. }));
                    self.attach(&span.name, finish, end)?;
                    self.attach(&span.name, start, begin)?;
                }
                Ends::Function(sites) => self.add_function(&span.name, sites, hook),
            }
            self.config.span_slots += 1;
        }
        if self.config.span_slots as usize > SPAN_SLOTS {
            return Err(bad_input!(
                "one run takes {SPAN_SLOTS} spans, with any number of syscalls as one; split them over several runs"
            ));
        }
        Ok(())
    }

    fn add_function(&mut self, name: &str, function: &FunctionSites, hook: Hook) {
        if function.go {
            self.config.go_slots |= 1 << hook.span_slot;
            self.notes.push(format!("{name} is Go: wall time is the goroutine's, but counts are its thread's, and include other goroutines that ran there meanwhile."));
        }
        // Exits first, so that no call begins before it can end.
        let mut sites = function.sites.clone();
        sites.sort_by_key(|site| site.enters);
        let mut alike: indexmap::IndexMap<Hook, Vec<u64>> = indexmap::IndexMap::new();
        for site in sites {
            let mut hook = Hook {
                role: role::FUNCTION,
                enters: site.enters.into(),
                ..hook
            };
            hook.exit = match site.exit {
                None => exit::NONE,
                Some(Exit::Return) => exit::RETURN,
                Some(Exit::Restart) => exit::RESTART,
                Some(Exit::Away) => exit::AWAY,
            };
            if hook.exit == exit::AWAY {
                for (distance, offset) in hook
                    .watched_returns
                    .iter_mut()
                    .zip(&function.watched_returns)
                {
                    *distance = offset.wrapping_sub(site.offset) as i32;
                }
            }
            alike.entry(hook).or_default().push(site.offset);
        }
        for (hook, offsets) in alike {
            let point = Point::in_file(function.path.clone(), offsets);
            self.attachments.push(Attachment {
                label: name.to_owned(),
                program: "span_probe",
                hook,
                point,
            });
        }
    }
}
