//! Random damage, for the tests of parsers. `ROUNDS=100000 SEED=2 cargo test damaged` searches for
//! longer.

use std::env;

/// Copies of `sound`, each with a few bytes replaced, added or removed.
pub fn copies(sound: &[u8], rounds: u64, keeps_length: bool) -> impl Iterator<Item = Vec<u8>> {
    let setting = |name, default| env::var(name).map_or(default, |it| it.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(setting("SEED", 1));
    // Most of a small ELF file is padding.
    let used = Vec::from_iter((0..sound.len()).filter(|&at| sound[at] != 0));
    (0..setting("ROUNDS", rounds)).map(move |_| {
        let mut bytes = sound.to_vec();
        for _ in 0..random.u8(1..4) {
            let start = used[random.usize(..used.len())].min(bytes.len());
            let end = (start + random.usize(1..9)).min(bytes.len());
            let len = if keeps_length {
                end - start
            } else {
                random.usize(..12)
            };
            let other = sound[used[random.usize(..used.len())]];
            let byte = [0, 0xff, other, other ^ 4, random.u8(..)][random.usize(..5)];
            bytes.splice(start..end, vec![byte; len]);
        }
        bytes
    })
}

pub fn texts(sound: &str, rounds: u64) -> impl Iterator<Item = String> {
    copies(sound.as_bytes(), rounds, false).map(|it| String::from_utf8_lossy(&it).into_owned())
}
