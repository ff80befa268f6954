//! pmutrace's side of [`pmu_common::Shared`].

use std::{
    io,
    mem::offset_of,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use pmu_common::{MAX_TARGETS, Reading, SYMBOL_BYTES, Shared as Layout, loss};

use super::Maps;
use crate::sys::mapped::Words;

pub struct Shared(Words);

impl Shared {
    pub fn map(maps: &Maps) -> io::Result<Self> {
        Words::map(maps.get(".bss"), size_of::<Layout>()).map(Self)
    }

    pub fn set_cgroups(&self, ids: impl Iterator<Item = u64>) {
        store(
            self.0.at(offset_of!(Layout, target_cgroups), MAX_TARGETS),
            ids,
        );
    }

    pub fn set_pids(&self, pids: &[u32]) {
        store(
            self.0.at(offset_of!(Layout, target_pids), MAX_TARGETS),
            pids.iter().map(|&pid| pid.into()),
        );
    }

    pub fn root_cgroup(&self) -> u64 {
        self.0.at(offset_of!(Layout, root_cgroup), 1)[0].load(Relaxed)
    }

    pub fn symbol(&self) -> Vec<u8> {
        let words = self
            .0
            .at(offset_of!(Layout, symbol), SYMBOL_BYTES / 8)
            .iter();
        words
            .flat_map(|word| word.load(Relaxed).to_ne_bytes())
            .take_while(|&byte| byte != 0)
            .collect()
    }

    /// The losses since they were last taken.
    pub fn take_lost(&self) -> [u64; loss::CAUSES] {
        take(self.0.at(offset_of!(Layout, lost), loss::CAUSES))
    }

    pub fn note_drain(&self) {
        self.0.at(offset_of!(Layout, drains), 1)[0].fetch_add(1, Relaxed);
    }

    pub fn take_refused(&self) -> u64 {
        take::<1>(self.0.at(offset_of!(Layout, refused), 1))[0]
    }

    pub fn take_unowned(&self, event: usize) -> Reading {
        bytemuck::cast(take::<3>(self.0.at(
            offset_of!(Layout, unowned) + event * size_of::<Reading>(),
            3,
        )))
    }
}

fn store(words: &[AtomicU64], values: impl Iterator<Item = u64>) {
    words
        .iter()
        .zip(values)
        .for_each(|(word, value)| word.store(value, Relaxed));
}

fn take<const N: usize>(words: &[AtomicU64]) -> [u64; N] {
    std::array::from_fn(|index| words[index].swap(0, Relaxed))
}
