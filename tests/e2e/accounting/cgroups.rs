//! `--by-cgroup`.

use pmutrace_tests::*;

use super::{assert_faults, counting, own};

pub fn tests() -> Vec<Test> {
    vec![
        e2e!(cgroups_agree_with_perf, Root, Program("perf")),
        e2e!(stacks_add_up_inside_each_cgroup, Root),
        e2e!(the_table_is_a_tree_with_units, Root),
        e2e!(loops_are_counted_for_each_cgroup, Counters),
    ]
}

fn cgroups_agree_with_perf() -> Result<()> {
    let shop = Cgroup::new("shop")?;
    let (cart, search) = (shop.child("cart")?, shop.child("search")?);
    let index = search.child("index")?;
    let mut running = Vec::new();
    for (cgroup, faults) in [(&cart, 90_000), (&search, 30_000), (&index, 60_000)] {
        running.push(
            cgroup
                .workload(&format!("--gate faults {faults}"))
                .gated()?,
        );
    }
    let mut oracles = Vec::new();
    for cgroup in [&shop, &cart, &search, &index] {
        let perf = PerfStat::new()?;
        let process = counting(
            &perf,
            &format!("-a -e page-faults,cpu-clock -G {0},{0}", cgroup.path),
        )?;
        oracles.push((cgroup, perf, process));
    }
    let measuring = json(&format!(
        "-e page-faults,cpu-clock --by-cgroup --cgroup {}",
        shop.path
    ))
    .measuring()?;
    running
        .into_iter()
        .try_for_each(|process| process.finish().map(drop))?;
    let report = measuring.interrupt()?.report()?;

    for (cgroup, perf, process) in oracles {
        process.finish()?;
        let row = report.row(|row| row.cgroup.as_ref() == Some(&cgroup.path));
        for event in ["page-faults", "cpu-clock"] {
            let what = format!("{event} in and below {}", cgroup.path);
            assert_within(
                &what,
                row.subtree[event].unwrap_or(0),
                perf.total(event)?,
                0.5,
            );
        }
    }
    assert_eq!(own(&report, &shop.path, "page-faults"), 0);
    assert_faults(
        "search's own",
        own(&report, &search.path, "page-faults"),
        30_000,
    );
    report.assert_nothing_lost();
    Ok(())
}

fn stacks_add_up_inside_each_cgroup() -> Result<()> {
    let shop = Cgroup::new("stacks")?;
    let (cart, batch) = (shop.child("cart")?, shop.child("batch")?);
    let mut first = cart.workload("--cpu 0 --gate faults 60000").gated()?;
    let second = batch
        .workload("--cpu 0 --gate forks 4 --faults 5000")
        .gated()?;
    let measuring = json(&format!(
        "-e page-faults --by-cgroup --by-stack --cgroup {}",
        shop.path
    ))
    .measuring()?;
    first.release()?;
    let in_batch = second.finish()?.fact("page-faults")?;
    let in_cart = first.finish()?.fact("page-faults")?;
    let report = measuring.interrupt()?.report()?;

    for (cgroup, faults, function) in [
        (&cart, in_cart, "toucher"),
        (&batch, in_batch, "short_life"),
    ] {
        assert_within(
            &cgroup.path,
            own(&report, &cgroup.path, "page-faults"),
            faults,
            0.5,
        );
        let elsewhere =
            |row: &Row| row.has_frame(function) && row.cgroup.as_ref() != Some(&cgroup.path);
        assert_eq!(report.sum("page-faults", elsewhere), 0);
        assert_share(
            function,
            report.under(function, "page-faults"),
            faults,
            100.0,
            10.0,
        );
    }
    Ok(())
}

fn the_table_is_a_tree_with_units() -> Result<()> {
    let top = Cgroup::new("tree")?;
    let slice = top.child("shop.slice")?;
    let service = slice.child(r"cart\x2dapi.service")?;
    let (scratch, inside) = (tempdir()?, service.workload("faults 700"));
    let saved = scratch.path().join("report.json");
    let words = format!(
        "-e page-faults --by-cgroup --cgroup {} -o {}",
        top.path,
        saved.display()
    );
    let table = scratch.path().join("report.txt");
    pmutrace(&words)
        .arg("-o")
        .arg(&table)
        .around(&inside)
        .succeed()?;

    let report = Report::parse(&std::fs::read_to_string(saved)?)?;
    let row = report.row(|row| row.cgroup.as_ref() == Some(&service.path));
    assert_eq!(row.other["unit"], "cart-api.service");
    let table = std::fs::read_to_string(table)?;
    let line = |name: &str| {
        table
            .lines()
            .find(|line| line.contains(name))
            .with_context(|| format!("no {name} in:\n{table}"))
    };
    let faults = format!(" {} ", row.value("page-faults"));
    let times = |line: &str| {
        format!(" {line} ")
            .replace(' ', "  ")
            .matches(&faults)
            .count()
    };
    assert_eq!(
        times(line("cart-api.service")?),
        2,
        "own and subtree:\n{table}"
    );
    assert_eq!(times(line("shop.slice")?), 1, "subtree alone:\n{table}");
    Ok(())
}

fn loops_are_counted_for_each_cgroup() -> Result<()> {
    let shop = Cgroup::new("loops")?;
    let members = [
        (shop.child("long")?, 300_000_000),
        (shop.child("short")?, 100_000_000),
    ];
    let mut running = Vec::new();
    for (cgroup, length) in &members {
        running.push(
            cgroup
                .workload(&format!("--cpu 0 --gate split instructions {length}"))
                .gated()?,
        );
    }
    let measuring = json(&format!(
        "-e instructions:u,cycles:u --by-cgroup --cgroup {}",
        shop.path
    ))
    .measuring()?;
    running.iter_mut().try_for_each(Process::release)?;
    running
        .into_iter()
        .try_for_each(|process| process.finish().map(drop))?;
    let report = measuring.interrupt()?.report()?;
    for (cgroup, length) in members {
        assert_within(
            "instructions",
            own(&report, &cgroup.path, "instructions:u"),
            length,
            0.5,
        );
        // The emulated CPU takes one cycle for each instruction.
        if in_guest() {
            assert_within(
                "cycles",
                own(&report, &cgroup.path, "cycles:u"),
                length,
                0.5,
            );
        }
    }
    Ok(())
}
