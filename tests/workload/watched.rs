//! Writes to the address 0x20000000: three quarters from `often`, and a quarter from `seldom`.

use std::hint::black_box;

use anyhow::Result;
use rustix::mm::{self, MapFlags, ProtFlags};

const ADDRESS: usize = 0x2000_0000;

#[derive(clap::Parser)]
pub struct Args {
    /// A multiple of 4. `seldom` also reads the address before each write.
    writes: u64,
}

pub fn run(Args { writes }: Args) -> Result<()> {
    let flags = MapFlags::PRIVATE | MapFlags::FIXED_NOREPLACE;
    // SAFETY: the kernel refuses a mapping that would overlap another, and this one is never removed.
    let word = unsafe {
        &mut *mm::mmap_anonymous(ADDRESS as _, 8, ProtFlags::READ | ProtFlags::WRITE, flags)?.cast()
    };
    often(word, writes / 4 * 3);
    seldom(word, writes / 4);
    Ok(())
}

#[inline(never)]
fn often(word: &mut u64, writes: u64) {
    (0..writes).for_each(|value| *black_box(&mut *word) = value);
    black_box(());
}

#[inline(never)]
fn seldom(word: &mut u64, writes: u64) {
    (0..writes).for_each(|_| *black_box(&mut *word) = *black_box(&*word) + 1);
    black_box(());
}
