//! What a session is asked to do.

pub use crate::unwind::Unwind;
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
