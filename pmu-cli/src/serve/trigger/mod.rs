//! Triggers: `rule` reads one, `watch` follows it for each cgroup, and `incidents` says what to save.

mod incidents;
mod rule;
mod value;
mod watch;

pub use incidents::Incidents;
pub use rule::Rule;
pub use watch::Watch;
