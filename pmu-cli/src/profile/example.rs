//! Profiles for tests: one that uses every field of the model, and random ones.

use std::sync::Arc;

use super::*;
use crate::event::Metric;

pub const SECOND: u64 = 1_000_000_000;

fn frame(name: &str) -> Frame {
    let kernel = name.ends_with("_[k]");
    let path = if kernel { "[kernel]" } else { "/usr/bin/shop" };
    let unnamed_offset =
        (name.split_once("+0x")).and_then(|(_, it)| u64::from_str_radix(it, 16).ok());
    let has_line = !kernel && unnamed_offset.is_none() && name != TRUNCATED;
    Frame {
        name: name.into(),
        module: (name != TRUNCATED).then(|| {
            Arc::new(Module {
                path: path.to_owned(),
                build_id: format!("{:02x}c0ffee", path.len()),
            })
        }),
        unnamed_offset,
        file: has_line.then(|| "src/shop.c".into()),
        line: if has_line { name.len() as u32 } else { 0 },
        inlined: name.starts_with("inline"),
        kernel,
    }
}

pub fn owner(cgroup: &str, pid: u32, comm: &str) -> Owner {
    let cgroup = Cgroup {
        path: cgroup.to_owned(),
        ..Cgroup::default()
    };
    let process = Process {
        pid,
        started_ns: 7,
        comm: comm.to_owned(),
        cmdline: format!("{comm} --fast"),
    };
    Owner {
        cgroup: Some(Arc::new(cgroup)),
        process: Some(Arc::new(process)),
        thread: Some(Thread {
            tid: pid + 1,
            comm: format!("{comm}-io").into(),
        }),
        ..Owner::default()
    }
}

impl Profile {
    /// One second of `cycles` and `instructions`, with everything counted and nothing in it.
    pub fn blank() -> Self {
        Self {
            start_ns: 1_800_000_000 * SECOND as i64,
            duration_ns: SECOND,
            host: "web-3".to_owned(),
            target: "the whole machine".to_owned(),
            command_line: vec!["pmutrace".to_owned()],
            events: vec![
                EventInfo::new("cycles", ""),
                EventInfo::new("instructions", ""),
            ],
            metrics: vec![Metric {
                name: "ipc".to_owned(),
                formula: "instructions / cycles".to_owned(),
                unit: String::new(),
            }],
            counted: Grouping {
                cgroup: true,
                process: true,
                thread: true,
                cpu: false,
                preemptor: false,
                stack: true,
            },
            lost: [("samples".to_owned(), 0)].into(),
            ..Self::default()
        }
    }

    /// `stack` is folded, or empty for none. There is a sample for each 100 of an amount.
    pub fn add(&mut self, owner: Owner, stack: &str, amounts: &[u64]) {
        let names = stack.split_terminator(';');
        let frames: Box<[_]> = names
            .map(|it| intern(&mut self.frames, frame(it)))
            .collect();
        let stack = (!frames.is_empty()).then(|| intern(&mut self.stacks, frames));
        let value = |&amount| Value {
            amount,
            samples: stack.map_or(0, |_| amount / 100),
        };
        let owner = intern(&mut self.owners, owner);
        self.entries.push(Entry {
            owner,
            stack,
            values: amounts.iter().map(value).collect(),
        });
    }

    pub fn random(rng: &mut fastrand::Rng) -> Self {
        let names = [
            "main",
            "a",
            "b",
            "inline_c",
            "shop+0x40",
            "字\x1b,\"",
            "fault_[k]",
        ];
        let cgroups = ["/", "/a", "/a/b/c", "/ab", "/a/d"];
        let mut profile = Self::blank();
        for _ in 0..rng.usize(..40) {
            let pid = rng.u32(1..5);
            let owner = owner(
                cgroups[rng.usize(..cgroups.len())],
                pid * 10,
                ["sh", "cc"][pid as usize % 2],
            );
            let callees: Vec<_> = (0..rng.usize(..8))
                .filter_map(|_| rng.choice(names))
                .collect();
            // A function is inlined only into one of its own module.
            let stack =
                format!("main;{}", callees.join(";")).replace("_[k];inline", "_[k];a;inline");
            let stack = if rng.u8(..10) == 0 { "" } else { &stack };
            profile.add(owner, stack, &[rng.u64(..1 << 40), rng.u64(..5000)]);
        }
        profile
    }

    /// What the fixture of format version 1 was written from. It must never change.
    pub fn with_every_field() -> Self {
        let mut whole = Self::default();
        for second in 0..3 {
            let mut part = Self::blank();
            part.start_ns += (second * SECOND) as i64;
            part.events[0].idle = Some(40);
            part.events[0].lower_bound = second == 2;
            part.events[1].running = 0.5;
            part.events[1].probe_cost = Some(120.5);
            part.events.push(EventInfo {
                scale: 0.25,
                uncore: true,
                ..EventInfo::new("power/energy-pkg/", "Joules")
            });
            part.events.push(EventInfo {
                running: 0.0,
                ..EventInfo::new("off-cpu", "ns")
            });
            (part.counted.cpu, part.counted.preemptor, part.spanned) = (true, true, true);
            part.cgroup_roots = vec!["/".to_owned()];
            part.lost.insert("samples".to_owned(), second);
            part.notes = vec!["Kernel addresses are hidden.".to_owned()];

            let name = |name: &str| Some(name.to_owned());
            let cgroup = Cgroup {
                path: "/shop/cart".to_owned(),
                unit: name("cart.scope"),
                container: name("app"),
                pod: name("cart-0"),
                namespace: name("shop"),
            };
            let cart = Owner {
                cgroup: Some(Arc::new(cgroup)),
                cpu: Some(3),
                preemptor: Some("/batch".into()),
                span: Some("syscall:read".into()),
                ..owner("", 4711, "cart")
            };
            part.add(
                cart.clone(),
                "main;serve;inline_copy;fault_[k]",
                &[7000 + second, 14000, 0, 0],
            );
            part.add(cart.clone(), "", &[100, 50, 0, 0]);
            part.add(
                owner("/batch", 99, "cc1"),
                "[truncated];shop+0x1a40",
                &[2000, 1000, 0, 0],
            );
            part.add(Owner::default(), "", &[0, 0, 10, 0]);
            let mut calls = Histogram::default();
            [3000, 4000 + second]
                .into_iter()
                .for_each(|value| calls.record(value));
            let owner = intern(&mut part.owners, cart);
            part.spans.push(Span {
                owner,
                unfinished: 1,
                wall: calls.clone(),
                per_call: vec![calls; 4],
            });
            whole.merge(&part.into_slice());
        }
        whole
    }
}
