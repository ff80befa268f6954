//! Names to `perf_event_attr` fields, and metrics. Pure: no system calls.
//!
//! `syntax` parses, `resolve` looks names up on a `Machine`, and `planner` builds the `Plan`.

mod cpu;
mod cursor;
pub mod explain;
mod grouping;
pub mod hardware;
pub mod listing;
mod portable;
pub mod vendor;
mod format;
pub mod generic;
mod glob;
mod kind;
mod machine;
pub mod metric;
mod modifiers;
mod plan;
mod planner;
pub mod resolve;
pub mod span;
mod suggest;
mod syntax;
pub mod syscall;

pub use cpu::CpuId;
pub use format::Format;
pub use kind::{Kind, Origin};
pub use machine::*;
pub use metric::{BoundMetric, Metric, usual_metrics};
pub use plan::*;
pub use planner::plan;
