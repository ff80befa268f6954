//! What works on this host, and the fix for what does not.

mod cpu;
mod kernel;

use serde::Serialize;

use super::{Catalog, files::setting};

#[derive(Clone, Debug, Serialize)]
pub struct Check {
    pub name: &'static str,
    pub status: Status,
    pub found: String,
    /// For all but `Status::Ok`.
    pub fix: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Ok,
    /// pmutrace measures, but not everything.
    Limited,
    /// pmutrace cannot measure.
    Failed,
}

impl Check {
    pub fn ok(name: &'static str, found: impl Into<String>) -> Self {
        Self {
            name,
            status: Status::Ok,
            found: found.into(),
            fix: None,
        }
    }

    pub fn limited(name: &'static str, found: impl Into<String>, fix: impl Into<String>) -> Self {
        Self {
            status: Status::Limited,
            fix: Some(fix.into()),
            ..Self::ok(name, found)
        }
    }

    pub fn failed(name: &'static str, found: impl Into<String>, fix: impl Into<String>) -> Self {
        Self {
            status: Status::Failed,
            ..Self::limited(name, found, fix)
        }
    }
}

pub fn checks(catalog: &Catalog) -> Vec<Check> {
    [cpu::checks(catalog), kernel::checks(catalog)].concat()
}
