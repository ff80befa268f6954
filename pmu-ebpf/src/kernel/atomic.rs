//! Atomic instructions, which `core` lacks on this target.

use core::arch::asm;

/// The one atomic instruction that every supported kernel has on arm64.
#[inline(always)]
pub fn add(word: &mut u64, amount: u64) {
    // SAFETY: `word` is aligned and writable.
    unsafe {
        asm!("lock *(u64 *)({0} + 0) += {1}", in(reg) word, in(reg) amount, options(nostack))
    };
}

/// Stores `new` if the word still holds `old`, and says whether it did. Without the instruction for
/// that, two CPUs that come within nanoseconds of each other can both succeed.
#[inline(always)]
pub fn replace(word: &mut u64, old: u64, new: u64) -> bool {
    if super::config().has_compare_swap != 0 {
        return compare_swap(word, old, new);
    }
    let is_unchanged = load(word) == old;
    if is_unchanged {
        store(word, new);
    }
    is_unchanged
}

#[inline(always)]
pub fn compare_swap(word: &mut u64, old: u64, new: u64) -> bool {
    let mut found = old;
    // SAFETY: `word` is aligned and writable.
    unsafe {
        asm!("r0 = cmpxchg_64({0} + 0, r0, {1})", in(reg) word, in(reg) new, inout("r0") found, options(nostack));
    }
    found == old
}

/// Reads a word that another program may have changed.
#[inline(always)]
pub fn load(word: &u64) -> u64 {
    // SAFETY: a reference is readable.
    unsafe { core::ptr::read_volatile(word) }
}

#[inline(always)]
pub fn store(word: &mut u64, value: u64) {
    // SAFETY: a mutable reference is writable.
    unsafe { core::ptr::write_volatile(word, value) }
}
