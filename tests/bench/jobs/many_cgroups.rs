//! Descriptors, time and memory as the number of busy cgroups grows.

use std::fs;

use pmutrace_tests::*;

use crate::{
    cost::{CPU, Cost, MEMORY},
    race::{Bench, Figures},
};

const DESCRIPTORS: &str = "descriptors";
const FAULTS: u64 = 10;

pub fn run(bench: &Bench) -> Result<()> {
    let (few, some, many) = (Tree::new(10)?, Tree::new(1000)?, Tree::new(10_000)?);
    let results = bench.race(
        6,
        &[
            ("10 cgroups", &|| few.measure()),
            ("1,000 cgroups", &|| some.measure()),
            ("10,000 cgroups", &|| many.measure()),
        ],
    )?;
    let results = results.print();
    results.above(DESCRIPTORS, "10,000 cgroups", "10 cgroups", Some(0.0));
    results.ratio(CPU, "10,000 cgroups", &["1,000 cgroups"], 10.0);
    results.ratio(MEMORY, "10,000 cgroups", &["1,000 cgroups"], 10.0);
    Ok(())
}

struct Tree {
    parent: Cgroup,
    children: usize,
}

impl Tree {
    fn new(children: usize) -> Result<Self> {
        let parent = Cgroup::new(&format!("of-{children}"))?;
        (0..children).try_for_each(|number| fs::create_dir(parent.dir.join(number.to_string())))?;
        Ok(Self { parent, children })
    }

    fn measure(&self) -> Result<Figures> {
        let Cgroup { path, dir } = &self.parent;
        let mut tool = json(&format!(
            "-e page-faults,cpu-clock --by-cgroup --cgroup {path}"
        ));
        let mut tour = workload(&format!("tour --faults {FAULTS} --pause 100"));
        let (cost, output) = Cost::of(tool.around(tour.arg(dir)))?;
        let rows = output.report()?.rows;
        let found = rows
            .iter()
            .filter(|row| row.value("page-faults") >= FAULTS)
            .count();
        ensure!(
            found == self.children,
            "{found} of {} cgroups have their faults",
            self.children
        );
        Ok(vec![
            (DESCRIPTORS, cost.descriptors as f64),
            (CPU, cost.cpu_ms),
            (MEMORY, cost.memory_mb),
        ])
    }
}
