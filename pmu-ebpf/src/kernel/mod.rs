//! Safe wrappers of helpers, maps and kernel memory.
//!
//! What makes all of this sound is the verifier, which refuses to load a program that misuses a
//! pointer. The safety comments say what it checks.

pub mod atomic;
mod cgroup;
mod constants;
mod context;
pub mod helpers;
pub mod maps;
mod object;
mod task;
mod user;

pub use cgroup::Cgroup;
pub use constants::{config, hook, layout, shared};
pub use context::{Context, Output, Sequence};
pub use task::Task;
pub use user::Memory;

#[unsafe(link_section = "license")]
#[unsafe(no_mangle)]
static LICENSE: [u8; 13] = *b"Dual MIT/GPL\0";

/// Hides a value from the compiler, which would otherwise drop a bound that the verifier needs.
#[inline(always)]
pub fn opaque(mut value: usize) -> usize {
    // SAFETY: no instruction is emitted.
    unsafe { core::arch::asm!("/* {0} */", inout(reg) value, options(nomem, nostack, pure)) };
    value
}

/// Defines a program in a section. Its body returns an `Option`, so that `?` ends it.
macro_rules! program {
    ($(#[$doc:meta])* $section:literal fn $name:ident($context:pat) $body:block) => {
        $(#[$doc])*
        #[allow(unsafe_code, reason = "the loader finds programs by name and section")]
        #[unsafe(no_mangle)]
        #[unsafe(link_section = $section)]
        fn $name(context: *mut core::ffi::c_void) -> u32 {
            #[inline(always)]
            fn run($context: $crate::kernel::Context) -> Option<u32> $body
            run($crate::kernel::Context::new(context)).unwrap_or(0)
        }
    };
}

/// Tells the compiler that `value` is read and written behind its back.
#[inline(always)]
pub fn expose<T>(value: &mut T) {
    // SAFETY: no instruction is emitted.
    unsafe { core::arch::asm!("/* {0} */", in(reg) value, options(nostack)) };
}

/// Calls a function of numbers that the verifier checks once, not at each call or turn of a loop.
macro_rules! global {
    (fn $name:ident($($argument:ident),*) $body:block) => {{
        #[allow(unsafe_code, reason = "only an exported function is global to the verifier")]
        #[unsafe(no_mangle)]
        #[inline(never)]
        extern "C" fn $name($($argument: u64),*) -> u64 $body
        $name($($argument),*)
    }};
}

/// Defines a [`global`] function on a scratch space, which it has to look up again.
macro_rules! verified_once {
    ($(#[$doc:meta])* fn $name:ident($scratch:ident: &mut Scratch $(, $argument:ident: u64)*) -> bool $body:block) => {
        $(#[$doc])*
        #[inline(always)]
        fn $name(scratch: &mut Scratch $(, $argument: u64)*) -> bool {
            #[inline(always)]
            fn run($scratch: &mut Scratch $(, $argument: u64)*) -> bool $body
            let index = scratch.index;
            $crate::kernel::expose(scratch);
            let result = global!(fn $name(index $(, $argument)*) {
                Scratch::at(index).is_some_and(|scratch| run(scratch $(, $argument)*)).into()
            });
            $crate::kernel::expose(scratch);
            result != 0
        }
    };
}
