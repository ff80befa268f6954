//! Made-up cuts for unit tests.

use std::sync::Arc;

use crate::profile::*;

pub const SECOND: u64 = 1_000_000_000;

pub fn events() -> Vec<EventInfo> {
    let event = |name: &str| EventInfo {
        name: name.to_owned(),
        scale: 1.0,
        running: 1.0,
        ..EventInfo::default()
    };
    vec![event("cycles"), event("instructions")]
}

/// One second, with an entry for each cgroup, stack (`a;b`, or empty for none) and amounts.
/// A cgroup's process is named after it.
pub fn cut(second: u64, entries: &[(&str, &str, [u64; 2])]) -> Profile {
    let mut profile = Profile {
        start_ns: (second * SECOND) as i64,
        duration_ns: SECOND,
        events: events(),
        cgroup_roots: vec!["/".into()],
        lost: [("samples".into(), second % 2)].into(),
        ..Profile::default()
    };
    (profile.counted.cgroup, profile.counted.process) = (true, true);
    for &(path, stack, amounts) in entries {
        let owner = Owner {
            cgroup: Some(Arc::new(Cgroup {
                path: path.into(),
                ..Cgroup::default()
            })),
            process: Some(Arc::new(Process {
                pid: path.bytes().map(u32::from).sum(),
                comm: format!("in{path}"),
                ..Process::default()
            })),
            ..Owner::default()
        };
        let frames: Box<[FrameId]> = (stack.split_terminator(';'))
            .map(|name| Frame {
                name: name.into(),
                ..Frame::default()
            })
            .map(|frame| intern(&mut profile.frames, frame))
            .collect();
        let samples = u64::from(!frames.is_empty());
        let values = amounts.iter().map(|&amount| Value { amount, samples });
        profile.entries.push(Entry {
            owner: intern(&mut profile.owners, owner),
            stack: (samples > 0).then(|| intern(&mut profile.stacks, frames)),
            values: values.collect(),
        });
    }
    profile
}
