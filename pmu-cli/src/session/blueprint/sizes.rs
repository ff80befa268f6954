//! How large the maps and buffers are. What does not fit in a map goes through a buffer.

use pmu_common::{MAX_STACK_COPY, by, role};

use super::Blueprint;
use crate::{
    event::Rate,
    session::{Request, Unwind},
};

const KIB: u32 = 1 << 10;
const MIB: u32 = 1 << 20;
/// A table's cells where keys are many. Two thirds of them fill before a key has to go through a buffer.
const LEAST_CELLS: u32 = 8 * 1024;
const CELLS_PER_CPU: u32 = 128;
const GO_CALLS: u32 = 16 * 1024;
/// All buffers together stay under this, until each is down to the least that works.
const ALL_BUFFERS: u32 = 64 * MIB;
const LEAST_BUFFER: u32 = 256 * KIB;

#[derive(Clone, Copy, Debug, Default)]
pub struct Sizes {
    /// Each table's cells for one epoch: a power of two.
    pub readings: u32,
    pub tallies: u32,
    pub go_calls: u32,
    /// A power of two.
    pub sent_buckets: u32,
    pub paces: u32,
    /// Bytes for each CPU: a power of two.
    pub buffer: u32,
    pub stack_copy: u32,
}

impl Sizes {
    pub(super) fn new(blueprint: &Blueprint, request: &Request) -> Self {
        let config = &blueprint.config;
        let samplers = || {
            blueprint
                .perf_events
                .iter()
                .filter_map(|event| event.sampler)
                .map(|sampler| sampler.hook)
        };
        let hooks = || {
            blueprint
                .attachments
                .iter()
                .map(|attachment| attachment.hook)
                .chain(samplers())
        };
        let is_paced =
            hooks().any(|hook| hook.stream == 0 && (hook.frequency != 0 || hook.period != 0));
        let has_names = config.counted & (by::CGROUP | by::PROCESS | by::PREEMPTOR) != 0;
        let counts_hits = blueprint.events.len() > blueprint.perf_events.len()
            || samplers().any(|hook| hook.role == role::COUNT);
        let has_spans = config.span_slots > 0;
        let many = (CELLS_PER_CPU * config.cpus)
            .max(LEAST_CELLS)
            .next_power_of_two();
        let keys = |for_each_cpu: u32| match has_names {
            true => many,
            false => (16 * for_each_cpu * config.cpus)
                .next_power_of_two()
                .min(many),
        };

        let wanted = match request.rate {
            _ if !request.grouping.stack => {
                if has_names || has_spans {
                    512 * KIB
                } else {
                    16 * KIB
                }
            }
            Rate::Period(_) => 8 * MIB,
            // A burst of hits is sampled far faster than the frequency, at first.
            Rate::Frequency(..=99) if is_paced => 2 * MIB,
            Rate::Frequency(_) if is_paced => 4 * MIB,
            Rate::Frequency(..=99) => 512 * KIB,
            Rate::Frequency(frequency) => {
                let per_stack = if request.unwind == Unwind::Fp {
                    KIB / 4
                } else {
                    KIB
                };
                frequency
                    .saturating_mul(per_stack)
                    .clamp(LEAST_BUFFER, 8 * MIB)
                    .next_power_of_two()
            }
        };
        let share = (ALL_BUFFERS / config.cpus.next_power_of_two()).max(LEAST_BUFFER);
        // Names are small, and no more of them come from each CPU because there are many CPUs.
        let affordable = if request.grouping.stack {
            share
        } else {
            share / 4
        };
        let buffer = wanted
            .min(affordable)
            .max(rustix::param::page_size() as u32);
        Self {
            readings: if has_spans || config.counter_count == 0 {
                1
            } else {
                keys(2)
            },
            tallies: if is_paced || has_spans {
                many
            } else if counts_hits {
                keys(2 * config.events)
            } else {
                1
            },
            go_calls: if config.go_slots != 0 { GO_CALLS } else { 1 },
            sent_buckets: if is_paced {
                32 * 1024
            } else if has_names {
                8 * 1024
            } else {
                1024
            },
            paces: if is_paced {
                config.cpus * (config.events + 1)
            } else {
                1
            },
            buffer,
            stack_copy: MAX_STACK_COPY.min(buffer / 2),
        }
    }
}
