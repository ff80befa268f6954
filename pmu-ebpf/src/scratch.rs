//! Room for records and copies, which do not fit on a program's 512 bytes of stack.

use pmu_common::{Header, StackRecord, TallyRecord, TaskRecord};

use crate::kernel::{
    atomic, helpers,
    maps::{Entries, SCRATCH},
};

pub const PAGE_WORDS: usize = 512;
pub const PIECE_PAGES: usize = 4;
pub const CHAIN_FRAMES: usize = 1024;
/// A task's program, interrupted by an interrupt's, interrupted by an NMI's.
pub const LEVELS: u32 = pmu_common::SCRATCH_LEVELS;

/// A record, and what follows it.
#[repr(C)]
pub struct WithTail<R, const WORDS: usize> {
    pub record: R,
    pub tail: [u64; WORDS],
}

#[repr(C, align(64))]
pub struct Scratch {
    users: u64,
    pub index: u64,
    pub hash: u64,
    /// The next address to read, and how much of `chain` is in use.
    pub cursor: u64,
    pub filled: u64,
    /// The program's own code, and the lowest address at which a library can be.
    pub code_start: u64,
    pub code_end: u64,
    pub libraries_start: u64,
    pub stack_top: u64,
    /// The address that `piece` was copied from, and the last offset in it at which a frame fits.
    pub window_start: u64,
    pub window_reach: u64,
    /// The sum of the tallies in `chain`.
    pub spilled: u64,
    /// Puts the tail of `piece` at the start of a cache line.
    padding: [u64; 3],
    /// Some of the user stack.
    pub piece: WithTail<Header, { PIECE_PAGES * PAGE_WORDS }>,
    pub stack: WithTail<StackRecord, 127>,
    pub chain: WithTail<Header, { CHAIN_FRAMES * 2 }>,
    pub task: WithTail<TaskRecord, 256>,
    pub tally: TallyRecord,
}

impl Scratch {
    #[inline(always)]
    pub fn at(index: u64) -> Option<&'static mut Self> {
        SCRATCH.entry(&(index as u32))
    }

    /// Lends `work` a scratch space that no program under this one is using.
    #[inline(always)]
    pub fn with<T>(work: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let first = u64::from(helpers::cpu() * LEVELS);
        let scratch = match Self::claim(first) {
            Some(scratch) => scratch,
            None => Self::at(Self::claim_above(first))?,
        };
        let result = work(scratch);
        atomic::add(&mut scratch.users, u64::MAX);
        result
    }

    #[inline(always)]
    fn claim(index: u64) -> Option<&'static mut Self> {
        let scratch = Self::at(index)?;
        atomic::add(&mut scratch.users, 1);
        if atomic::load(&scratch.users) != 1 {
            atomic::add(&mut scratch.users, u64::MAX);
            return None;
        }
        scratch.index = index;
        Some(scratch)
    }

    #[inline(always)]
    fn claim_above(first: u64) -> u64 {
        global!(fn claim_scratch(first) {
            let level = (1..LEVELS.into()).find(|level| Scratch::claim(first + level).is_some());
            level.map_or(u64::MAX, |level| first + level)
        })
    }
}
