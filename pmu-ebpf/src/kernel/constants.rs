//! The sections that the loader fills in or maps.

use core::mem::zeroed;

use pmu_common::{Config, Hook, Layout, Shared};

use super::opaque;

#[unsafe(link_section = ".rodata.config")]
#[unsafe(no_mangle)]
// SAFETY: plain old data.
static CONFIG: Config = unsafe { zeroed() };

#[unsafe(link_section = ".rodata.hook")]
#[unsafe(no_mangle)]
// SAFETY: plain old data.
static HOOK: Hook = unsafe { zeroed() };

#[unsafe(no_mangle)]
// SAFETY: plain old data.
static mut SHARED: Shared = unsafe { zeroed() };

/// Keeps the compiler from reading the zeros that the loader replaces.
#[inline(always)]
fn loaded<T>(constant: &'static T) -> &'static T {
    // SAFETY: the address is that of `constant`.
    unsafe { &*(opaque(core::ptr::from_ref(constant) as usize) as *const T) }
}

#[inline(always)]
pub fn config() -> &'static Config {
    loaded(&CONFIG)
}

#[inline(always)]
pub fn layout() -> &'static Layout {
    &config().layout
}

#[inline(always)]
pub fn hook() -> &'static Hook {
    loaded(&HOOK)
}

#[inline(always)]
pub fn shared() -> &'static mut Shared {
    let shared = &raw mut SHARED;
    // SAFETY: a word has one writer, or is added to atomically.
    unsafe { &mut *shared }
}
