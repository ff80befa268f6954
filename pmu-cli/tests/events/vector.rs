//! The portable floating-point events, and the weights in `flops`.

use pmutrace_tests::assert_contains;

use super::{metrics::values, *};

const NAMES: [&str; 11] = [
    "vec-adds",
    "vec-muls",
    "vec-divs",
    "fpu-stores",
    "vec-idle-cycles",
    "vec-busy-cycles",
    "vec-stall-cycles",
    "x87-ops",
    "mmx-ops",
    "sse-ops",
    "vec-ops",
];

#[test]
fn each_cpu_has_its_own_codes_and_no_guesses() {
    #[rustfmt::skip]
    let expected: [(&str, [u64; 11]); 11] = [
        ("AuthenticAMD-15-41-2", [0x100, 0x200, 0, 0x400, 0x1, 0x1800001, 0xd7, 0x1cb, 0x2cb, 0xccb, 0x6cb]),
        ("AuthenticAMD-16-2-3", [0x100, 0x200, 0, 0x400, 0x1, 0x1800001, 0xd7, 0x1cb, 0x2cb, 0x4cb, 0x6cb]),
        ("AuthenticAMD-23-31-0", [0x103, 0x203, 0x403, 0, 0, 0, 0x40ae, 0x1cb, 0x2cb, 0x4cb, 0x6cb]),
        ("AuthenticAMD-25-1-1", [0x103, 0x203, 0x403, 0, 0, 0, 0x40ae, 0x1cb, 0x2cb, 0x4cb, 0x6cb]),
        ("AuthenticAMD-25-11-1", [0x103, 0x203, 0x403, 0, 0, 0, 0x40ae, 0x1cb, 0x2cb, 0x4cb, 0xf00a]),
        ("AuthenticAMD-26-2-0", [0x103, 0x203, 0x403, 0, 0, 0, 0, 0x1cb, 0x2cb, 0x4cb, 0xf00a]),
        ("GenuineIntel-6-1A-5", [0, 0x214, 0x1840114, 0, 0, 0, 0x60a2, 0x110, 0x210, 0x410, 0x1010]),
        ("GenuineIntel-6-2A-7", [0, 0, 0x1040114, 0, 0, 0, 0, 0x110, 0, 0xf010, 0x5010]),
        ("GenuineIntel-6-55-4", [0, 0, 0, 0, 0, 0, 0, 0x10b1, 0, 0xfc7, 0xfcc7]),
        ("GenuineIntel-6-8F-8", [0, 0, 0, 0, 0, 0, 0, 0x10b1, 0, 0xfc7, 0xfcc7]),
        ("0x411fd401", [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0x74]),
    ];
    for (id, configs) in expected {
        let catalog = cpu(id);
        for (name, config) in NAMES.into_iter().zip(configs) {
            match try_plan(name, "", &catalog) {
                Ok(plan) => assert_eq!(codes(&plan.events[0])[0].2, config, "{name} on {id}"),
                Err(error) if config == 0 => assert_contains(&error.to_string(), "not on this CPU"),
                Err(error) => panic!("{name} on {id}: {error}"),
            }
        }
    }
}

#[test]
fn sandy_bridge_sums_two_counters_for_vec_ops() {
    let plan = plan("vec-ops", "", &cpu("GenuineIntel-6-2A-7"));
    assert_eq!(
        plan.events.iter().flat_map(codes).collect::<Vec<_>>(),
        [("cpu", 4, 0x5010), ("cpu", 4, 0x311)]
    );
    assert_eq!(
        (plan.metrics[0].name.as_str(), values(&plan, |_| 2.0)),
        ("vec-ops", vec![Some(4.0)])
    );
}

#[test]
fn the_short_aliases_are_the_same_events() {
    let catalog = cpu("AuthenticAMD-15-41-2");
    let configs = |names| {
        plan(names, "", &catalog)
            .events
            .iter()
            .map(|event| codes(event)[0].2)
            .collect::<Vec<_>>()
    };
    assert_eq!(
        configs("add,multiply,fpu-store,fpu-empty,fpu-busy,x87,MMX-3DNOW,sse-sse2"),
        configs(
            "vec-adds,vec-muls,fpu-stores,vec-idle-cycles,vec-busy-cycles,x87-ops,mmx-ops,sse-ops"
        )
    );
}

/// `flops` for one instruction that adds `amount` to the events with this code and unit mask bit.
fn flops(plan: &Plan, event: u64, umask: u64, amount: f64) -> f64 {
    let count = |measured: &Event| {
        let config = codes(measured)[0].2;
        if config & 0xff == event && config >> 8 & umask != 0 {
            amount
        } else {
            0.0
        }
    };
    values(plan, count)[0].unwrap()
}

#[test]
fn an_instruction_weighs_as_much_as_its_elements() {
    // Unit mask bits, in order: scalar double and single, then both at 128, 256 and 512 bits.
    let elements = [1.0, 1.0, 2.0, 4.0, 4.0, 8.0, 8.0, 16.0];
    for (id, widths) in [
        ("3D", 6),
        ("4F", 6),
        ("4E", 6),
        ("55-4", 8),
        ("55-7", 8),
        ("6A", 8),
        ("8C", 8),
        ("8F", 8),
        ("AD", 8),
        ("97", 6),
    ] {
        let plan = &plan("", "flops", &cpu(&format!("GenuineIntel-6-{id}")));
        for (bit, elements) in elements.into_iter().enumerate().take(widths) {
            assert_eq!(
                flops(plan, 0xc7, 1 << bit, 1.0),
                elements,
                "{id}, bit {bit}"
            );
            // The counter itself goes up by two for a fused multiply-add.
            assert_eq!(flops(plan, 0xc7, 1 << bit, 2.0), 2.0 * elements);
        }
    }
    let plan = &plan("", "flops", &cpu("GenuineIntel-6-2A-7"));
    for (event, umask, elements) in [
        (0x10, 0x80, 1.0),
        (0x10, 0x20, 1.0),
        (0x10, 0x10, 2.0),
        (0x10, 0x40, 4.0),
        (0x11, 2, 4.0),
        (0x11, 1, 8.0),
        (0x10, 1, 0.0),
    ] {
        assert_eq!(flops(plan, event, umask, 1.0), elements);
    }
}

#[test]
fn amd_counts_elements_and_fused_operations_itself() {
    for id in [
        "AuthenticAMD-16-2-3",
        "AuthenticAMD-23-31-0",
        "AuthenticAMD-25-1-1",
        "AuthenticAMD-25-11-1",
        "AuthenticAMD-26-2-0",
    ] {
        let plan = &plan("", "flops", &cpu(id));
        // On Zen these bits are additions and fused multiply-adds, here of eight elements.
        assert_eq!(
            (flops(plan, 0x03, 0x01, 8.0), flops(plan, 0x03, 0x08, 16.0)),
            (8.0, 16.0),
            "{id}"
        );
    }
}

#[test]
fn sve_is_scaled_to_the_core_s_vector_length() {
    for (id, sve) in [("0x411fd401", 2.0), ("0x410fd493", 1.0)] {
        let plan = plan("", "flops,gflops", &cpu(id));
        let count = |event: &Event| {
            if codes(event)[0].2 == 0x80c0 {
                4e9
            } else {
                1e9
            }
        };
        assert_eq!(
            values(&plan, count),
            [Some(1e9 + sve * 4e9), Some(1.0 + sve * 4.0)]
        );
    }
}

#[test]
fn a_cpu_that_cannot_tell_widths_has_no_flops() {
    for id in [
        "AuthenticAMD-15-41-2",
        "GenuineIntel-6-1A-5",
        "GenuineIntel-6-3F-2",
        "0x413fd0c1",
    ] {
        assert_contains(
            &failure(try_plan("", "flops", &cpu(id))).1,
            "not on this CPU",
        );
    }
}
