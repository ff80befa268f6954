//! Random text never panics a parser, and a formula means the same once it is saved.

use fastrand::Rng;
use pmutrace::event::{CpuId, Format, Metric, span};

use super::*;

const PIECES: &str = "cycles cs page-faults cpu cpu_atom topdown-retiring slots L1-dcache -load -misses mem uprobe usdt kprobe syscall syscalls \
    sys_enter_read event umask config name period r 0x 1 8 ff 18446744073709551616 1e u p W x duration_time min max \
    : : / / , , = { } ( ) [ ] * ? ! - + . .. ' \" \\ @ # é \u{1b} \u{feff} \n";

/// `$PMUTRACE_FUZZ` multiplies the rounds.
pub fn rounds(usual: usize) -> usize {
    usual * std::env::var("PMUTRACE_FUZZ").map_or(1, |it| it.parse().unwrap())
}

fn soup(rng: &mut Rng) -> String {
    let pieces: Vec<_> = PIECES.split(' ').chain([" "]).collect();
    (0..rng.usize(1..10))
        .map(|_| pieces[rng.usize(..pieces.len())])
        .collect()
}

fn mutant(rng: &mut Rng) -> String {
    let seeds = [
        "{cycles:u,cpu/event=0x3c,name='a'/k}:W,cs",
        "mem:0x1000/8:w:u,r1c2",
        "usdt:/a:b:c..syscalls:sys_exit_read",
        "min(cs,1e3)/(page-faults-1)",
        "{topdown-retiring,slots}",
    ];
    mutate(seeds[rng.usize(..seeds.len())], rng)
}

/// Changes a few characters of an ASCII text.
pub fn mutate(seed: &str, rng: &mut Rng) -> String {
    let mut text = seed.to_owned();
    let at = rng.usize(..text.len());
    let replacement = soup(rng).chars().take(rng.usize(..3)).collect::<String>();
    text.replace_range(at..(at + rng.usize(..3)).min(text.len()), &replacement);
    text
}

#[test]
fn any_text_gives_a_sound_plan_or_an_error() {
    // A CPU without a table, since suggesting a name from one would take most of the time.
    let mut sysfs = Sysfs::alder_lake().unwrap();
    sysfs.cpuid = "GenuineIntel-6-FF-0";
    let catalog = catalog(&sysfs);
    let mut rng = Rng::with_seed(1);
    let mut plans = 0;
    for round in 0..rounds(4000) {
        let text = if round % 2 == 0 {
            soup(&mut rng)
        } else {
            mutant(&mut rng)
        };
        let _ = span::parse(&text, &catalog);
        for plan in [
            try_plan(&text, "", &catalog),
            try_plan("", &format!("x={text}"), &catalog),
        ]
        .into_iter()
        .flatten()
        {
            let names = plan.names();
            assert!(
                names
                    .iter()
                    .enumerate()
                    .all(|(at, name)| !names[..at].contains(name)),
                "{text:?}"
            );
            assert!(
                plan.metrics
                    .iter()
                    .all(|metric| metric.bind(&names).is_some()),
                "{text:?}"
            );
            plans += 1;
        }
    }
    assert!(plans > 300, "only {plans} texts were valid");
}

#[test]
fn a_cpu_id_or_a_layout_is_refused_or_round_trips() {
    let mut rng = Rng::with_seed(3);
    for _ in 0..rounds(2000) {
        let seed = rng.choice(["GenuineIntel-6-55-4", "0x410fd401"]).unwrap();
        if let Ok(id) = mutate(seed, &mut rng).parse::<CpuId>() {
            assert_eq!(id.to_string().parse(), Ok(id));
        }
        if let Some(format) = Format::parse("x", &mutate("config1:0-7,32-35", &mut rng)) {
            let (mut encoding, value) = (Default::default(), rng.u64(..=format.max()));
            format.set(&mut encoding, value);
            assert_eq!(format.get(&encoding), value);
        }
    }
}

const EVENTS: [(&str, f64); 4] = [
    ("cycles", 7.0),
    ("page-faults", 3.0),
    ("msr/tsc/", 0.0),
    ("sched:sched_switch", 11.0),
];

/// A random formula, with or without spaces, and its value.
fn formula(rng: &mut Rng, depth: u32) -> (String, Option<f64>) {
    if depth == 0 {
        let (name, value) = rng
            .choice([&EVENTS[..], &[("2.5", 2.5), ("1e2", 100.0)]].concat())
            .unwrap();
        return (name.to_owned(), Some(value));
    }
    let [(left, a), (right, b)] = [(); 2].map(|()| {
        let depth = rng.u32(..depth);
        let (text, value) = formula(rng, depth);
        (
            if depth == 0 {
                text
            } else {
                format!("({text})")
            },
            value,
        )
    });
    let operator = rng.choice(['+', '-', '*', '/']).unwrap();
    let value = a.zip(b).and_then(|(a, b)| match operator {
        '+' => Some(a + b),
        '-' => Some(a - b),
        '*' => Some(a * b),
        _ => (b != 0.0).then(|| a / b),
    });
    let space = if rng.bool() { " " } else { "" };
    (format!("{left}{space}{operator}{space}{right}"), value)
}

#[test]
fn a_formula_has_the_value_of_its_tree() {
    let mut rng = Rng::with_seed(2);
    let names = EVENTS.map(|(name, _)| name);
    for _ in 0..rounds(3000) {
        let (text, expected) = formula(&mut rng, 4);
        let bound = Metric::over(&format!("x={text}"), &names)
            .unwrap()
            .bind(&names)
            .unwrap();
        assert_eq!(
            bound.evaluate(|at| Some(EVENTS[at].1), 1),
            expected,
            "{text}"
        );
    }
}

#[test]
fn huge_or_deep_text_is_refused() {
    let catalog = cpu("GenuineIntel-6-55-4");
    for text in [
        "(".repeat(60_000),
        "-".repeat(60_000),
        "a-".repeat(30_000),
        "*a".repeat(30_000),
        "cs+".repeat(1 << 20),
    ] {
        assert_eq!(failure(try_plan(&text, "", &catalog)).0, 2);
        assert_eq!(failure(try_plan("", &format!("x={text}"), &catalog)).0, 2);
    }
}
