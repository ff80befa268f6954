//! What the host says about itself in /proc, /sys and BTF.

pub mod containers;
