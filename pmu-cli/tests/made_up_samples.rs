//! Unwinds and names made-up samples, most of them in binaries with random damage.
//!
//! `ROUNDS=100000 SEED=2 cargo test --test made_up_samples` searches for longer.

use std::{
    env,
    fs::{self, File},
    os::unix::fs::{FileExt, MetadataExt},
    path::Path,
    process::Command,
};

use pmutrace::{
    elf::{Elf, Extent},
    symbolize::Symbolizer,
    unwind::{Change, Place, Unwind, Unwinder, UserStack},
};

/// Above the highest that Linux gives out.
const PID: u32 = 1 << 23;
const BASE: u64 = 1 << 40;

fn setting(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |value| value.parse().unwrap())
}

fn map(unwinder: &mut Unwinder, pid: u32, path: &Path) {
    let file = fs::metadata(path).unwrap();
    unwinder.apply(Change::Exec { pid });
    unwinder.apply(Change::Map {
        pid,
        tid: pid,
        start: BASE,
        len: file.len(),
        file_offset: 0,
        device_major: rustix::fs::major(file.dev()),
        device_minor: rustix::fs::minor(file.dev()),
        inode: file.ino(),
        path: path.as_os_str().as_encoded_bytes(),
    });
}

/// Returns how many frames had a name.
fn look_at(path: &Path, code: &[std::ops::Range<u64>], random: &mut fastrand::Rng) -> usize {
    let mut unwinder = Unwinder::new(random.choice([Unwind::Auto, Unwind::Fp]).unwrap());
    map(&mut unwinder, PID, path);
    let sp = random.choice([0, 1 << 20, u64::MAX - 255]).unwrap();
    let word = |random: &mut fastrand::Rng| match random.u8(..8) {
        0 => sp + random.u64(..32) * 8,
        1 => random.choice([0, 1, u64::MAX]).unwrap(),
        _ => {
            BASE + random
                .choice(code)
                .map(|range| random.u64(range.clone()))
                .unwrap()
        }
    };
    let (mut places, mut stack) = (Vec::new(), Vec::new());
    for _ in 0..20 {
        let memory: Vec<u64> = (0..32).map(|_| word(random)).collect();
        let (ip, fp, lr) = (word(random), word(random), word(random));
        let memory = bytemuck::cast_slice(&memory);
        let sample = UserStack {
            pid: PID,
            tid: PID,
            ip,
            sp,
            fp,
            lr,
            memory,
            ..UserStack::default()
        };
        unwinder.unwind(&sample, &mut stack);
        places.append(&mut stack);
    }
    let frames = Symbolizer::new(Vec::new(), true).name(&places);
    assert!(frames.len() == places.len() && frames.iter().all(|frames| !frames.is_empty()));
    frames
        .iter()
        .flatten()
        .filter(|frame| !frame.name.contains("+0x"))
        .count()
}

fn survives_damage(compiler: &str, flags: &str, source: &str) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("binary");
    let source = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../tests/programs")
        .join(source);
    let built = Command::new(compiler)
        .args(flags.split(' '))
        .arg("-o")
        .arg(&path)
        .arg(source)
        .status();
    assert!(built.unwrap().success());

    let sound = fs::read(&path).unwrap();
    let elf = Elf::parse(File::open(&path).unwrap()).unwrap();
    let sections = elf
        .sections
        .iter()
        .filter(|section| section.has_contents && section.size > 0);
    let bytes = |section: &Extent| section.offset..section.offset + section.size;
    let code = Vec::from_iter(sections.clone().filter(|it| it.executable).map(bytes));
    let mut targets = Vec::from_iter(sections.map(bytes));
    // The headers lie at the two ends.
    targets.extend([0..1024, sound.len() as u64 - 2560..sound.len() as u64]);

    let mut random = fastrand::Rng::with_seed(setting("SEED", 1));
    assert!(look_at(&path, &code, &mut random) > 0);
    let file = File::options().write(true).open(&path).unwrap();
    for _ in 0..setting("ROUNDS", 150) {
        let target = random.choice(&targets).unwrap().clone();
        for _ in 0..random.u64(1..=(target.end - target.start).div_ceil(64).min(2000)) {
            let bytes = random.choice([
                [0; 8],
                [0xff; 8],
                [0x80; 8],
                random.clone().u64(..).to_le_bytes(),
            ]);
            let bytes = &bytes.unwrap()[..random.choice([1, 1, 4, 8]).unwrap()];
            file.write_all_at(bytes, random.u64(target.clone()))
                .unwrap();
        }
        look_at(&path, &code, &mut random);
        let end = sound.len().min(target.end as usize + 8);
        file.write_all_at(&sound[target.start as usize..end], target.start)
            .unwrap();
    }
}

#[test]
fn c_with_dwarf() {
    survives_damage("gcc", "-O2 -g -flto", "shop.c");
}

#[test]
fn cpp_with_compressed_dwarf() {
    survives_damage("g++", "-O2 -gdwarf-4 -gz", "cart.cpp");
}

#[test]
fn c_without_tables() {
    survives_damage("gcc", "-O2 -fno-asynchronous-unwind-tables", "shop.c");
}

#[test]
fn stripped_go() {
    survives_damage("go", "build -ldflags=-s", "shop.go");
}

#[test]
fn files_of_exited_processes_are_closed() {
    let folder = tempfile::tempdir().unwrap();
    let open_files = || {
        let links = fs::read_dir("/proc/self/fd").unwrap().flatten();
        links
            .flat_map(|link| fs::read_link(link.path()))
            .filter(|path| path.starts_with(&folder))
            .count()
    };
    let (mut unwinder, mut symbolizer) = (
        Unwinder::new(Unwind::Auto),
        Symbolizer::new(Vec::new(), false),
    );
    let mut places = Vec::new();
    for pid in PID..PID + 200 {
        let path = folder.path().join(pid.to_string());
        fs::copy("/bin/true", &path).unwrap();
        map(&mut unwinder, pid, &path);
        let sample = UserStack {
            pid,
            tid: pid,
            ip: BASE,
            ..UserStack::default()
        };
        unwinder.unwind(&sample, &mut places);
        unwinder.apply(Change::Exit { pid, tid: pid });
        symbolizer.name(&places);
        unwinder.retire();
        assert!((1..=4).contains(&open_files()));
    }
    places.clear();
    (0..3).for_each(|_| unwinder.retire());
    symbolizer.name(&places);
    assert_eq!(open_files(), 0);
}

#[test]
fn after_lost_changes_a_process_that_is_gone_keeps_its_randomized_mappings() {
    let mut unwinder = Unwinder::new(Unwind::Auto);
    map(&mut unwinder, PID, Path::new("/bin/true"));
    unwinder.apply(Change::Lost);
    let mut places = Vec::new();
    unwinder.unwind(
        &UserStack {
            pid: PID,
            tid: PID,
            ip: BASE,
            ..UserStack::default()
        },
        &mut places,
    );
    assert!(matches!(places[..], [Place::File { offset: 0, .. }]));
}
