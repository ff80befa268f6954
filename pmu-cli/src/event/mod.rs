//! Names to `perf_event_attr` fields, and metrics. Pure: no system calls.
//!
//! `syntax` parses, `resolve` looks names up on a `Machine`, and `planner` builds the `Plan`.

mod cpu;
mod cursor;
pub mod explain;
mod format;
pub mod generic;
pub mod glob;
mod grouping;
pub mod hardware;
mod kind;
pub mod listing;
mod machine;
pub mod metric;
mod modifiers;
mod plan;
mod planner;
mod portable;
pub mod resolve;
pub mod span;
mod suggest;
mod syntax;
pub mod syscall;
pub mod vendor;

pub use cpu::CpuId;
pub use format::Format;
pub use kind::{Kind, Origin};
pub use machine::*;
pub use metric::{BoundMetric, Metric, usual_metrics};
pub use plan::*;
pub use planner::plan;
