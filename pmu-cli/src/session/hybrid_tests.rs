//! Big and little cores, from a made-up sysfs and made-up readings to a profile's totals.

use pmu_common::Reading;
use pmutrace_tests::Sysfs;

use super::{
    Request, Target, Unwind,
    assemble::assemble,
    blueprint::{Blueprint, Host},
    collect::{Delta, Who},
};
use crate::{
    event::{self, Encoding, Rate},
    host::Catalog,
    profile::{Grouping, Profile},
};

/// Each event's total and running share, when each of four CPUs reads what `reading` gives.
fn measure(sysfs: &Sysfs, events: &str, reading: impl Fn(&Encoding) -> Reading) -> Vec<(u64, f64)> {
    let catalog = Catalog::of(Some(sysfs.path()), sysfs.cpuid.parse().ok(), None).unwrap();
    let request = Request {
        plan: event::plan(&[events.to_owned()], &[], &catalog).unwrap(),
        target: Target {
            pids: vec![1],
            ..Target::default()
        },
        grouping: Grouping::default(),
        rate: Rate::Frequency(99),
        first_stacks_only: false,
        unwind: Unwind::Fp,
        spans: Vec::new(),
        slower_than: None,
        debug_dirs: Vec::new(),
        lines: false,
        frugal: false,
    };
    let host = Host {
        cpus: 4,
        jiffies_per_second: 250,
        reads_times: true,
        max_frequency: 1000,
    };
    let blueprint = Blueprint::new(&request, &host).unwrap();
    let mut delta = Delta::default();
    for cpu in 0..host.cpus {
        for opened in &blueprint.perf_events {
            let mut here = opened
                .encodings
                .iter()
                .filter(|encoding| encoding.is_on(cpu));
            if let Some(encoding) = here.next() {
                delta
                    .sums
                    .count(Who::default(), opened.event as u16, &reading(encoding));
            }
            assert!(
                here.next().is_none(),
                "programs read one counter of an event on a CPU"
            );
        }
    }
    let mut profile = Profile::default();
    assemble(&mut profile, delta, &request, &blueprint);
    let total = |event: usize| {
        profile
            .entries
            .iter()
            .map(|entry| entry.values[event].amount)
            .sum()
    };
    profile
        .events
        .iter()
        .enumerate()
        .map(|(event, info)| (total(event), info.running))
        .collect()
}

fn reading(count: u64, running: u64) -> Reading {
    Reading {
        count,
        enabled: 1000,
        running,
    }
}

#[test]
fn big_and_little_cores_are_summed_without_the_cluster() {
    let by_pmu = |encoding: &Encoding| match encoding.pmu.as_str() {
        "armv8_cortex_a76" => reading(700, 1000),
        "armv8_cortex_a55" => reading(200, 1000),
        _ => reading(1 << 40, 1000),
    };
    let totals = measure(
        &Sysfs::big_little().unwrap(),
        "cycles,armv8_cortex_a55/cycles/",
        by_pmu,
    );
    // An event of one type of core is not scaled up for the time on the other.
    assert_eq!(totals, [(1800, 1.0), (400, 1.0)]);
}

#[test]
fn a_multiplexed_type_of_core_shows_in_the_running_share() {
    let by_pmu = |encoding: &Encoding| {
        if encoding.pmu == "cpu_core" {
            reading(500, 1000)
        } else {
            reading(250, 500)
        }
    };
    assert_eq!(
        measure(&Sysfs::alder_lake().unwrap(), "instructions", by_pmu),
        [(2000, 0.75)]
    );
}

#[test]
fn an_event_that_takes_two_counters_is_read_as_two() {
    let totals = measure(&Sysfs::sandy_bridge().unwrap(), "vec-ops", |encoding| {
        reading(encoding.config & 0xff, 1000)
    });
    assert_eq!(totals, [(4 * 0x10, 1.0), (4 * 0x11, 1.0)]);
}
