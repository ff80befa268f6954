//! `serve` over 1,000 cgroups that all run: what it costs, and whether it stays level for long.

use std::{
    collections::BTreeMap,
    fs,
    thread::sleep,
    time::{Duration, Instant},
};

use pmutrace_tests::*;

use crate::{
    cost::MEMORY,
    race::{Bench, Figures},
    statistics::median,
};

const TENANTS: usize = 1000;
const SCRAPE_EVERY: Duration = Duration::from_secs(15);
const NAME: &str = "pmutrace serve";
const CPU: &str = "CPU of the process, % of one core";
const SCRAPE: &str = "scrape, ms";
const MAX_MB: f64 = 40.0;
const MAX_RISE_MB: f64 = 0.5;
/// What a job causes after it has counted its own faults, on its way out.
const MAX_EXIT_FAULTS: f64 = 100.0;

/// The fields drop in this order, which leaves nothing behind.
struct Host {
    server: Server,
    _tenants: Process,
    root: Cgroup,
}

impl Host {
    /// Each tenant is a process that works for `busy_us` in every second.
    fn start(events: &str, busy_us: u32) -> Result<Self> {
        let root = Cgroup::new("serve")?;
        let parent = root.dir.join("tenants");
        (0..TENANTS).try_for_each(|it| fs::create_dir_all(parent.join(format!("{it}.service"))))?;
        let mut tenants = workload(&format!("tenants --busy {busy_us}"));
        let tenants = tenants.arg(parent).arg("7200").gated()?;
        let words = format!("--cgroup {} {events}", root.path);
        Ok(Self {
            server: Server::start(&mut Server::command(&words))?,
            _tenants: tenants,
            root,
        })
    }
}

fn cpu_percent(before: &Metrics, after: &Metrics) -> f64 {
    let gain = |name| after.value(name) - before.value(name);
    100.0 * gain("process_cpu_seconds_total") / gain("pmutrace_measured_seconds_total")
}

/// Tables and buffers that are mapped are in both of the server's own figures, and count once.
fn memory_mb(server: &Server, metrics: &Metrics) -> Result<f64> {
    let mappings = fs::read_to_string(format!("/proc/{}/smaps", server.process.pid()))?;
    let shared = mappings
        .split("anon_inode:")
        .skip(1)
        .map(|it| size_mb(it, "Rss:"));
    let parts = [
        "process_resident_memory_bytes",
        "pmutrace_kernel_memory_bytes",
    ];
    let both = parts.map(|name| metrics.value(name)).iter().sum::<f64>() / 1e6;
    Ok(both - shared.sum::<Result<f64>>()?)
}

/// The first line of `/proc` text that has this name.
fn size_mb(text: &str, name: &str) -> Result<f64> {
    let line = text.lines().find_map(|it| it.strip_prefix(name));
    let kib = line.context("no size")?.trim_end_matches("kB").trim();
    Ok(kib.parse::<f64>()? * 1024.0 / 1e6)
}

pub fn run(bench: &Bench) -> Result<()> {
    let Host { server, .. } = &Host::start("", 200)?;
    // The first stacks load the symbols, which happens once.
    sleep(SCRAPE_EVERY);
    let last = std::cell::RefCell::new(server.scrape()?);
    let round = || -> Result<Figures> {
        sleep(SCRAPE_EVERY);
        let start = Instant::now();
        let response = server.get("/metrics")?;
        let scrape_ms = start.elapsed().as_secs_f64() * 1e3;
        let before = last.replace(Metrics::parse(response.text()?)?);
        let after = last.borrow();
        let series = "pmutrace_events_total{event=\"cpu-clock\"";
        let counts = before
            .starting(series)
            .into_iter()
            .zip(after.starting(series));
        let grew = counts.filter(|(before, after)| after > before).count();
        ensure!(grew == TENANTS, "{grew} cgroups ran");
        let cpu = cpu_percent(&before, &after);
        Ok(vec![
            (CPU, cpu),
            (MEMORY, memory_mb(server, &after)?),
            (SCRAPE, scrape_ms),
        ])
    };
    let results = bench.race(6, &[(NAME, &round)])?.print();
    results.at_most(CPU, NAME, 0.5);
    results.at_most(MEMORY, NAME, MAX_MB);
    results.at_most(SCRAPE, NAME, 50.0);
    let stacks = server.report("/debug/pprof/profile?last=60", "--by-stack")?;
    ensure!(
        stacks.under("tenant", &stacks.events[0].name) > 0,
        "no stacks"
    );
    Ok(())
}

/// Twenty minutes in which, five times a second, a process lives and dies in a cgroup of its own.
/// `--effort` scales the history too, so that it is always full after three fifths of the run.
pub fn soak(bench: &Bench) -> Result<()> {
    let minutes = (20.0 * bench.effort).ceil() as usize;
    let (history, expire) = (minutes * 30, (minutes * 6).max(30));
    let words =
        format!("-e cpu-clock,runqueue-wait,page-faults --history {history} --expire {expire}");
    let host = Host::start(&words, 30)?;
    let (server, jobs) = (&host.server, host.root.child("jobs")?);
    let (mut caused, mut seen) = (Vec::new(), BTreeMap::<String, f64>::new());
    let (mut peak, mut memory, mut descriptors) = (0.0, Vec::new(), Vec::new());
    let mut before = server.scrape()?;
    println!("minute  cgroups  descriptors  history MB  other heap MB  memory MB  CPU %");
    for scrape in 1..=minutes * 4 {
        let start = Instant::now();
        while start.elapsed() < SCRAPE_EVERY {
            let job = jobs.child(&format!("job-{}", caused.len()))?;
            let faults = job.workload("faults 2000").succeed()?.fact("page-faults")?;
            caused.push((job.path.clone(), faults as f64));
            sleep(Duration::from_millis(200));
        }
        let metrics = server.scrape()?;
        for (name, &value) in metrics.series.iter().filter(|it| it.0.contains("_total")) {
            let earlier = seen.insert(name.clone(), value);
            ensure!(earlier <= Some(value), "{name} went down");
        }
        // Checks that the series add up.
        metrics.total("page-faults");
        peak = memory_mb(server, &metrics)?.max(peak);
        // The history is as large as the last minutes were varied, and has a limit of its own.
        let history_mb = metrics.value("pmutrace_history_bytes") / 1e6;
        memory.push(heap_mb(server)? - history_mb);
        descriptors.push(metrics.value("process_open_fds"));
        if scrape % 4 == 0 {
            println!(
                "{:6}  {:7}  {:11}  {:10.1}  {:13.1}  {:9.1}  {:5.2}",
                scrape / 4,
                metrics.value("pmutrace_cgroups"),
                metrics.value("process_open_fds"),
                history_mb,
                memory[scrape - 1],
                memory_mb(server, &metrics)?,
                cpu_percent(&before, &metrics),
            );
            before = metrics;
        }
    }
    judge("most memory at a scrape, MB", peak, MAX_MB);
    judge(
        "rise in the other heap over the last fifth, MB",
        rise(&memory),
        MAX_RISE_MB,
    );
    judge(
        "rise in descriptors over the last fifth",
        rise(&descriptors),
        2.0,
    );
    check_jobs(&caused, &seen)
}

/// Resident code comes and goes with the page cache, and could hide a leak.
fn heap_mb(server: &Server) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{}/status", server.process.pid()))?;
    size_mb(&status, "RssAnon:")
}

/// The median of the last fifth, less that of the fifth before it.
fn rise(levels: &[f64]) -> f64 {
    let mut fifths = levels.rchunks(levels.len().div_ceil(5));
    let mut level = || {
        fifths
            .next()
            .map_or(f64::NAN, |it| median(it.iter().copied()))
    };
    level() - level()
}

fn judge(what: &str, value: f64, at_most: f64) {
    let verdict = if value <= at_most { "met" } else { "MISSED" };
    println!("=> {what}: {value:.2}; target {at_most}: {verdict}");
}

/// Each job's last scraped count has to be what it says that it caused, or a loss has to say why not.
fn check_jobs(caused: &[(String, f64)], seen: &BTreeMap<String, f64>) -> Result<()> {
    let excess = |(path, faults): &(String, f64)| {
        let name = format!("pmutrace_events_total{{event=\"page-faults\",cgroup=\"{path}\"}}");
        seen.get(&name).unwrap_or(&0.0) - faults
    };
    let is_wrong = |excess: &f64| !(0.0..=MAX_EXIT_FAULTS).contains(excess);
    let wrong = Vec::from_iter(caused.iter().map(excess).filter(is_wrong));
    let mut lost = seen.clone();
    lost.retain(|name, count| name.starts_with("pmutrace_lost_total") && *count > 0.0);
    println!(
        "=> {} jobs; off by: {wrong:?}; lost: {lost:?}",
        caused.len()
    );
    judge("jobs with a wrong count", wrong.len() as f64, 0.0);
    // A lost stack changes no count.
    lost.retain(|name, _| !name.contains("\"samples\""));
    let excused: f64 = lost.values().sum();
    ensure!(
        wrong.len() as f64 <= excused,
        "counts are wrong, and no loss says so"
    );
    Ok(())
}
