//! The throughput that a saturated redis loses while its stacks are taken, with default settings.

use std::{path::Path, process::Command};

use pmutrace_tests::*;

use crate::{
    attached::{attach, detach},
    hook::EMPTY,
    perf_record::{Folded, record},
    race::{Bench, Figures},
};

const UNIT: &str = "throughput lost, %";
const ALONE: &str = "no tool (requests a second)";
const PERF: &str = "perf record --call-graph dwarf";

pub fn run(bench: &Bench) -> Result<()> {
    let folder = tempdir()?;
    let socket = folder.path().join("redis.sock");
    let mut server = command("taskset", "-c 1 redis-server --port 0 --unixsocket");
    let server = server
        .arg(&socket)
        .args(["--save", ""])
        .current_dir(&folder)
        .start()?;
    wait_until("redis", || Ok(socket.exists()))?;
    let pid = server.pid();
    let under = |tool: Command, check: &dyn Fn(Output) -> Result<bool>| {
        let tool = attach(tool)?;
        let figures = throughput(&socket)?;
        ensure!(check(detach(tool)?)?, "no stack reaches redis's event loop");
        Ok(figures)
    };
    let ours = || {
        under(json(&format!("--by-stack --pid {pid}")), &|output| {
            let report = output.report()?;
            Ok(report.under("aeMain", &report.events[0].name) > 0)
        })
    };
    let perf = || {
        let data = folder.path().join("perf.data");
        under(
            record(&data, &format!("--call-graph dwarf --pid {pid}")),
            &|_| Ok(Folded::report(&data)?.1.samples("aeMain") > 0),
        )
    };
    let results = bench.race(
        11,
        &[
            (ALONE, &|| throughput(&socket)),
            (EMPTY, &|| {
                under(workload(&format!("empty --overflow {pid}")), &|_| Ok(true))
            }),
            ("pmutrace", &ours),
            (PERF, &perf),
        ],
    )?;
    let results = results
        .against(ALONE, |rate, full| 100.0 * (1.0 - rate / full))
        .print();
    results.above(UNIT, "pmutrace", EMPTY, None);
    results.ratio(UNIT, "pmutrace", &[PERF], 0.5);
    results.at_most(UNIT, "pmutrace", 1.0);
    Ok(())
}

/// Pipelining makes the server the limit, and not the client.
fn throughput(socket: &Path) -> Result<Figures> {
    let load = "-c 0 redis-benchmark --csv -t set -r 10000 -P 32 -c 20 -n 500000 -s";
    let output = command("taskset", load).arg(socket).succeed()?;
    let rate = output
        .stdout
        .lines()
        .last()
        .and_then(|line| line.split('"').nth(3));
    Ok(vec![(
        UNIT,
        rate.context("no rate from redis-benchmark")?.parse()?,
    )])
}
