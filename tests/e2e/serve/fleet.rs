//! The files in deploy/, and a real Prometheus over two servers.

use std::{fs, path::PathBuf};

use pmutrace_tests::*;
use serde_json::Value;

use super::fault;

const TOKEN: &str = "0123456789abcdef";

pub fn tests() -> Vec<Test> {
    vec![
        e2e!(the_rules_pass_their_tests, Program("promtool")),
        e2e!(prometheus_sums_two_servers, Root, Program("prometheus")),
        e2e!(
            the_capabilities_of_the_unit_are_enough,
            Root,
            Program("setpriv")
        ),
    ]
}

fn deployed(name: &str) -> PathBuf {
    repository().join("deploy").join(name)
}

fn the_rules_pass_their_tests() -> Result<()> {
    let tests = deployed("prometheus/rules.test.yml");
    command("promtool", "test rules")
        .arg(tests)
        .succeed()
        .map(drop)
}

struct Prometheus {
    _process: Process,
    address: String,
}

impl Prometheus {
    /// With the shipped configuration, pointed at these servers.
    fn start(folder: &std::path::Path, servers: &[Server; 2]) -> Result<Self> {
        let config = fs::read_to_string(deployed("prometheus/prometheus.yml"))?
            .replace("web1.example:9464", &servers[0].address)
            .replace("web2.example:9464", &servers[1].address)
            .replace("/etc/prometheus/pmutrace-token", "token")
            .replace("30s", "500ms");
        ensure!(!config.contains(".example"), "a target is left:\n{config}");
        fs::write(folder.join("prometheus.yml"), config)?;
        fs::copy(deployed("prometheus/rules.yml"), folder.join("rules.yml"))?;
        let words = "--config.file=prometheus.yml --storage.tsdb.path=data \
                     --web.listen-address=127.0.0.1:0";
        let mut process = command("prometheus", words).current_dir(folder).start()?;
        let mut address = None;
        wait_until("Prometheus", || {
            let said = process.stderr()?;
            ensure!(process.is_running()?, "Prometheus ended:\n{said}");
            let rest = said.split("\"Listening on\" address=").nth(1);
            address = rest
                .and_then(|it| it.split_whitespace().next())
                .map(str::to_owned);
            Ok(said.contains("Server is ready") && address.is_some())
        })?;
        Ok(Self {
            _process: process,
            address: address.unwrap_or_default(),
        })
    }

    fn query(&self, expression: &str) -> Result<Vec<f64>> {
        let encoded = String::from_iter(expression.bytes().map(|byte| format!("%{byte:02x}")));
        let answer = http_get(&self.address, &format!("/api/v1/query?query={encoded}"))?;
        let answer: Value = serde_json::from_str(&answer.text()?)?;
        let results = answer["data"]["result"].as_array().context("no result")?;
        let value = |it: &Value| Ok(it["value"][1].as_str().context("no value")?.parse()?);
        results.iter().map(value).collect()
    }
}

fn prometheus_sums_two_servers() -> Result<()> {
    let folder = tempdir()?;
    let token = folder.path().join("token");
    fs::write(&token, TOKEN)?;
    let hosts = [Cgroup::new("web1")?, Cgroup::new("web2")?];
    let serve = |host: &Cgroup| {
        let words = format!(
            "-e page-faults,cpu-clock,runqueue-wait --cgroup {}",
            host.path
        );
        Server::start(Server::command(&words).arg("--token-file").arg(&token))
    };
    let servers = [serve(&hosts[0])?, serve(&hosts[1])?];
    let prometheus = Prometheus::start(folder.path(), &servers)?;
    let carts = [
        hosts[0].child("cart.service")?,
        hosts[1].child("cart.service")?,
    ];
    let pay = hosts[1].child("pay.service")?;
    fault(&carts[0], 30_000)?;
    fault(&carts[1], 20_000)?;
    fault(&pay, 10_000)?;

    let by_unit = "sort(sum by (unit) (pmutrace_events_total{event='page-faults',unit!=''}))";
    let complete = |sums: Vec<f64>| sums.len() == 2 && sums[0] >= 10_000.0 && sums[1] >= 50_000.0;
    wait_until("both scrapes", || Ok(complete(prometheus.query(by_unit)?)))?;
    let sums = prometheus.query(by_unit)?;
    assert_within("pay, on one host", sums[0] as u64, 10_000, 1.0);
    assert_within("cart, on both", sums[1] as u64, 50_000, 1.0);
    the_dashboard_finds_its_series(&prometheus)
}

fn the_dashboard_finds_its_series(prometheus: &Prometheus) -> Result<()> {
    let dashboard = fs::read_to_string(deployed("grafana/dashboard.json"))?
        .replace("$__rate_interval", "1m")
        .replace("$event", "page-faults")
        .replace("$instance", ".*")
        .replace("$namespace", ".*");
    let dashboard: Value = serde_json::from_str(&dashboard)?;
    for panel in dashboard["panels"].as_array().context("no panels")? {
        let needs_counters = panel["description"]
            .to_string()
            .contains("hardware counters");
        let targets = panel["targets"].as_array().context("no targets")?;
        wait_until(&format!("data for {}", panel["title"]), || {
            let query = |it: &Value| prometheus.query(it["expr"].as_str().unwrap_or_default());
            let found = targets.iter().map(query).collect::<Result<Vec<_>>>()?;
            Ok(needs_counters || !found.concat().is_empty())
        })?;
    }
    Ok(())
}

/// To name the stacks of another user's process.
fn the_capabilities_of_the_unit_are_enough() -> Result<()> {
    let unit = fs::read_to_string(deployed("pmutrace.service"))?;
    let sets = unit
        .lines()
        .filter_map(|it| it.strip_prefix("CapabilityBoundingSet="));
    let kept = sets
        .flat_map(str::split_whitespace)
        .map(|it| it.replace("CAP_", ",+"));
    let limits = format!(
        "--no-new-privs --bounding-set=-all{}",
        String::from_iter(kept)
    );
    let cgroup = Cgroup::new("unit")?;
    let serve = Server::command(&format!("-e page-faults -c 100 --cgroup {}", cgroup.path));
    let server = Server::start(command("setpriv", &limits.to_lowercase()).around(&serve))?;

    let mut as_nobody = command("setpriv", "--reuid=65534 --inh-caps=+dac_read_search");
    as_nobody.arg("--ambient-caps=+dac_read_search");
    let target = as_nobody.around(&workload("--gate faults 20000")).gated()?;
    cgroup.add(target.pid())?;
    target.finish()?.success()?;
    let report = server.report("/debug/pprof/profile?last=600", "--by-stack")?;
    assert_within(
        "toucher",
        report.under("toucher", "page-faults"),
        20_000,
        3.0,
    );
    Ok(())
}
