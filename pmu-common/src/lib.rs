//! Every type that crosses between the eBPF programs and user space.
#![no_std]
