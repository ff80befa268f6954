//! What a session is asked to do.

use crate::{
    event::{Plan, Rate},
    profile::Grouping,
};

#[derive(Clone, Debug)]
pub struct Request {
    pub plan: Plan,
    pub grouping: Grouping,
    pub rate: Rate,
    pub unwind: Unwind,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Unwind {
    /// Unwind tables or frame pointers, chosen for each frame
    #[default]
    Auto,
    /// Frame pointers alone, walked in the kernel: the cheapest
    Fp,
    /// Unwind tables wherever a file has them
    Dwarf,
}
