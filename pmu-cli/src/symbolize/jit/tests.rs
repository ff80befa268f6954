use std::{fs::File, io::Write, os::unix::fs::FileExt};

use super::{
    jitdump, perf_map,
    ranges::{Followed, Parser},
};
use crate::elf::damage;

fn follow(bytes: &[u8], parser: Parser) -> (File, Followed) {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(bytes).unwrap();
    let mut followed = Followed::new(file.try_clone().unwrap().into(), parser);
    followed.catch_up();
    (file, followed)
}

fn dump(records: &[(u32, [u64; 5], &str)]) -> Vec<u8> {
    let mut bytes = bytemuck::cast_slice(&[0x4a69_5444_u32, 1, 40, 0, 0, 0, 0, 0, 0, 0]).to_vec();
    for (kind, fields, name) in records {
        let len = 56 + name.len() as u32 + 1;
        bytes.extend(bytemuck::cast_slice::<_, u8>(&[*kind, len, 0, 0]));
        bytes.extend(bytemuck::cast_slice::<_, u8>(fields));
        bytes.extend(name.bytes().chain([0]));
    }
    bytes
}

#[test]
fn a_perf_map_is_read_as_people_write_it() {
    let long = "x".repeat(5000);
    let text = format!("\u{feff}10 8 a b\r\n\nnonsense\n0x20\t0X8  c\n30 8 {long}\n 4A 6 last");
    let (_, map) = follow(text.as_bytes(), perf_map::read);
    let names = [0x10, 0x18, 0x27, 0x4f].map(|address| map.name(address));
    assert_eq!(
        names.each_ref().map(Option::as_deref),
        [Some("a b"), None, Some("c"), Some("last")]
    );
    assert!(long.starts_with(&map.name(0x30).unwrap()));
}

#[test]
fn a_perf_map_grows_and_is_written_anew() {
    let (file, mut map) = follow(b"10 20 old\n40 8 ha", perf_map::read);
    file.write_all_at(b"lf\n18 8 new\n", 17).unwrap();
    map.catch_up();
    let names = [0x10, 0x18, 0x40].map(|address| map.name(address));
    assert_eq!(
        names.each_ref().map(Option::as_deref),
        [None, Some("new"), Some("half")]
    );

    file.write_all_at(b"90 8 a name that is longer than all before it\n", 0)
        .unwrap();
    map.catch_up();
    assert!(map.name(0x18).is_none() && map.name(0x90).is_some());
}

#[test]
fn of_a_huge_perf_map_the_end_is_read() {
    let (file, mut map) = follow(b"", perf_map::read);
    file.write_all_at(b"\n10 8 newest\n", 1 << 36).unwrap();
    map.catch_up();
    assert_eq!(map.name(0x10).as_deref(), Some("newest"));
}

#[test]
fn a_jitdump_loads_and_moves_code() {
    let bytes = dump(&[
        (0, [0, 0, 0x10, 8, 1], "f"),
        (2, [0; 5], ""),
        (1, [0, 0, 0x10, 0x90, 8], ""),
    ]);
    for cut in 0..bytes.len() {
        let (file, mut names) = follow(&bytes[..cut], jitdump::read);
        file.write_all_at(&bytes, 0).unwrap();
        names.catch_up();
        assert_eq!(
            names.name(0x97).as_deref(),
            Some("f"),
            "first read up to {cut}"
        );
    }
}

#[test]
fn a_damaged_file_gives_only_names_that_it_holds() {
    let dump = dump(&[(0, [0, 0, 0x10, 8, 1], "f"), (1, [0, 0, 0x10, 0x90, 8], "")]);
    let map = b"10 8 first\nffffffffffffff00 ff g\n0x90 80 h\n";
    for (sound, parser) in [(&dump[..], jitdump::read as Parser), (map, perf_map::read)] {
        for bytes in damage::copies(sound, 300, false) {
            let (_, mut names) = follow(&bytes, parser);
            names.catch_up();
            let mut found = [0x10, 0x90].into_iter().filter_map(|it| names.name(it));
            let text = String::from_utf8_lossy(&bytes);
            assert!(found.all(|name| !name.is_ascii() || text.contains(&name)));
        }
    }
}

#[test]
fn damage_rarely_costs_the_names_before_it() {
    let mut random = fastrand::Rng::with_seed(5);
    let records = [
        (0, [0, 0, 0x10, 8, 1], "first"),
        (0, [0, 0, 1 << 40, 8, 2], "g"),
        (1, [0; 5], ""),
    ];
    let formats: [(_, _, Parser); 2] = [
        (dump(&records), 102, jitdump::read),
        (
            b"10 8 first\nffffffffffffff00 ff g\n7f0000000000 80 h\n".to_vec(),
            11,
            perf_map::read,
        ),
    ];
    // A damaged range can come to cover the first.
    let mut kept = 0;
    for _ in 0..500 {
        for (sound, intact, parser) in &formats {
            let mut bytes = sound.clone();
            bytes[random.usize(*intact..sound.len())] =
                random.choice([0, b'f', b' ', 0xff]).unwrap();
            kept += usize::from(follow(&bytes, *parser).1.name(0x10).as_deref() == Some("first"));
        }
    }
    assert!(kept > 950, "{kept}");
}
