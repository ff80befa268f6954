use std::io::Write;

use flate2::{Compression, write::GzEncoder};

use super::*;
use crate::profile::{example::*, *};

pub const VERSION_1: &[u8] = include_bytes!("../../../tests/fixtures/recording-v1.pb.gz");

fn written(profile: &Profile) -> Vec<u8> {
    let mut bytes = Vec::new();
    write(profile, &mut bytes).unwrap();
    bytes
}

/// Everything in a profile, without the ids that reading it again may change.
fn content(profile: &Profile) -> String {
    let owner = |id: u32| &profile.owners[id as usize];
    let entries = profile.entries.iter().map(|entry| {
        let frames: Option<Vec<&Frame>> = entry.stack.map(|it| profile.frames_of(it).collect());
        (owner(entry.owner), frames, &entry.values)
    });
    let spans =
        (profile.spans.iter()).map(|it| (owner(it.owner), it.unfinished, &it.wall, &it.per_call));
    let header = Profile {
        frames: Default::default(),
        stacks: Default::default(),
        owners: Default::default(),
        entries: Vec::new(),
        spans: Vec::new(),
        ..profile.clone()
    };
    format!(
        "{header:#?} {:#?} {:#?}",
        Vec::from_iter(entries),
        Vec::from_iter(spans)
    )
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn a_recording_of_version_1_opens_whole() {
    assert_eq!(
        content(&read(VERSION_1).unwrap()),
        content(&Profile::with_every_field())
    );
}

#[test]
fn any_profile_is_read_as_it_was_written() {
    let mut rng = fastrand::Rng::with_seed(4);
    let random = (0..50).map(|_| Profile::random(&mut rng));
    for profile in random.chain([Profile::with_every_field()]) {
        assert_eq!(
            content(&read(&written(&profile)[..]).unwrap()),
            content(&profile)
        );
    }
}

#[test]
fn what_a_filter_dropped_is_not_in_the_file() {
    let mut profile = Profile::with_every_field();
    let filter = Filter {
        pids: vec![4711],
        ..Default::default()
    };
    filter.apply(&mut profile);
    let content = format!("{:?}", read(&written(&profile)[..]).unwrap());
    assert!(content.contains("cart") && !content.contains("cc1") && !content.contains("0x1a40"));
}

#[test]
fn a_preemptor_is_one_row_with_its_name() {
    let pod = Cgroup {
        path: "/kubepods/pod1".to_owned(),
        pod: Some("batch-0".to_owned()),
        namespace: Some("jobs".to_owned()),
        ..Cgroup::default()
    };
    let mut profile = Profile::blank();
    for preemptor in [Preemptor::from(&pod), Preemptor::from(&*pod.path)] {
        let owner = Owner {
            preemptor: Some(preemptor),
            ..Owner::default()
        };
        profile.add(owner, "", &[1, 1]);
    }
    let view = View {
        preemptor: true,
        ..View::default()
    };
    let profile = read(&written(&profile)[..]).unwrap();
    let rows = Rows::new(&profile, &view);
    let names = rows.rows.iter().map(|it| rows.cell(it, Key::PreemptorName));
    assert_eq!(Vec::from_iter(names), [Cell::Text("jobs/batch-0")]);
}

#[test]
fn files_add_up_alike_in_any_order() {
    let mut rng = fastrand::Rng::with_seed(6);
    for sliced in [false, true].repeat(10) {
        let mut part = |index: usize| {
            let mut part = Profile::random(&mut rng);
            // Each overlaps the one before by half, and has its own name for one process.
            part.start_ns += index as i64 * SECOND as i64 / 2;
            part.target = "f(1, 1, 1)".to_owned();
            part.add(owner("/", 7, &format!("name-{index}")), "", &[1, 1]);
            if sliced { part.into_slice() } else { part }
        };
        let mut parts: Vec<Profile> = (0..5).map(&mut part).collect();
        let cycles: u64 = parts.iter().map(|it| it.totals()[0].amount).sum();
        rng.shuffle(&mut parts);
        let whole = combine(parts.into_iter().map(Ok)).unwrap();
        assert_eq!(
            (whole.totals()[0].amount, whole.duration_ns, &*whole.target),
            (cycles, 3 * SECOND, "f(1, 1, 1)")
        );
        assert_eq!(whole.slices.len(), if sliced { 5 } else { 0 });
        assert!(whole.slices.is_sorted_by_key(|it| it.start_ns));
        let processes = whole.owners.iter().filter_map(|it| it.process.as_ref());
        assert!(
            processes
                .filter(|it| it.pid == 7)
                .all(|it| it.comm == "name-4")
        );
    }
}

#[test]
fn a_recording_cut_anywhere_is_refused() {
    for length in 0..VERSION_1.len() {
        assert!(read(&VERSION_1[..length]).is_err(), "{length}");
    }
}

#[test]
fn a_newer_format_asks_for_a_newer_release() {
    let error = comment::read(r#"{"version": 2, "events": "changed"}"#).unwrap_err();
    assert!(error.to_string().contains("newer"), "{error}");
}

#[test]
fn folded_stacks_read_the_same_however_they_were_saved() {
    let clean = content(&read(&b"main;a b 3\nmain;c_[k] 4\n"[..]).unwrap());
    let saved = [
        "\u{feff}main;a b 3\r\nmain;c_[k] 4\r\n",
        "\n\n  main ; a b   3  \n \t\nmain;c_[k]\t4",
        "# a comment\nmain;a b; 3.0\nmain;c_[k]\u{a0}4\n",
    ];
    for text in saved {
        assert_eq!(content(&read(text.as_bytes()).unwrap()), clean, "{text:?}");
        assert_eq!(content(&read(&gzip(text.as_bytes())[..]).unwrap()), clean);
    }
    let fractions = read(&b"a 0.25\nb 2\n"[..]).unwrap();
    assert_eq!(
        fractions.events[0].in_unit(fractions.totals()[0].amount),
        Some(2.25)
    );
    for (text, cause) in [
        ("a 1\nmain;b", "line 2"),
        ("a -1", "line 1"),
        ("a;b 1 2\na 0 3", "two numbers"),
        (" \n", "empty"),
    ] {
        let error = read(text.as_bytes()).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_file_that_expands_without_end_is_refused() {
    let string = [&[0x32, 0x80, 0x80, 0x40][..], &[0; 1 << 20]].concat();
    let bomb = gzip(&string).repeat(5000);
    let error = read(&bomb[..]).unwrap_err().to_string();
    assert!(error.contains("too large"), "{error}");
}
