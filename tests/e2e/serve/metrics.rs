//! `/metrics`, against known counts.

use std::{fs, net::TcpListener};

use pmutrace_tests::*;

use super::{FAULTS, fault, serve};

pub fn tests() -> Vec<Test> {
    vec![
        e2e!(a_cgroup_has_its_own_count_from_zero_on, Root).on_every_kernel(),
        e2e!(hostile_names_pass_promtool, Root, Program("promtool")),
        e2e!(removed_cgroups_expire_and_the_rest_is_capped, Root),
        e2e!(a_scrape_does_not_wait_for_names, Root, Program("strip")),
        e2e!(
            it_outlives_a_hangup_but_not_its_process,
            Root,
            Program("nohup")
        ),
        e2e!(a_whole_machine_is_served_by_default, Guest),
        e2e!(the_default_events_count_a_known_loop, Counters),
    ]
}

fn a_cgroup_has_its_own_count_from_zero_on() -> Result<()> {
    let shop = Cgroup::new("shop")?;
    let (cart, idle) = (shop.child("cart.service")?, shop.child("idle")?);
    let server = serve(&shop, "")?;
    assert_eq!(server.scrape()?.count(FAULTS, &cart.path), Some(0));

    fault(&cart, 20_000)?;
    let first = server.scrape()?.count(FAULTS, &cart.path);
    assert_within("after one run", first.context("no series")?, 20_000, 1.0);
    fault(&cart, 10_000)?;
    let metrics = server.scrape()?;
    assert_within("after two", metrics.total(FAULTS), 30_000, 1.0);
    assert_eq!(
        metrics.count(FAULTS, &cart.path),
        Some(metrics.total(FAULTS))
    );
    for path in [&shop.path, &idle.path, "[other]"] {
        assert_eq!(metrics.count(FAULTS, path), Some(0), "{path}");
    }
    assert_contains(&metrics.text, "cart.service\",unit=\"cart.service\"}");
    assert_eq!(metrics.value("pmutrace_lost_total{cause=\"samples\"}"), 0.0);
    assert_eq!(metrics.starting("pmutrace_event_running_ratio"), [1.0]);
    assert!(metrics.value("pmutrace_kernel_memory_bytes") > 0.0);
    server.process.signal(Signal::TERM)?;
    server.process.finish()?.success().map(drop)
}

fn hostile_names_pass_promtool() -> Result<()> {
    let parent = Cgroup::new("names")?;
    let mut serve = Server::command(&format!("--cgroup {} --save-dir", parent.path));
    let folder = tempdir()?;
    serve
        .arg(folder.path())
        .arg("--trigger=\"page-faults\" > 1G");
    let server = Server::start(&mut serve)?;
    fault(&parent.child("a\"} 1 \\ <script>é")?, 5000)?;

    let metrics = server.scrape()?;
    let escaped = format!("{}/a\\\"}} 1 \\\\ <script>é", parent.path);
    for event in ["cpu-clock", "runqueue-wait", FAULTS] {
        assert!(metrics.count(event, &escaped).is_some(), "{}", metrics.text);
    }
    let saved = folder.path().join("metrics");
    fs::write(&saved, metrics.text)?;
    let mut check = command("sh", "-c");
    check
        .arg("promtool check metrics < \"$0\"")
        .arg(saved)
        .succeed()?;

    let page = server.get("/")?.text()?;
    assert_contains(&page, "&lt;script&gt;é");
    assert!(!page.contains("<script"));
    assert!(!server.get("/flamegraph")?.text()?.contains("<script>é"));
    Ok(())
}

fn removed_cgroups_expire_and_the_rest_is_capped() -> Result<()> {
    let parent = Cgroup::new("churn")?;
    let server = serve(&parent, "--max-cgroups 4 --expire 300ms --interval 100ms")?;
    let jobs = (0..6).map(|number| parent.child(&format!("job-{number}")));
    let jobs = jobs.collect::<Result<Vec<_>>>()?;
    jobs.iter().try_for_each(|job| fault(job, 10_000))?;
    let full = server.scrape()?;
    assert_eq!(full.value("pmutrace_cgroups"), 4.0);
    let other = full.count(FAULTS, "[other]").context("no [other]")?;
    assert_within("the three without a series", other, 30_000, 1.0);

    drop(jobs);
    wait_until("expiry", || {
        Ok(server.scrape()?.value("pmutrace_cgroups") == 1.0)
    })?;
    let again = parent.child("job-0")?;
    fault(&again, 20_000)?;
    let path = again.path.clone();
    drop(again);
    let last = server.scrape()?;
    let count = last.count(FAULTS, &path).context("it went unscraped")?;
    assert_within("a removed cgroup's last value", count, 20_000, 1.0);
    assert_within("all", last.total(FAULTS), 80_000, 1.0);
    Ok(())
}

fn a_scrape_does_not_wait_for_names() -> Result<()> {
    let (cgroup, cache) = (Cgroup::new("slow-names")?, tempdir()?);
    let silent = TcpListener::bind("127.0.0.1:0")?;
    let mut serve = Server::command(&format!("-e {FAULTS} -c 100 --cgroup {}", cgroup.path));
    serve
        .env(
            "DEBUGINFOD_URLS",
            format!("http://{}", silent.local_addr()?),
        )
        .env("DEBUGINFOD_CACHE_PATH", cache.path())
        .envs([("DEBUGINFOD_TIMEOUT", "600"), ("NO_PROXY", "*")]);
    let server = Server::start(&mut serve)?;
    let stripped = cache.path().join("workload");
    command("strip", "-o")
        .arg(&stripped)
        .arg(workload_path())
        .succeed()?;
    let mut faults = command(stripped.to_str().context("an odd path")?, "--cgroup");
    faults
        .arg(&cgroup.dir)
        .args(["faults", "10000"])
        .succeed()?;

    let _asking = silent.accept()?;
    fault(&cgroup, 10_000)?;
    assert_within("faults", server.scrape()?.total(FAULTS), 20_000, 1.0);
    Ok(())
}

fn it_outlives_a_hangup_but_not_its_process() -> Result<()> {
    let target = workload("--gate faults 100").gated()?;
    let serve = Server::command(&format!("--pid {}", target.pid()));
    let server = Server::start(command("nohup", "").around(&serve))?;
    server.process.signal(Signal::HUP)?;
    server.scrape()?;
    target.finish()?;
    assert_contains(
        &server.process.finish()?.success()?.stderr,
        "Nothing is left",
    );
    Ok(())
}

fn a_whole_machine_is_served_by_default() -> Result<()> {
    let server = Server::start(&mut pmutrace("serve"))?;
    assert_eq!(server.address, "127.0.0.1:9464");
    let busy = Cgroup::new("busy")?;
    let spent = busy.workload("spin 1000").succeed()?.fact("cpu-clock")?;
    let metrics = server.scrape()?;
    let counted = metrics
        .count("cpu-clock", &busy.path)
        .context("no series")?;
    assert_within("cpu-clock", counted, spent, 10.0);
    assert!(metrics.total("cpu-clock") > counted);
    assert!(metrics.value("pmutrace_idle_events_total{event=\"cpu-clock\"}") > 0.0);
    let report = server.report("/debug/pprof/profile?last=60", "--by-stack")?;
    assert!(report.under("spinner", "cpu-clock") > spent / 2);
    Ok(())
}

fn the_default_events_count_a_known_loop() -> Result<()> {
    let (cgroup, folder) = (Cgroup::new("loop")?, tempdir()?);
    let mut serve = Server::command(&format!("--cgroup {} --after 0 -I 200ms", cgroup.path));
    serve
        .args(["--trigger", "ipc > 0.01", "--save-dir"])
        .arg(folder.path());
    let mut server = Server::start(&mut serve)?;
    cgroup.workload("split instructions 200000000").succeed()?;
    let metrics = server.scrape()?;
    assert_within(
        "instructions",
        metrics.total("instructions"),
        200_000_000,
        5.0,
    );
    assert!(metrics.total("cycles") > 0);
    server.process.wait_for_line("Wrote")
}
