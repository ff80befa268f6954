//! pmutrace's eBPF programs. One object serves x86-64 and arm64: what differs is in the config.
//!
//! `hooks` holds the programs. They decide whose event it is (`target`), take its stack (`stack`)
//! and add it up (`slice`, `tally`, `wait`, `span`) in a `table`. `kernel` is the only unsafe code.
#![no_std]
#![no_main]
#![feature(asm_experimental_arch)]

#[allow(unsafe_code, reason = "the boundary with the kernel")]
#[macro_use]
mod kernel;

mod announce;
mod counter;
mod hit;
mod hooks;
mod missed;
mod pace;
mod scratch;
mod slice;
mod span;
mod stack;
mod state;
mod table;
mod tally;
mod target;
mod wait;

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    // The verifier refuses a program that can get here.
    loop {}
}
