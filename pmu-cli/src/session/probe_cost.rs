//! Measures what a span's own probes add to each call, on calls that do nothing.

use std::{fs::File, os::unix::fs::FileExt};

use anyhow::{Context, Result};

use super::{Ends, Request, Session, Span, Target};
use crate::{
    event::Source,
    probe::{Exit, FunctionSites, Site},
    profile::Grouping,
    sys::{empty_function, launch::Inherited},
};

const CALLS: usize = 300;

/// For each event, the median over empty calls of the kind of the request's first span.
pub fn measure(request: &Request, inherited: Inherited) -> Result<Vec<Option<f64>>> {
    let first = request.spans.first().context("there is no span")?;
    let (ends, call): (_, extern "C" fn()) = match &first.ends {
        Ends::Function(function) => {
            let mut instruction = [0; 4];
            let entry = function
                .sites
                .iter()
                .find(|site| site.enters)
                .context("the span has no entry")?;
            File::open(&function.path)?.read_exact_at(&mut instruction, entry.offset)?;
            empty_call(instruction)?
        }
        Ends::Pair {
            start: Source::Probe(_),
            ..
        }
        | Ends::Pair {
            end: Source::Probe(_),
            ..
        } => empty_call(USDT_SITE)?,
        _ => (Ends::Syscall(libc::SYS_getppid as u32), cheapest_syscall),
    };
    let mut calibration = Request {
        target: Target {
            pids: vec![std::process::id()],
            ..Target::default()
        },
        grouping: Grouping::default(),
        spans: vec![Span {
            name: "the probes' cost".to_owned(),
            ends,
        }],
        slower_than: None,
        ..request.clone()
    };
    // Other events' hits are no cost of the probes, and attaching to them again would be slow.
    calibration
        .plan
        .events
        .retain(|event| matches!(event.source, Source::Counter(_)));
    let mut session = Session::open(calibration, inherited)?;
    (0..CALLS).for_each(|_| call());
    let profile = session.stop()?;
    let cost = |name: &str| {
        let event = profile.events.iter().position(|event| event.name == name)?;
        profile.spans.first()?.per_call[event]
            .quantile(0.5)
            .map(|median| median as f64)
    };
    Ok(request
        .plan
        .events
        .iter()
        .map(|event| cost(&event.name))
        .collect())
}

/// A `nop`.
const USDT_SITE: [u8; 4] = if cfg!(target_arch = "aarch64") {
    0xd503_201f_u32.to_le_bytes()
} else {
    [0x90; 4]
};

extern "C" fn cheapest_syscall() {
    let _ = rustix::process::getppid();
}

fn empty_call(first_instruction: [u8; 4]) -> Result<(Ends, extern "C" fn())> {
    let function = empty_function::like(first_instruction);
    let offset = offset_in_own_file(function.call as usize as u64)
        .context("pmutrace's own code is in no file")?;
    let sites = vec![
        Site {
            offset,
            enters: true,
            exit: None,
        },
        Site {
            offset: offset + function.return_offset,
            enters: false,
            exit: Some(Exit::Return),
        },
    ];
    let sites = FunctionSites {
        path: "/proc/self/exe".into(),
        go: false,
        sites,
        watched_returns: Vec::new(),
        tail_calls: Vec::new(),
    };
    Ok((Ends::Function(sites), function.call))
}

fn offset_in_own_file(address: u64) -> Option<u64> {
    let maps = std::fs::read("/proc/self/maps").ok()?;
    String::from_utf8_lossy(&maps).lines().find_map(|line| {
        let mut numbers = line
            .split([' ', '-'])
            .filter_map(|field| u64::from_str_radix(field, 16).ok());
        let (start, end, offset) = (numbers.next()?, numbers.next()?, numbers.next()?);
        (start..end)
            .contains(&address)
            .then(|| address - start + offset)
    })
}
