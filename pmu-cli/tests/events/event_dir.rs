//! `--event-dir`, in the layouts of Linux and of Intel.

use std::{fs, path::Path};

use pmutrace::event::{Kind, listing, resolve};
use pmutrace_tests::{assert_contains, tempdir};

use super::*;

const LINUX: &str = r#"[
  {"EventName": "NEW.THING", "EventCode": "0xB7, 0xBB", "UMask": "0x1", "CounterMask": "2", "MSRIndex": "0x1a6,0x1a7",
   "MSRValue": "0x10001", "BriefDescription": "Things\nthat are new"},
  {"MetricName": "ignored", "MetricExpr": "1"}
]"#;

const PERFMON: &str = r#"{"Header": {"Info": "made up"}, "Events": [
  {"EventName": "NEW.THING", "EventCode": "0x2A", "UMask": "0x01", "UMaskExt": "0x02", "Invert": "0", "MSRIndex": "0x00",
   "MSRValue": "0x00", "Filter": "na"}
]}"#;

fn write(dir: &Path, files: &[(&str, &str)]) {
    for (path, text) in files {
        fs::create_dir_all(dir.join(path).parent().unwrap()).unwrap();
        fs::write(dir.join(path), text).unwrap();
    }
}

fn open(dir: &Path, id: &str) -> anyhow::Result<Catalog> {
    Catalog::of(None, id.parse().ok(), Some(dir))
}

#[test]
fn linux_tables_load_the_same_with_quotes_a_bom_or_crlf() {
    let map = "GenuineIntel-6-(F0|F1),v1,new,core\n\nGenuineIntel-6-[[:xdigit:]]+,v1,other,core\n";
    for saved in [
        |text: &str| text.to_owned(),
        |text: &str| text.replace(",v1,new,", r#","v1","new","#),
        |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n")),
    ] {
        let dir = tempdir().unwrap();
        write(
            dir.path(),
            &[
                ("arch/x86/mapfile.csv", &saved(map)),
                ("arch/x86/new/cache.json", &saved(LINUX)),
                ("arch/x86/new/._cache.json", "\0"),
            ],
        );
        for below in ["", "arch", "arch/x86", "arch/x86/new"] {
            let found = resolve::list(
                "new.thing",
                &open(&dir.path().join(below), "GenuineIntel-6-F1-2").unwrap(),
            )
            .unwrap()
            .remove(0);
            let encoding = &found.event.encodings()[0];
            assert_eq!(
                (
                    encoding.config,
                    encoding.config1,
                    found.description.as_str()
                ),
                (0x20001b7, 0x10001, "Things that are new")
            );
        }
    }
}

#[test]
fn perfmon_s_hybrid_files_go_to_their_cores() {
    let dir = tempdir().unwrap();
    let map = "Family-model,Version,Filename,EventType,Core Type,Native Model ID,Core Role Name\n\
        GenuineIntel-18-1,V1,/N/events/n_smallmont_core.json,hybridcore,0x20,0x1,Atom\n\
        GenuineIntel-18-1,V1,/N/events/n_bigcove_core.json,hybridcore,0x40,0x1,Core\n\
        GenuineIntel-18-1,V1,/N/metrics/absent.json,metrics,,,\n";
    let small = PERFMON.replace("0x2A", "0x2B");
    write(
        dir.path(),
        &[
            ("mapfile.csv", map),
            ("N/events/n_bigcove_core.json", PERFMON),
            ("N/events/n_smallmont_core.json", &small),
        ],
    );
    for below in ["", "N"] {
        let plan = plan(
            "new.thing",
            "",
            &open(&dir.path().join(below), "GenuineIntel-18-1-0").unwrap(),
        );
        let configs: Vec<_> = codes(&plan.events[0])
            .iter()
            .map(|&(pmu, _, config)| (pmu, config))
            .collect();
        assert_eq!(
            configs,
            [("cpu_core", 0x200_0000_012a), ("cpu_atom", 0x200_0000_012b)]
        );
    }
}

#[test]
fn a_folder_overrides_the_built_in_table_and_keeps_the_rest() {
    let dir = tempdir().unwrap();
    let events = r#"[{"ArchStdEvent": "OP_SPEC", "PublicDescription": "Theirs"}, {"EventName": "cycles", "EventCode": "0x77"}]"#;
    write(dir.path(), &[("pipeline.json", events)]);
    let found = resolve::list(
        "op_spec,cycles,op_retired",
        &open(dir.path(), "0x410fd401").unwrap(),
    )
    .unwrap();
    assert_eq!(
        found
            .iter()
            .map(|found| codes(&found.event)[0].2)
            .collect::<Vec<_>>(),
        [0x3b, 0x77, 0x3a]
    );
    assert_eq!(found[0].description, "Theirs");
}

#[test]
fn a_bad_folder_is_bad_input_that_names_the_file() {
    let dir = tempdir().unwrap();
    write(
        dir.path(),
        &[
            ("cut/a.json", &LINUX[..40]),
            ("code/b.json", &LINUX.replace("0xB7", "B7")),
            ("empty/notes.txt", ""),
        ],
    );
    for (below, cause) in [
        ("cut", "a.json: EOF"),
        ("code", "NEW.THING: EventCode is `B7`"),
        ("empty", "no mapfile.csv"),
        ("absent", "cannot read"),
    ] {
        let (status, message) =
            failure(open(&dir.path().join(below), "GenuineIntel-6-55-4").map(drop));
        assert_eq!(status, 2);
        assert_contains(&message, cause);
    }
}

#[test]
fn a_damaged_table_is_refused_or_can_be_listed() {
    let (dir, mut rng) = (tempdir().unwrap(), fastrand::Rng::with_seed(4));
    let mut listed = 0;
    for _ in 0..fuzz::rounds(300) {
        let table = rng.choice([LINUX, PERFMON]).unwrap();
        let mut texts = ["GenuineIntel-6-(F0|F1),v1,new,core", table].map(String::from);
        let damaged = &mut texts[rng.usize(..4).min(1)];
        *damaged = fuzz::mutate(damaged, &mut rng);
        write(
            dir.path(),
            &[("mapfile.csv", &texts[0]), ("new/a.json", &texts[1])],
        );
        match open(dir.path(), "GenuineIntel-6-F1-2") {
            Ok(catalog) => {
                listed += listing::entries(Kind::Vendor, "new", &catalog)
                    .unwrap()
                    .len()
            }
            Err(error) => assert_eq!(failure::<()>(Err(error)).0, 2, "{texts:?}"),
        }
    }
    assert!(listed > 20, "{listed}");
}
