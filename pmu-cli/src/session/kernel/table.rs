//! pmutrace's side of the programs' hash tables.

use std::{
    io,
    marker::PhantomData,
    sync::atomic::{
        Ordering::{Acquire, Relaxed},
        fence,
    },
};

use bytemuck::Pod;

use crate::sys::{bpf::Map, mapped::Words};

/// An array of [`pmu_common::Cell`], with one half for even epochs and one for odd ones.
pub struct Table<K> {
    words: Words,
    cell_words: usize,
    half_cells: usize,
    key: PhantomData<K>,
}

impl<K: Pod> Table<K> {
    const KEY_WORDS: usize = size_of::<K>() / 8;

    pub fn map(map: &Map, half_cells: u32) -> io::Result<Self> {
        let half_cells = half_cells as usize;
        Ok(Self {
            words: Words::map(map, 2 * half_cells * map.value_size())?,
            cell_words: map.value_size() / 8,
            half_cells,
            key: PhantomData,
        })
    }

    /// Takes the sums of an epoch that has ended: each key, and the values end to end.
    ///
    /// A program that was interrupted can still add to a cell, so the cells keep their keys unless
    /// `frees` says that the epoch is long past.
    pub fn take(&self, epoch: u8, frees: bool, into: &mut Taken<K>) {
        let half_words = self.half_cells * self.cell_words;
        let half = self
            .words
            .at(usize::from(epoch % 2) * half_words * 8, half_words);
        for cell in half.chunks_exact(self.cell_words) {
            let (key, [claims, mark, value @ ..]) = cell.split_at(Self::KEY_WORDS) else {
                continue;
            };
            if claims.load(Relaxed) == 0 {
                continue;
            }
            if value.iter().any(|word| word.load(Relaxed) != 0) {
                into.values
                    .extend(value.iter().map(|word| word.swap(0, Relaxed)));
                // A key is written before anything is added to its value.
                fence(Acquire);
                let mut copy = K::zeroed();
                let words: &mut [u64] = bytemuck::cast_slice_mut(std::slice::from_mut(&mut copy));
                for (word, key) in words.iter_mut().zip(key) {
                    *word = key.load(Relaxed);
                }
                into.keys.push(copy);
            }
            if frees {
                mark.store(0, Relaxed);
                claims.store(0, Relaxed);
            }
        }
    }
}

#[derive(Default)]
pub struct Taken<K> {
    keys: Vec<K>,
    values: Vec<u64>,
}

impl<K> Taken<K> {
    pub fn iter<V: Pod>(&self) -> impl Iterator<Item = (&K, &[V])> {
        let width = self.values.len().checked_div(self.keys.len()).unwrap_or(1);
        let values = self.values.chunks_exact(width).map(bytemuck::cast_slice);
        self.keys.iter().zip(values)
    }
}
