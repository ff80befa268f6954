use std::io::Write;

use flate2::{Compression, write::GzEncoder};

use super::*;
use crate::profile::{Frame, Profile};

const VERSION_1: &[u8] = include_bytes!("../../../tests/fixtures/recording-v1.pb.gz");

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
    let filter = crate::profile::Filter {
        pids: vec![4711],
        ..Default::default()
    };
    filter.apply(&mut profile);
    let content = format!("{:?}", read(&written(&profile)[..]).unwrap());
    assert!(content.contains("cart") && !content.contains("cc1") && !content.contains("0x1a40"));
}

#[test]
fn a_recording_cut_anywhere_is_refused() {
    for length in 0..VERSION_1.len() {
        assert!(read(&VERSION_1[..length]).is_err(), "{length}");
    }
}

#[test]
fn a_damaged_recording_is_refused_or_can_be_shown() {
    let mut plain = Vec::new();
    std::io::copy(&mut flate2::read::GzDecoder::new(VERSION_1), &mut plain).unwrap();
    let mut rng = fastrand::Rng::with_seed(5);
    let view = crate::profile::View {
        function: true,
        cgroup: true,
        ..Default::default()
    };
    let mut opened = 0;
    for _ in 0..600 {
        let mut damaged = plain.clone();
        damaged[rng.usize(..900)] = rng.u8(..);
        damaged[rng.usize(..plain.len())] = rng.u8(b'0'..=b'9');
        if let Ok(profile) = read(&damaged[..]) {
            let rows = crate::profile::Rows::new(&profile, &view);
            crate::output::table::write(&rows, 20, true, Default::default(), std::io::sink())
                .unwrap();
            opened += 1;
        }
    }
    assert!((1..600).contains(&opened), "{opened}");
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
