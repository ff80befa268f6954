//! The events that mean the same on every machine, and so cost no look at this one.

use super::Resolved;
use crate::event::{
    Encoding, Kind, Origin, Source, generic,
    syntax::{Body, Spec},
};

pub fn resolve(spec: &Spec<'_>) -> Option<Resolved> {
    let counter = |pmu: &str, kind, config| Encoding {
        pmu: pmu.to_owned(),
        kind,
        config,
        ..Encoding::default()
    };
    let new = |source, kind, origin, description: &str| {
        Some(Resolved::new(spec.text, source, kind, origin, description))
    };
    match spec.body {
        Body::Name(name) => {
            if let Some(event) = generic::software(name) {
                let source = Source::Counter(vec![counter("software", event.kind, event.config)]);
                return new(source, Kind::Software, Origin::Generic, &event.description);
            }
            let mut own = generic::SCHEDULER.into_iter();
            let (_, source, description) = own.find(|(own, ..)| own.eq_ignore_ascii_case(name))?;
            new(source, Kind::Scheduler, Origin::Pmutrace, description)
        }
        Body::Numeric { kind, config } => {
            let pmu = match kind {
                generic::TYPE_SOFTWARE => "software".to_owned(),
                generic::TYPE_HARDWARE | generic::TYPE_CACHE | generic::TYPE_RAW => {
                    "cpu".to_owned()
                }
                _ => format!("type {kind}"),
            };
            let source = Source::Counter(vec![counter(&pmu, kind, config)]);
            new(
                source,
                Kind::Raw,
                Origin::Typed,
                "The event with this type and config",
            )
        }
        Body::Breakpoint {
            address,
            length,
            access,
        } => {
            let (breakpoint_type, usual_length, what) = match access.to_ascii_lowercase().as_str() {
                "r" => (1, 4, "Reads"),
                "w" => (2, 4, "Writes"),
                "x" => (
                    4,
                    if cfg!(target_arch = "x86_64") { 8 } else { 4 },
                    "Executions",
                ),
                _ => (3, 4, "Reads and writes"),
            };
            let encoding = Encoding {
                config1: address,
                config2: length.unwrap_or(usual_length),
                breakpoint_type,
                ..counter("breakpoint", generic::TYPE_BREAKPOINT, 0)
            };
            let description =
                format!("{what} of the memory at {address:#x}, caught by a debug register");
            new(
                Source::Counter(vec![encoding]),
                Kind::Breakpoint,
                Origin::Typed,
                &description,
            )
        }
        Body::Probe(ref probe) => new(
            Source::Probe(probe.clone()),
            Kind::Probe,
            Origin::Typed,
            &probe.description(),
        ),
        Body::Tracepoint { .. } => None,
    }
}
