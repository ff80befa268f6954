//! The flight recorder and the pprof endpoints.

use std::{fs, thread, time::Duration};

use pmutrace_tests::*;

use super::{FAULTS, fault, serve};

pub fn tests() -> Vec<Test> {
    vec![
        e2e!(the_past_has_each_cgroup_and_its_stacks, Root),
        e2e!(the_time_to_come_has_nothing_older, Root),
        e2e!(go_tool_pprof_reads_both_endpoints, Root, Program("go")),
        e2e!(the_history_stays_under_its_limit, Root),
    ]
}

fn the_past_has_each_cgroup_and_its_stacks() -> Result<()> {
    let shop = Cgroup::new("shop")?;
    let (cart, pay) = (shop.child("cart")?, shop.child("pay")?);
    let server = serve(&shop, "--period 100 --interval 100ms")?;
    fault(&cart, 30_000)?;
    fault(&pay, 10_000)?;

    let all = server.report("/debug/pprof/profile?last=600", "--by-cgroup --by-stack")?;
    assert_eq!(all.total(FAULTS), server.scrape()?.total(FAULTS));
    assert_within("toucher", all.under("toucher", FAULTS), 40_000, 3.0);
    for typed in [format!("{}/", pay.path), pay.dir.display().to_string()] {
        let one = server.report(&format!("/debug/pprof/profile?last=10m&cgroup={typed}"), "")?;
        assert_within("one cgroup", one.total(FAULTS), 10_000, 1.0);
    }
    assert_contains(&server.get("/flamegraph?last=600")?.text()?, "toucher");
    assert_contains(&server.get("/?last=600")?.text()?, ">cart</a>");
    wait_until("a window after the faults", || {
        Ok(server
            .report("/debug/pprof/profile?last=0.2", "")?
            .total(FAULTS)
            == 0)
    })?;
    for (query, status) in [("last=1&ago=1h", 404), ("last=1&cgroup=/elsewhere", 400)] {
        assert_eq!(
            server.get(&format!("/debug/pprof/profile?{query}"))?.status,
            status
        );
    }
    Ok(())
}

fn the_time_to_come_has_nothing_older() -> Result<()> {
    let shop = Cgroup::new("shop")?;
    let (early, late) = (shop.child("early")?, shop.child("late")?);
    let server = Server::start(&mut Server::command(&format!(
        "-e cpu-clock --cgroup {}",
        shop.path
    )))?;
    early.workload("spin 100").succeed()?;
    let _spinning = late.workload("spin").start()?;
    let report = server.report("/debug/pprof/profile?seconds=1", "--by-cgroup")?;
    assert!((950_000_000..20_000_000_000).contains(&report.duration_ns));
    let of_late = report.sum("cpu-clock", |row| row.cgroup.as_ref() == Some(&late.path));
    assert!(of_late > 0 && of_late <= report.duration_ns + 50_000_000);
    assert_eq!(report.total("cpu-clock"), of_late);
    Ok(())
}

fn go_tool_pprof_reads_both_endpoints() -> Result<()> {
    let (cgroup, folder) = (Cgroup::new("pprof")?, tempdir()?);
    let token = folder.path().join("token");
    fs::write(&token, "0123456789abcdef")?;
    let server = serve(
        &cgroup,
        &format!("--period 100 --token-file {}", token.display()),
    )?;
    fault(&cgroup, 20_000)?;
    let pprof = |words: &str, path: &str| {
        let url = format!("http://anyone:0123456789abcdef@{}{path}", server.address);
        let mut go = command("go", &format!("tool pprof {words} {url}"));
        anyhow::Ok(go.env("PPROF_TMPDIR", folder.path()).succeed()?.stdout)
    };
    let top = pprof("-top -cum", "/debug/pprof/profile?last=600")?;
    assert_contains(&top, "Type: page-faults");
    assert_contains(&top, "toucher");
    assert_contains(
        &pprof("-raw -seconds 1", "/debug/pprof/profile")?,
        "page-faults/",
    );

    let for_fleet = pprof("-raw", "/debug/pprof/fleet?last=600")?;
    assert_contains(&for_fleet, "PeriodType: page_faults count");
    assert_contains(&for_fleet, &format!("cgroup:[{}]", cgroup.path));
    assert_contains(&for_fleet, "toucher");
    let types = for_fleet
        .lines()
        .skip_while(|line| *line != "Samples:")
        .nth(1);
    assert!(
        !types.context("no types")?.contains(['-', ':']),
        "{types:?}"
    );
    assert!(!for_fleet.contains("pid:"));
    Ok(())
}

fn the_history_stays_under_its_limit() -> Result<()> {
    let cgroup = Cgroup::new("ring")?;
    let server = serve(&cgroup, "--period 1 --interval 20ms --history-limit 60k")?;
    fault(&cgroup, 100)?;
    wait_until("the faults to be forgotten", || {
        thread::sleep(Duration::from_millis(50));
        assert!(server.scrape()?.value("pmutrace_history_bytes") <= 60.0 * 1024.0);
        Ok(server
            .report("/debug/pprof/profile?last=600", "")?
            .total(FAULTS)
            == 0)
    })?;
    assert!(server.scrape()?.total(FAULTS) >= 100);
    Ok(())
}
