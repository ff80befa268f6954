//! Hash tables laid out in arrays. A lookup calls nothing, where one in the kernel's hash maps costs
//! more than all the rest of a hit.
//!
//! Even and odd epochs each have half of the array, so that pmutrace empties one half while the
//! programs fill the other. They never remove a key.

use pmu_common::{Cell, MAX_COUNTERS, Reading, Slot, Tally, TallyKey};

use crate::{
    announce::mix,
    kernel::{
        atomic, config,
        maps::{Entries, READINGS, TALLIES},
        opaque,
    },
};

const PROBES: usize = 8;
const FULL: u64 = u64::MAX;

pub trait Key: Copy + 'static {
    type Value;

    fn cell(index: u64) -> Option<&'static mut Cell<Self, Self::Value>>;
    /// The cells in each half: a power of two.
    fn cells() -> u32;
    /// [`search`], which the verifier checks once, not at each call.
    fn search(mark: u64) -> u64;
    fn slot(&self) -> &Slot;
    fn rest(&self) -> [u64; 2];
}

/// The key's value, if it is in the first cell that it could be in.
#[inline(always)]
pub fn find_at_once<K: Key>(key: &K) -> Option<&'static mut K::Value> {
    let mark = mark(key);
    let cell = K::cell(index::<K>(mark, 0))?;
    (cell.mark == mark).then_some(&mut cell.value)
}

/// The key's value, which starts at zero. `None` when the table has no room for it.
#[inline(always)]
pub fn find_or_add<K: Key>(key: &K) -> Option<&'static mut K::Value> {
    let mark = mark(key);
    let cell = K::cell(K::search(mark))?;
    if cell.mark != mark {
        cell.key = *key;
        atomic::store(&mut cell.mark, mark);
    }
    Some(&mut cell.value)
}

/// A hash that stands for the key. It is never 0, and its lowest bit is the epoch's.
#[inline(always)]
fn mark<K: Key>(key: &K) -> u64 {
    let (slot, [stack, preemptor]) = (key.slot(), key.rest());
    let numbers = u64::from(slot.cpu)
        | u64::from(slot.event) << 16
        | u64::from(slot.span) << 32
        | u64::from(slot.kind) << 48;
    // The products are independent, and the loader drops those of keys that are not in use.
    let sum = (slot.owner.cgroup.wrapping_mul(0x9e37_79b9_7f4a_7c15))
        .wrapping_add(slot.owner.process.wrapping_mul(0xbf58_476d_1ce4_e5b9))
        .wrapping_add(slot.owner.thread.wrapping_mul(0x94d0_49bb_1331_11eb))
        .wrapping_add(preemptor.wrapping_mul(0xc2b2_ae3d_27d4_eb4f))
        .wrapping_add(numbers.wrapping_mul(0xff51_afd7_ed55_8ccd))
        .wrapping_add(stack.wrapping_mul(0xc4ce_b9fe_1a85_ec53));
    let mixed = mix(sum, sum >> 32);
    mixed & !1 | 2 | u64::from(slot.epoch & 1)
}

#[inline(always)]
fn index<K: Key>(mark: u64, probe: u64) -> u64 {
    let (cells, step) = (u64::from(K::cells()), mark >> 2 | 1);
    (mark & 1) * cells + ((mark >> 40).wrapping_add(probe.wrapping_mul(step)) & (cells - 1))
}

/// The cell that has the mark, or one that the caller now owns.
#[inline(always)]
fn search<K: Key>(mark: u64) -> u64 {
    for probe in 0..opaque(PROBES) {
        let index = index::<K>(mark, probe as u64);
        let Some(cell) = K::cell(index) else { break };
        if atomic::load(&cell.mark) == mark {
            return index;
        }
        // Of two that claim a cell at once, both may give it up, but never may both keep it.
        if atomic::load(&cell.claims) == 0 {
            atomic::add(&mut cell.claims, 1);
            if atomic::load(&cell.claims) == 1 {
                return index;
            }
        }
    }
    FULL
}

impl Key for Slot {
    type Value = [Reading; MAX_COUNTERS];

    #[inline(always)]
    fn cell(index: u64) -> Option<&'static mut Cell<Self, Self::Value>> {
        READINGS.entry(&(index as u32))
    }

    #[inline(always)]
    fn cells() -> u32 {
        config().reading_cells
    }

    #[inline(always)]
    fn search(mark: u64) -> u64 {
        global!(fn search_readings(mark) { search::<Slot>(mark) })
    }

    #[inline(always)]
    fn slot(&self) -> &Slot {
        self
    }

    #[inline(always)]
    fn rest(&self) -> [u64; 2] {
        [0, 0]
    }
}

impl Key for TallyKey {
    type Value = Tally;

    #[inline(always)]
    fn cell(index: u64) -> Option<&'static mut Cell<Self, Tally>> {
        TALLIES.entry(&(index as u32))
    }

    #[inline(always)]
    fn cells() -> u32 {
        config().tally_cells
    }

    #[inline(always)]
    fn search(mark: u64) -> u64 {
        global!(fn search_tallies(mark) { search::<TallyKey>(mark) })
    }

    #[inline(always)]
    fn slot(&self) -> &Slot {
        &self.slot
    }

    #[inline(always)]
    fn rest(&self) -> [u64; 2] {
        [self.stack, self.preemptor]
    }
}
