//! The throughput that a saturated redis loses while its stacks are taken, with default settings.

use std::{
    io::{BufRead, BufReader, Write},
    os::unix::net::UnixStream,
    path::Path,
    process::Command,
    thread,
    time::Duration,
};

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

/// Long enough to hold what a tool does only now and then.
const LAP: Duration = Duration::from_millis(50);
const LAPS: usize = 16;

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
    // Pipelining makes the server the limit, and not the client.
    let load = "-c 0 redis-benchmark -q -l -t set -r 10000 -P 64 -c 8 -n 2000000000 -s";
    let _load = command("taskset", load).arg(&socket).start()?;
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
        41,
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
        .against(ALONE, |left, full| 100.0 * (1.0 - left / full))
        .print();
    results.above(UNIT, "pmutrace", EMPTY, None);
    results.ratio(UNIT, "pmutrace", &[PERF], 0.5);
    results.at_most(UNIT, "pmutrace", 1.0);
    Ok(())
}

/// Requests a second, in the lap at the upper quartile.
fn throughput(socket: &Path) -> Result<Figures> {
    let mut server = BufReader::new(UnixStream::connect(socket)?);
    let mut rates = Vec::new();
    let mut before = progress(&mut server)?;
    for _ in 0..LAPS {
        thread::sleep(LAP);
        let now = progress(&mut server)?;
        rates.push((now.0 - before.0) / (now.1 - before.1) * 1e6);
        before = now;
    }
    rates.sort_by(f64::total_cmp);
    Ok(vec![(UNIT, rates[LAPS * 3 / 4])])
}

/// The commands that the server has run, and its clock then, in microseconds.
fn progress(server: &mut BufReader<UnixStream>) -> Result<(f64, f64)> {
    server.get_mut().write_all(b"INFO server stats\r\n")?;
    let mut field = |name: &str| -> Result<f64> {
        let mut lines = server.lines().map_while(Result::ok);
        let value = lines.find_map(|line| line.strip_prefix(name)?.parse().ok());
        value.with_context(|| format!("redis gave no {name}"))
    };
    let microseconds = field("server_time_usec:")?;
    Ok((field("total_commands_processed:")?, microseconds))
}
