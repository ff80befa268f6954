//! Whatever a file holds, it is refused or every output can be made of it.

use std::{io::Read, path::Path};

use fastrand::Rng;

use super::{tests::VERSION_1, *};
use crate::{
    output::{Destination, Format, Layout, Sink, write_diff},
    profile::{Diff, Filter, Profile, tests::random_view},
};

/// `$PMUTRACE_FUZZ` multiplies the rounds.
fn rounds(usual: usize) -> usize {
    let factor = std::env::var("PMUTRACE_FUZZ").map_or(1, |it| it.parse().unwrap());
    usual * factor
}

fn show(mut profile: Profile, rng: &mut Rng) {
    use Format::*;
    let mut view = random_view(rng);
    view.sort = rng.usize(..profile.events.len());
    let format = rng.choice([Table, Json, Csv, Folded, Flamegraph, Pprof]);
    let nowhere = Destination::file(Path::new("/dev/null")).unwrap();
    let outputs = vec![(format.unwrap(), nowhere)];
    match rng.u8(..4) {
        0 if format != Some(Pprof) => {
            let diff = Diff::new(profile.clone(), profile, &view, 1.5);
            return write_diff(&diff, 3, outputs).unwrap();
        }
        1 => profile = combine([profile.clone(), profile].into_iter().map(Ok)).unwrap(),
        2 => profile.keep_time(profile.start_ns..i64::MAX),
        _ => {}
    }
    let layout = Layout {
        view,
        filter: Filter {
            user_stacks: rng.bool(),
            ..Filter::default()
        },
        top: 3,
        intervals: false,
    };
    let mut sink = Sink::new(layout, outputs);
    sink.write(profile).unwrap();
    sink.finish().unwrap();
}

fn assert_some_open(usual: usize, mut file: impl FnMut(&mut Rng) -> Vec<u8>) {
    let mut rng = Rng::with_seed(5);
    let mut opened = 0;
    for _ in 0..rounds(usual) {
        if let Ok(profile) = read(&file(&mut rng)[..]) {
            show(profile, &mut rng);
            opened += 1;
        }
    }
    assert!((usual / 20..rounds(usual)).contains(&opened), "{opened}");
}

#[test]
fn a_damaged_recording() {
    let mut plain = Vec::new();
    let mut gunzip = flate2::read::GzDecoder::new(VERSION_1);
    gunzip.read_to_end(&mut plain).unwrap();
    assert_some_open(600, |rng| {
        let mut damaged = plain.clone();
        damaged[rng.usize(..900)] = rng.u8(..) >> rng.u8(..8);
        damaged[rng.usize(..plain.len())] = rng.u8(b'0'..=b'9');
        damaged
    });
}

/// Byte changes seldom leave a comment that is still JSON.
#[test]
fn a_recording_with_extreme_numbers() {
    assert_some_open(200, |rng| {
        let mut profile = Profile::with_every_field();
        let mut number = || rng.choice([0, 1, 1 << 40, 1 << 63, u64::MAX]).unwrap();
        (profile.start_ns, profile.duration_ns) = (number() as i64, number());
        for slice in &mut profile.slices {
            (slice.start_ns, slice.duration_ns) = (number() as i64, number());
        }
        for value in profile.entries.iter_mut().flat_map(|it| &mut it.values) {
            (value.amount, value.samples) = (number(), number());
        }
        for span in &mut profile.spans {
            for it in span.per_call.iter_mut().chain([&mut span.wall]) {
                (it.count, it.sum, it.min, it.max) = (number(), number(), number(), number());
                it.buckets.insert(number(), number());
            }
        }
        profile.events[0].scale = rng.choice([0.0, -1.0, 1e308, f64::NAN]).unwrap();
        let mut bytes = Vec::new();
        write(&profile, &mut bytes).unwrap();
        bytes
    });
}

#[test]
fn any_folded_text() {
    let pieces = "a|b_[k]|;|;| |\t|\r|é|\u{feff}|# |[not sampled]| 7\n| 0\n| 0.5\n| 1e19\n| 18446744073709551615\n";
    let pieces: Vec<&str> = pieces.split('|').collect();
    assert_some_open(1000, |rng| {
        let text = (0..rng.usize(..12)).filter_map(|_| rng.choice(&pieces).copied());
        text.collect::<String>().into_bytes()
    });
}
