//! `pmutrace serve`.

mod fleet;
mod guards;
mod metrics;
mod profiles;
mod triggers;

use pmutrace_tests::*;

const FAULTS: &str = "page-faults";

pub fn tests() -> Vec<Test> {
    let parts = [
        metrics::tests(),
        profiles::tests(),
        triggers::tests(),
        guards::tests(),
        fleet::tests(),
    ];
    parts.into_iter().flatten().collect()
}

/// Serves the page faults of one cgroup.
fn serve(cgroup: &Cgroup, words: &str) -> Result<Server> {
    let words = format!("-e {FAULTS} --cgroup {} {words}", cgroup.path);
    Server::start(&mut Server::command(&words))
}

/// Causes `count` faults in `toucher`, and a few more to get there and to exit.
fn fault(cgroup: &Cgroup, count: u64) -> Result<()> {
    cgroup
        .workload(&format!("faults {count}"))
        .succeed()
        .map(drop)
}
