//! Formulas: their events, their groups and their values.

use pmutrace::event::{Metric, usual_metrics};
use pmutrace_tests::assert_contains;

use super::*;

/// Each of the plan's metrics over these counts, in one second.
pub fn values(plan: &Plan, count: impl Fn(&Event) -> f64) -> Vec<Option<f64>> {
    let value = |metric: &Metric| {
        metric
            .bind(&plan.names())
            .unwrap()
            .evaluate(|at| Some(count(&plan.events[at])), 1_000_000_000)
    };
    plan.metrics.iter().map(value).collect()
}

fn assert_topdown(catalog: &Catalog, counts: &[(&str, f64)], expected: &[f64]) {
    let plan = plan("", "topdown", catalog);
    let shares = values(&plan, |event| {
        counts
            .iter()
            .find(|(name, _)| event.name.split('#').next() == Some(name))
            .expect(&event.name)
            .1
    });
    let rounded: Vec<_> = shares
        .iter()
        .map(|share| (share.unwrap() * 1e6).round() / 1e6)
        .collect();
    assert_eq!(rounded, expected);
}

#[test]
fn intel_topdown_before_ice_lake_shares_a_core_between_its_threads() {
    let mut counts = vec![
        ("cpu_clk_unhalted.thread", 250.0),
        ("uops_retired.retire_slots", 400.0),
        ("uops_issued.any", 460.0),
        ("int_misc.recovery_cycles", 10.0),
        ("idq_uops_not_delivered.core", 200.0),
    ];
    for model in ["2A", "3A", "3C", "3D", "4E", "55-4", "55-7"] {
        assert_topdown(
            &cpu(&format!("GenuineIntel-6-{model}")),
            &counts,
            &[40.0, 10.0, 20.0, 30.0],
        );
    }
    // The sibling is halted for a quarter of the 400 cycles: 100 * 4 + 300 * 2 slots.
    counts[0].1 = 400.0;
    counts.extend([
        ("cpu_clk_unhalted.one_thread_active", 1.0),
        ("cpu_clk_unhalted.ref_xclk", 4.0),
        ("int_misc.recovery_cycles_any", 20.0),
    ]);
    let sysfs = Sysfs::sandy_bridge().unwrap();
    sysfs.write("devices/system/cpu/smt/active", "1").unwrap();
    assert_topdown(&catalog(&sysfs), &counts, &[40.0, 10.0, 20.0, 30.0]);
}

#[test]
fn intel_topdown_from_ice_lake_is_one_group_that_slots_leads() {
    let counts = [
        ("slots", 1000.0),
        ("topdown-retiring", 400.0),
        ("topdown-bad-spec", 100.0),
        ("topdown-fe-bound", 200.0),
        ("topdown-be-bound", 300.0),
    ];
    for model in ["6A", "8C", "8F", "AD"] {
        let catalog = cpu(&format!("GenuineIntel-6-{model}"));
        assert_topdown(&catalog, &counts, &[40.0, 10.0, 20.0, 30.0]);
        let events = plan("", "topdown", &catalog).events;
        assert_eq!(
            events
                .iter()
                .map(|event| codes(event)[0].2)
                .collect::<Vec<_>>(),
            [0x400, 0x8000, 0x8100, 0x8200, 0x8300]
        );
        assert!(
            events
                .iter()
                .all(|event| event.group == events[0].group && !event.group.unwrap().weak)
        );
    }
}

#[test]
fn each_type_of_core_has_its_own_topdown() {
    let sysfs = Sysfs::alder_lake().unwrap();
    let plan = plan("", "topdown", &catalog(&sysfs));
    assert_eq!(
        [&plan.metrics[0].name, &plan.metrics[4].name],
        ["retiring:cpu_atom", "retiring:cpu_core"]
    );
    assert_eq!(
        values(&plan, |event| if event.name.contains("slots") {
            4.0
        } else {
            1.0
        }),
        [Some(25.0); 8]
    );
    let groups: Vec<_> = plan
        .events
        .chunk_by(|a, b| a.group == b.group)
        .map(|group| (group[0].name.as_str(), group.len()))
        .collect();
    assert_eq!(
        groups,
        [
            ("cpu_atom/topdown_retiring.all/", 4),
            ("cpu_core/slots/", 5)
        ]
    );
}

#[test]
fn zen_topdown_knows_the_width() {
    for (id, cycles) in [
        ("AuthenticAMD-25-11-1", 200.0),
        ("AuthenticAMD-26-2-0", 150.0),
    ] {
        let counts = [
            ("ls_not_halted_cyc", cycles),
            ("ex_ret_ops", 480.0),
            ("de_src_op_disp.all", 600.0),
            ("de_no_dispatch_per_slot.no_ops_from_frontend", 240.0),
            ("de_no_dispatch_per_slot.backend_stalls", 300.0),
        ];
        assert_topdown(&cpu(id), &counts, &[40.0, 10.0, 20.0, 25.0, 5.0]);
    }
    let (status, message) = failure(try_plan("", "topdown", &cpu("AuthenticAMD-25-1-1")));
    assert_eq!(status, 1);
    assert_contains(&message, "not on this CPU");
}

#[test]
fn neoverse_topdown_corrects_for_each_core() {
    let counts = |cycles: f64, excess: f64| {
        [
            ("cpu_cycles", cycles),
            ("op_retired", 1600.0),
            ("op_spec", 2000.0),
            ("br_mis_pred", cycles / 100.0),
            ("stall_slot", 2000.0 + excess),
            ("stall_slot_frontend", 800.0 + excess),
            ("stall_slot_backend", 1200.0),
        ]
    };
    assert_topdown(
        &cpu("0x411fd401"),
        &counts(500.0, 0.0),
        &[40.0, 14.0, 16.0, 30.0],
    );
    assert_topdown(
        &cpu("0x410fd4f1"),
        &counts(500.0, 0.0),
        &[40.0, 14.0, 19.0, 27.0],
    );
    assert_topdown(
        &cpu("0x410fd493"),
        &counts(800.0, 0.0),
        &[40.0, 14.0, 19.0, 27.0],
    );
    assert_topdown(
        &cpu("0x410fd490"),
        &counts(800.0, 800.0),
        &[40.0, 14.0, 19.0, 27.0],
    );
    // A later core has no table, but names the events and its width in sysfs.
    let mut sysfs = Sysfs::zen3().unwrap();
    sysfs.cpuid = "0x410fd841";
    for (name, _) in counts(0.0, 0.0) {
        sysfs
            .set("cpu", &format!("events/{name}"), "event=0x3a")
            .unwrap();
    }
    sysfs.set("cpu", "caps/slots", "0x0000000a").unwrap();
    assert_topdown(
        &catalog(&sysfs),
        &counts(400.0, 0.0),
        &[40.0, 10.0, 20.0, 30.0],
    );
}

#[test]
fn usual_metrics_appear_under_any_spelling_and_never_mix_modes() {
    let found = |names: &str| {
        let metrics = usual_metrics(&names.split(' ').collect::<Vec<_>>());
        metrics
            .iter()
            .map(|metric| format!("{}={}", metric.name, metric.formula))
            .collect::<Vec<_>>()
    };
    assert_eq!(
        found("CPU-cycles instructions task-clock"),
        [
            "ipc=instructions / CPU-cycles",
            "ghz=CPU-cycles / task-clock"
        ]
    );
    assert_eq!(
        found("l1d-read-miss l1-dcache"),
        ["l1d-miss-rate=100 * l1d-read-miss / l1-dcache"]
    );
    assert_eq!(
        found("cycles:u instructions:upp cpu-clock"),
        ["ipc=instructions:upp / cycles:u"]
    );
    assert_eq!(
        found("cycles:u instructions:u cycles:k instructions:k").len(),
        2
    );
    assert!(found("cycles:u instructions").is_empty());
}

#[test]
fn a_formula_s_events_share_a_group_while_they_fit() {
    let sysfs = Sysfs::skylake_sp().unwrap();
    let groups = |events, metrics| {
        let plan = plan(events, metrics, &catalog(&sysfs));
        let groups = plan
            .events
            .chunk_by(|a, b| a.group.is_some() && a.group == b.group);
        let names = groups.map(|group| {
            group
                .iter()
                .map(|event| event.name.as_str())
                .collect::<Vec<_>>()
                .join(",")
        });
        (names.collect::<Vec<_>>().join(" "), plan)
    };
    assert_eq!(
        groups("cycles,cs,instructions", "ipc,ghz").0,
        "cycles,instructions cs cpu-clock"
    );
    assert_eq!(groups("{cycles,cs}", "ipc").0, "cycles,cs instructions");
    let (names, plan) = groups("", "cache-mpki,branch-mpki,l1d-mpki,llc-mpki,dtlb-mpki");
    assert_eq!(
        names,
        "cache-misses,instructions,branch-misses,L1-dcache-load-misses,LLC-load-misses dTLB-load-misses,instructions#2"
    );
    assert_eq!(
        plan.metrics[4].formula,
        "1000 * dTLB-load-misses / instructions#2"
    );
    assert!(plan.events.iter().all(|event| {
        event
            .group
            .is_some_and(|group| group.weak && !group.leader_samples)
    }));
}

#[test]
fn dashes_and_slashes_belong_to_a_name_only_where_that_is_an_event() {
    let sysfs = Sysfs::skylake_sp().unwrap();
    let count = |event: &Event| match event.name.to_lowercase().as_str() {
        "page-faults" => 12.0,
        "minor-faults" => 8.0,
        "msr/tsc/" => 100.0,
        _ => 2.0,
    };
    for (formula, expected) in [
        ("page-faults-minor-faults", Some(4.0)),
        ("page-faults/cs/cpu-clock", Some(3.0)),
        ("msr/tsc//cs-1", Some(49.0)),
        (r"page\-faults / msr@tsc@", Some(0.12)),
        (" 'cpu/event=0x3c,cmask=1/u' * -Page-Faults ", Some(-24.0)),
        ("cpu/event=0x3c/*3", Some(6.0)),
        ("1 + 2 * (3 - 1e1) / .5", Some(-27.0)),
        (
            "max(min(cs, 5), 1) / duration_time + duration_ns",
            Some(1e9 + 2.0),
        ),
        ("cs / (cs - 2)", None),
        ("min(1, 1 / (cs / 0))", None),
    ] {
        assert_eq!(
            values(&plan("", &format!("x={formula}"), &catalog(&sysfs)), count)[0],
            expected,
            "{formula}"
        );
    }
    for bad in [
        "x=",
        "x=1+",
        "x=(cs",
        "x=cs cs",
        "=cs",
        "x=page-falts",
        "x=min(1)",
        "ipcc",
        "x='cs,faults'",
    ] {
        assert_eq!(failure(try_plan("", bad, &catalog(&sysfs))).0, 2, "{bad}");
    }
}

#[test]
fn a_saved_metric_needs_no_machine() {
    let names = ["msr/tsc/", "cpu-clock"];
    let metric = Metric::over("tsc_ghz = msr/tsc/ / cpu-clock", &names).unwrap();
    let saved: Metric = serde_json::from_str(&serde_json::to_string(&metric).unwrap()).unwrap();
    let bound = saved.bind(&names).unwrap();
    assert_eq!(bound.evaluate(|at| Some([5.0, 2.0][at]), 1), Some(2.5));
    assert_eq!(bound.evaluate(|at| (at == 0).then_some(5.0), 1), None);
    assert_contains(
        &failure(Metric::over("ipc", &names)).1,
        "needs instructions",
    );
}
