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
    hook::check_answer,
    race::{Bench, Figures},
};

const TENANTS: usize = 1000;
const SCRAPE_EVERY: Duration = Duration::from_secs(15);
const NAME: &str = "pmutrace serve";
const CPU: &str = "CPU of the process, % of one core";
const SCRAPE: &str = "scrape, ms";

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

fn memory_mb(metrics: &Metrics) -> f64 {
    let parts = [
        "process_resident_memory_bytes",
        "pmutrace_kernel_memory_bytes",
    ];
    parts.map(|name| metrics.value(name)).iter().sum::<f64>() / 1e6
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
            (MEMORY, memory_mb(&after)),
            (SCRAPE, scrape_ms),
        ])
    };
    let results = bench.race(6, &[(NAME, &round)])?.print();
    results.at_most(CPU, NAME, 0.5);
    results.at_most(MEMORY, NAME, 40.0);
    results.at_most(SCRAPE, NAME, 50.0);
    let stacks = server.report("/debug/pprof/profile?last=60", "--by-stack")?;
    ensure!(
        stacks.under("tenant", &stacks.events[0].name) > 0,
        "no stacks"
    );
    Ok(())
}

/// Twenty minutes in which, five times a second, a process lives and dies in a cgroup of its own.
pub fn soak(bench: &Bench) -> Result<()> {
    let host = Host::start("-e cpu-clock,runqueue-wait,page-faults", 30)?;
    let (server, jobs) = (&host.server, host.root.child("jobs")?);
    let job_series = format!(
        "pmutrace_events_total{{event=\"page-faults\",cgroup=\"{}/",
        jobs.path
    );
    let (mut faults, mut seen) = (Vec::new(), BTreeMap::<String, f64>::new());
    let (mut levels, mut before) = (Vec::new(), server.scrape()?);
    println!("minute  cgroups  descriptors  history MB  memory MB  CPU %");
    for minute in 1..=(20.0 * bench.effort).ceil() as u32 {
        let mut after = None;
        for _ in 0..4 {
            let start = Instant::now();
            while start.elapsed() < SCRAPE_EVERY {
                let job = jobs.child(&format!("job-{}.scope", faults.len()))?;
                faults.push(job.workload("faults 2000").succeed()?.fact("page-faults")?);
                sleep(Duration::from_millis(200));
            }
            let metrics = after.insert(server.scrape()?);
            for (name, &value) in metrics.series.iter().filter(|it| it.0.contains("_total")) {
                let earlier = seen.insert(name.clone(), value);
                ensure!(earlier <= Some(value), "{name} went down");
            }
        }
        let after = after.context("no scrape")?;
        // Also checks that the series add up.
        after.total("page-faults");
        let (descriptors, memory) = (server.descriptors()?, memory_mb(&after));
        println!(
            "{minute:6}  {:7}  {descriptors:11}  {:10.1}  {memory:9.1}  {:5.2}",
            after.value("pmutrace_cgroups"),
            after.value("pmutrace_history_bytes") / 1e6,
            cpu_percent(&before, &after),
        );
        levels.push((descriptors, memory));
        before = after;
    }
    seen.retain(|name, _| name.starts_with(&job_series));
    ensure!(
        seen.len() == faults.len(),
        "{} of {} jobs were scraped",
        seen.len(),
        faults.len()
    );
    let (scraped, caused) = (seen.values().sum::<f64>() as u64, faults.iter().sum());
    check_answer("the jobs' faults", scraped, caused, 1.0)?;
    let lost: f64 = before.starting("pmutrace_lost_total").iter().sum();
    println!(
        "=> {} jobs caused {caused} faults; {scraped} were scraped; lost: {lost}",
        faults.len()
    );
    // The history is full after twelve minutes.
    let (full, last) = (levels[(levels.len() - 1) * 3 / 5], levels[levels.len() - 1]);
    let (descriptors, memory) = (last.0 as i64 - full.0 as i64, last.1 - full.1);
    println!("=> over the last two fifths: {descriptors:+} descriptors, {memory:+.1} MB");
    Ok(())
}
