//! The flight recorder: a ring of ticks, bounded in time and in bytes.

mod chunk;

use std::{collections::VecDeque, sync::Arc, time::Duration};

use self::chunk::{Chunk, Tick};
use crate::profile::Profile;

/// A chunk ends at this part of either limit, so that forgetting one leaves most of the past.
const CHUNKS: u32 = 6;

/// A clone is a cheap snapshot.
#[derive(Clone)]
pub struct History {
    keep: Duration,
    max_bytes: usize,
    /// Oldest first. None is empty.
    chunks: VecDeque<Arc<Chunk>>,
    end: Duration,
}

/// Consecutive ticks, which stay readable on any thread while the history moves on.
pub struct Window(Vec<(Arc<Chunk>, usize)>);

impl History {
    pub fn new(keep: Duration, max_bytes: u64) -> Self {
        Self {
            keep,
            max_bytes: max_bytes as usize,
            chunks: VecDeque::new(),
            end: Duration::ZERO,
        }
    }

    /// Adds the tick that follows the last one.
    pub fn push(&mut self, cut: &Profile) {
        let has_room = |chunk: &&mut Arc<Chunk>| {
            chunk.bytes < self.max_bytes / CHUNKS as usize
                && self.end - chunk.ticks[0].start() < self.keep / CHUNKS
        };
        match self.chunks.back_mut().filter(has_room) {
            Some(chunk) => {
                self.end += Duration::from_nanos(cut.duration_ns);
                Arc::make_mut(chunk).push(cut, self.end);
            }
            None => {
                if let Some(chunk) = self.chunks.back_mut().and_then(Arc::get_mut) {
                    chunk.close();
                }
                self.push_chunk(cut);
            }
        }
        let is_old = |chunk: &Chunk| chunk.ticks.iter().all(|it| it.end + self.keep <= self.end);
        while let Some(oldest) = self.chunks.front()
            && (is_old(oldest) || self.bytes() > self.max_bytes)
        {
            self.chunks.pop_front();
        }
    }

    fn push_chunk(&mut self, cut: &Profile) {
        self.end += Duration::from_nanos(cut.duration_ns);
        let mut chunk = Chunk::default();
        chunk.push(cut, self.end);
        self.chunks.push_back(Arc::new(chunk));
    }

    /// A snapshot that ends with a tick that is not over yet.
    pub fn followed_by(&self, unfinished: &Profile) -> Self {
        let mut snapshot = self.clone();
        if !unfinished.events.is_empty() {
            snapshot.push_chunk(unfinished);
        }
        snapshot
    }

    pub fn bytes(&self) -> usize {
        self.chunks.iter().map(|chunk| chunk.bytes).sum()
    }

    /// How far back it reaches.
    pub fn length(&self) -> Duration {
        let start = self.chunks.front().map(|chunk| chunk.ticks[0].start());
        self.end - start.unwrap_or(self.end)
    }

    /// Every tick with a part in the time that ends `ago` and is `length` long.
    pub fn window(&self, length: Duration, ago: Duration) -> Window {
        let end = self.end.saturating_sub(ago);
        let start = end.saturating_sub(length);
        self.select(|tick| tick.end > start && tick.start() < end)
    }

    pub fn newest(&self, count: usize) -> Window {
        let Window(mut ticks) = self.select(|_| true);
        ticks.drain(..ticks.len().saturating_sub(count));
        Window(ticks)
    }

    fn select(&self, wanted: impl Fn(&Tick) -> bool) -> Window {
        let all = (self.chunks.iter())
            .flat_map(|chunk| (0..chunk.ticks.len()).map(move |index| (chunk, index)));
        let wanted = all.filter(|&(chunk, index)| wanted(&chunk.ticks[index]));
        Window(wanted.map(|(chunk, at)| (chunk.clone(), at)).collect())
    }
}

impl Window {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn sum(&self) -> Profile {
        sum(&self.0)
    }

    pub fn each_tick(&self) -> impl Iterator<Item = Profile> {
        self.0.chunks(1).map(sum)
    }

    /// The sum, with its time kept in up to `max_slices` slices.
    pub fn timeline(&self, max_slices: usize) -> Profile {
        let ticks_in_slice = self.0.len().div_ceil(max_slices).max(1);
        let slices = self.0.chunks(ticks_in_slice);
        merged(slices.map(|ticks| sum(ticks).into_slice()))
    }
}

fn sum(ticks: &[(Arc<Chunk>, usize)]) -> Profile {
    let runs = ticks.chunk_by(|a, b| Arc::ptr_eq(&a.0, &b.0));
    merged(runs.map(|run| {
        let (chunk, first) = &run[0];
        chunk.unpack(&chunk.ticks[*first..][..run.len()])
    }))
}

fn merged(parts: impl Iterator<Item = Profile>) -> Profile {
    let add = |mut sum: Profile, part| {
        sum.merge(&part);
        sum
    };
    parts.reduce(add).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::live::fixture::cut;

    const SECOND: Duration = Duration::from_secs(1);

    fn random_cut(rng: &mut fastrand::Rng, second: u64) -> Profile {
        let names: Vec<(String, String)> = (0..rng.usize(..20))
            .map(|_| {
                let stack = (0..rng.usize(..4)).map(|_| format!("f{};", rng.u8(..9)));
                let stack = stack.collect();
                (format!("/{}", second / 3 + rng.u64(..4)), stack)
            })
            .collect();
        let entries: Vec<_> = (names.iter())
            .map(|(path, stack)| (&**path, &**stack, [rng.u64(..1 << 50), rng.u64(..3)]))
            .collect();
        cut(second, &entries)
    }

    /// Values by cgroup and stack, then the duration and the losses.
    fn contents(profiles: &[Profile]) -> BTreeMap<String, u64> {
        let mut sums = BTreeMap::new();
        let mut add = |key: String, value| *sums.entry(key).or_default() += value;
        for profile in profiles {
            add("duration".into(), profile.duration_ns);
            add("lost".into(), profile.lost["samples"]);
            for entry in &profile.entries {
                let cgroup = &profile.owners[entry.owner as usize].cgroup;
                let key = (cgroup, Vec::from_iter(profile.names_of(entry.stack)));
                for (event, value) in entry.values.iter().enumerate() {
                    add(format!("{key:?} {event} amount"), value.amount);
                    add(format!("{key:?} {event} samples"), value.samples);
                }
            }
        }
        sums
    }

    #[test]
    fn any_window_holds_exactly_its_ticks() {
        let mut rng = fastrand::Rng::with_seed(3);
        let cuts: Vec<Profile> = (0..100).map(|at| random_cut(&mut rng, at)).collect();
        let mut history = History::new(SECOND * 40, u64::MAX);
        cuts[..99].iter().for_each(|cut| history.push(cut));
        let history = history.followed_by(&cuts[99]);
        assert!((SECOND * 40..SECOND * 50).contains(&history.length()));
        for _ in 0..20 {
            let (length, ago) = (rng.usize(1..20), rng.usize(..20));
            let expected = &cuts[100 - ago - length..100 - ago];
            let window = history.window(SECOND * length as u32, SECOND * ago as u32);
            let timeline = window.timeline(5);
            assert!((1..=5).contains(&timeline.slices.len()));
            for profile in [window.sum(), timeline] {
                assert_eq!(profile.start_ns, expected[0].start_ns);
                assert_eq!(contents(&[profile]), contents(expected));
            }
        }
    }

    #[test]
    fn the_oldest_ticks_make_way_at_the_byte_limit() {
        let mut rng = fastrand::Rng::with_seed(4);
        let mut history = History::new(SECOND * 1000, 200_000);
        let cuts: Vec<Profile> = (0..300).map(|at| random_cut(&mut rng, at)).collect();
        for cut in &cuts {
            history.push(cut);
            assert!(history.bytes() <= 200_000);
        }
        let kept = history.length().as_secs() as usize;
        assert!(history.bytes() > 140_000 && kept < 300, "{kept}");
        let all = history.newest(usize::MAX).sum();
        assert_eq!(contents(&[all]), contents(&cuts[300 - kept..]));
    }
}
