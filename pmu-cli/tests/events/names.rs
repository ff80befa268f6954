//! Resolution, and the errors for what does not resolve.

use pmutrace::event::{
    Probe, Rate, Source,
    explain::{self, EncodingFacts, Explanation},
    span::{self, SpanKind},
};
use pmutrace_tests::assert_contains;

use super::*;

fn explained(text: &str, catalog: &Catalog) -> Vec<EncodingFacts> {
    let Explanation::Events(events) = explain::explain(text, catalog).unwrap() else {
        panic!("{text} is not an event");
    };
    events
        .into_iter()
        .flat_map(|event| event.encodings)
        .collect()
}

#[test]
fn sandy_bridge_stalls_come_from_sysfs_field_by_field() {
    let sysfs = Sysfs::sandy_bridge().unwrap();
    let catalog = catalog(&sysfs);
    let [front] = &explained("Stalled-Cycles-Frontend", &catalog)[..] else {
        panic!()
    };
    assert_eq!((front.kind, front.config.0), (4, 0x180010e));
    assert_eq!(front.fields, "event=0x0e umask=0x01 inv cmask=1");
    assert_eq!(
        (front.counter.as_str(), front.scope, front.can_sample),
        ("programmable", "thread", true)
    );
    assert_eq!(
        explained("stalled-cycles-backend", &catalog)[0].config.0,
        0x18001b1
    );
    for (name, counter) in [
        ("instructions", 0),
        ("cycles", 1),
        ("cpu-cycles", 1),
        ("ref-cycles", 2),
    ] {
        assert_eq!(
            explained(name, &catalog)[0].counter,
            format!("fixed: counter {counter}")
        );
    }
    assert_eq!(
        explained("cpu_clk_unhalted.thread_any", &catalog)[0].scope,
        "core"
    );
    assert_eq!(
        explained("l1d_pend_miss.pending", &catalog)[0].counter,
        "programmable: one of 2"
    );
}

#[test]
fn a_vendor_table_wins_over_sysfs_and_sysfs_over_the_generic_id() {
    let sysfs = Sysfs::skylake_sp().unwrap();
    sysfs
        .set("cpu", "events/mem_load_retired.l3_miss", "event=0x99")
        .unwrap();
    let plan = plan(
        "mem_load_retired.l3_miss,cache-misses,cycles",
        "",
        &catalog(&sysfs),
    );
    let configs: Vec<_> = plan.events.iter().flat_map(codes).collect();
    assert_eq!(
        configs,
        [("cpu", 4, 0x20d1), ("cpu", 4, 0x412e), ("cpu", 0, 0)]
    );
}

#[test]
fn uncore_boxes_are_one_scaled_event_on_their_own_cpus() {
    let sysfs = Sysfs::skylake_sp().unwrap();
    let catalog = catalog(&sysfs);
    for name in [
        "uncore_imc/cas_count_read/",
        "imc/CAS_COUNT_READ/",
        "cas_count_read",
        "uncore_imc_*/cas_count_read/",
    ] {
        let [event] = &plan(name, "", &catalog).events[..] else {
            panic!("{name}")
        };
        assert_eq!(
            codes(event),
            [("uncore_imc_0", 1010, 0x304), ("uncore_imc_1", 1011, 0x304)]
        );
        assert_eq!(
            (event.name.as_str(), event.unit.as_str(), event.scale),
            (name, "MiB", 1.0 / 16384.0)
        );
        assert!(
            event.encodings().iter().all(|e| e.uncore
                && e.count_only
                && !e.exclude_guest
                && e.cpus == Some(vec![0, 2]))
        );
    }
    let filtered = &explained("unc_cha_tor_inserts.ia_miss_drd", &catalog)[0];
    assert_eq!(
        (filtered.config.0, filtered.config1.0, filtered.scope),
        (0x2135, 0x4043300000000, "package")
    );
}

#[test]
fn a_hybrid_cpu_counts_on_each_type_of_core() {
    let sysfs = Sysfs::alder_lake().unwrap();
    let plan = plan(
        "cycles,instructions,LLC-load-misses,r1c2,cpu_atom/cycles/,uops_issued.any,arith.idiv_active",
        "",
        &catalog(&sysfs),
    );
    assert_eq!(
        codes(&plan.events[0]),
        [("cpu_atom", 0, 1010 << 32), ("cpu_core", 0, 4 << 32)]
    );
    assert_eq!(
        codes(&plan.events[1]),
        [("cpu_atom", 1010, 0xc0), ("cpu_core", 4, 0xc0)]
    );
    assert_eq!(
        codes(&plan.events[2])[1],
        ("cpu_core", 3, 4 << 32 | 0x10002)
    );
    assert_eq!(
        codes(&plan.events[3]),
        [("cpu_atom", 1010, 0x1c2), ("cpu_core", 4, 0x1c2)]
    );
    assert_eq!(codes(&plan.events[4]), [("cpu_atom", 0, 1010 << 32)]);
    assert_eq!(plan.events[0].encodings()[0].cpus, Some(vec![2, 3]));
    assert_contains(
        plan.notes.last().unwrap(),
        "arith.idiv_active leaves out the cpu_atom cores",
    );
}

#[test]
fn slots_leads_the_events_that_are_shares_of_it() {
    let sysfs = Sysfs::alder_lake().unwrap();
    for (typed, expected) in [
        (
            "cs,topdown-retiring,faults,topdown-be-bound",
            "cs slots topdown-retiring topdown-be-bound faults",
        ),
        ("topdown-retiring,slots", "slots topdown-retiring"),
        ("{cycles,topdown-retiring}", "slots cycles topdown-retiring"),
    ] {
        let plan = plan(typed, "", &catalog(&sysfs));
        assert_eq!(plan.names().join(" "), expected);
        let led: Vec<_> = plan
            .events
            .iter()
            .filter(|event| event.group.is_some())
            .collect();
        assert_eq!(led[0].name, "slots");
        assert!(
            led[0].encodings()[0].count_only && led.iter().all(|event| event.group == led[0].group)
        );
    }
}

#[test]
fn amd_event_codes_are_split() {
    let sysfs = Sysfs::zen4().unwrap();
    let catalog = catalog(&sysfs);
    let stalls = &explained("de_no_dispatch_per_slot.backend_stalls", &catalog)[0];
    assert_eq!(
        (stalls.config.0, stalls.fields.as_str()),
        (0x1_0000_1ea0, "event=0x1a0 umask=0x1e")
    );
    assert_eq!(
        explained("cpu/event=0x1a0,umask=0x1e/", &catalog)[0]
            .config
            .0,
        0x1_0000_1ea0
    );
}

#[test]
fn an_uncore_cycles_stays_out_of_the_cores_sum() {
    let sysfs = Sysfs::big_little().unwrap();
    let catalog = catalog(&sysfs);
    let plan = plan(
        "cycles,arm_dsu_0/cycles/,l1d_cache_refill_inner,stall_backend_ilock",
        "",
        &catalog,
    );
    assert_eq!(
        codes(&plan.events[0]),
        [
            ("armv8_cortex_a55", 0, 8 << 32),
            ("armv8_cortex_a76", 0, 9 << 32)
        ]
    );
    assert_eq!(codes(&plan.events[1]), [("arm_dsu_0", 10, 0x11)]);
    assert_eq!(
        plan.incidental
            .iter()
            .map(|event| event.name.as_str())
            .collect::<Vec<_>>(),
        ["arm_dsu/cycles/"]
    );
    // Each type of core has the table of its own MIDR.
    assert_eq!(codes(&plan.events[2]).len(), 2);
    assert_eq!(codes(&plan.events[3]), [("armv8_cortex_a55", 8, 0xe4)]);
}

#[test]
fn names_are_as_typed_and_distinct() {
    let sysfs = Sysfs::skylake_sp().unwrap();
    let plan = plan(
        " Cycles:U , cs,cs,{ cs, faults },cpu/event=0x3c, name=busy, period=0x10/,\r\n",
        "",
        &catalog(&sysfs),
    );
    assert_eq!(plan.names(), ["Cycles:U", "cs", "cs#2", "faults", "busy"]);
    assert!(plan.events[0].encodings()[0].exclude_kernel);
    assert_eq!(plan.events[4].rate, Some(Rate::Period(16)));
    let timed = super::plan("duration_time,cs", "", &catalog(&sysfs));
    assert_eq!(
        (timed.names(), timed.metrics[0].name.as_str()),
        (vec!["cs"], "duration_time")
    );
}

#[test]
fn a_typed_term_replaces_the_one_in_an_alias() {
    let sysfs = Sysfs::skylake_sp().unwrap();
    assert_eq!(
        explained("cpu/mem-loads,ldlat=30/", &catalog(&sysfs))[0]
            .config1
            .0,
        30
    );
}

#[test]
fn probes_keep_the_punctuation_of_their_symbols() {
    let plan = plan(
        "uprobe:/a/b:ns::f<a, b>(int, char),{usdt:../x:p:n,kprobe:vfs_read},uprobe:'/a:b':net/http.(*T).Do/name=do/",
        "",
        &cpu("GenuineIntel-6-55-4"),
    );
    let uprobe = |path: &str, symbol: &str| Probe::Uprobe {
        path: path.into(),
        symbol: symbol.into(),
    };
    let expected = [
        uprobe("/a/b", "ns::f<a, b>(int, char)"),
        Probe::Usdt {
            path: "../x".into(),
            provider: "p".into(),
            name: "n".into(),
        },
        Probe::Kprobe {
            symbol: "vfs_read".into(),
        },
        uprobe("/a:b", "net/http.(*T).Do"),
    ];
    assert_eq!(
        plan.events
            .iter()
            .map(|event| event.source.clone())
            .collect::<Vec<_>>(),
        expected.map(Source::Probe)
    );
    assert_eq!(plan.events[3].name, "do");
}

fn with_tracepoints() -> Sysfs {
    let sysfs = Sysfs::zen3().unwrap();
    let names = [
        "sched:sched_switch",
        "sched:sched_wakeup",
        "probe:mine",
        "syscalls:sys_enter_newuname",
        "syscalls:sys_enter_future",
    ];
    for (id, name) in (100..).zip(names) {
        sysfs
            .write(
                &format!("kernel/tracing/events/{}/id", name.replace(':', "/")),
                &id.to_string(),
            )
            .unwrap();
    }
    sysfs
        .write("kernel/tracing/available_events", &names.join("\n"))
        .unwrap();
    sysfs
        .write("kernel/tracing/dynamic_events", "p:probe/mine vfs_read")
        .unwrap();
    sysfs
}

#[test]
fn only_static_tracepoints_and_known_system_calls_are_attached() {
    let sysfs = with_tracepoints();
    let plan = plan(
        "sched:*,SCHED:Sched_Switch,probe:mine,sched:sched_switch:u,syscalls:sys_enter_*",
        "",
        &catalog(&sysfs),
    );
    let switch = Source::Tracepoint {
        category: "sched".into(),
        name: "sched_switch".into(),
    };
    assert_eq!(
        plan.names()[..3],
        [
            "sched:sched_switch",
            "sched:sched_wakeup",
            "SCHED:Sched_Switch"
        ]
    );
    assert_eq!(
        [&plan.events[0].source, &plan.events[2].source],
        [&switch; 2]
    );
    for (at, id) in [(3, 102), (4, 100), (5, 104)] {
        assert_eq!(codes(&plan.events[at]), [("tracepoint", 2, id)]);
    }
    assert_eq!(
        plan.events[6].source,
        Source::Syscall {
            number: libc::SYS_uname as u32,
            exit: false
        }
    );
}

#[test]
fn spans_are_calls_system_calls_or_pairs() {
    let sysfs = with_tracepoints();
    let catalog = catalog(&sysfs);
    let kind = |text| span::parse(text, &catalog).unwrap().remove(0).kind;
    assert_eq!(
        kind("uprobe:../a..b/x:f"),
        SpanKind::Function {
            path: "../a..b/x".into(),
            symbol: "f".into()
        }
    );
    assert_eq!(
        kind("syscall:FSTAT"),
        SpanKind::Syscall {
            name: "fstat",
            number: libc::SYS_fstat as u32
        }
    );
    let SpanKind::Pair { start, end } = kind("usdt:../x:p:begin .. sched:sched_switch") else {
        panic!()
    };
    assert!(matches!(
        (start, end),
        (Source::Probe(Probe::Usdt { .. }), Source::Tracepoint { .. })
    ));
    let names: Vec<_> = span::parse("syscall:pread*", &catalog)
        .unwrap()
        .into_iter()
        .map(|span| span.name)
        .collect();
    assert_eq!(
        names,
        ["syscall:pread64", "syscall:preadv", "syscall:preadv2"]
    );
    for bad in [
        "cycles",
        "syscall:raed",
        "sched:*..sched:sched_switch",
        "probe:mine..sched:sched_switch",
        "uprobe:/x",
    ] {
        assert_eq!(failure(span::parse(bad, &catalog)).0, 2, "{bad}");
    }
}

#[test]
fn an_error_points_at_the_place_and_names_the_fix() {
    let sysfs = with_tracepoints();
    let catalog = catalog(&sysfs);
    for (text, column, advice) in [
        ("cs,cache-mises", 3, "did you mean cache-misses?"),
        ("page_faults", 0, "did you mean page-faults?"),
        ("ex_ret_inst", 0, "ex_ret_instr"),
        ("sched_switch", 0, "did you mean sched:sched_switch?"),
        ("sched:sched_swich", 0, "did you mean sched:sched_switch?"),
        ("ipc", 0, "-M ipc"),
        ("cycles:x", 7, "expected modifiers"),
        ("cycles:pppp", 0, ":ppp"),
        ("cycles instructions", 7, "expected a comma"),
        ("{cycles,cs", 10, "} to close"),
        ("{cycles,{cs}}", 8, "do not nest"),
        ("cpu/event=1,umsk=2/", 12, "did you mean umask?"),
        ("cpu/umask=0x100/", 4, "from 0 to 0xff"),
        ("cpu/event=1", 11, "/ to close"),
        ("cycles/period=0/", 7, "from 1 to"),
        ("mem:0x1000:wx", 11, "r, w, rw or x"),
        ("mem:main", 4, "expected an address"),
        ("usdt:/bin/x:name", 16, "usdt:PATH:PROVIDER:NAME"),
    ] {
        let (status, message) = failure(try_plan(text, "", &catalog));
        assert_eq!(status, 2, "{message}");
        assert_contains(&message, advice);
        assert_eq!(
            message.lines().last().unwrap().find('^'),
            Some(2 + column),
            "{message}"
        );
    }
    let (status, message) = failure(try_plan(
        "unc_m_cas_count.rd",
        "",
        &cpu("GenuineIntel-6-55-4"),
    ));
    assert_eq!(status, 1);
    assert_contains(&message, "uncore_imc PMU");
}
