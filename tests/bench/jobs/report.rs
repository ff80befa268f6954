//! Views of large recordings, and the size of a recording.

use std::{
    fs::{self, File},
    io::{BufWriter, Write},
    path::{Path, PathBuf},
    process::Command,
};

use pmutrace_tests::*;

use crate::{
    cost::{CPU, Cost, MEMORY, WALL},
    perf_record::record,
    race::{Bench, Figures},
};

const PPROF: &str = "go tool pprof -top";
const SIZE: &str = "file size, kB";

pub fn hundred_thousand(bench: &Bench) -> Result<()> {
    views(bench, 100_000, 6)
}

pub fn million(bench: &Bench) -> Result<()> {
    views(bench, 1_000_000, 2)
}

fn views(bench: &Bench, stacks: usize, rounds: usize) -> Result<()> {
    let folder = tempdir()?;
    let [folded, recording, page] =
        ["in.folded", "in.pb.gz", "out.html"].map(|it| folder.path().join(it));
    let total = write_stacks(&folded, stacks)?.to_string();
    pmutrace("report -o")
        .args([&recording, &folded])
        .succeed()?;
    let timed = |tool: &mut Command| -> Result<Figures> {
        let (cost, output) = Cost::of(tool)?;
        let answer = output.stdout.replace(',', "");
        ensure!(
            answer.contains(&total),
            "no total of {total} in {answer:.500}"
        );
        Ok(cost.figures())
    };

    let ours = || timed(pmutrace("report --by-function").arg(&recording));
    let pprof = || timed(command("go", "tool pprof -top -nodecount 20").arg(&recording));
    let results = bench.race(rounds, &[("report", &ours), (PPROF, &pprof)])?;
    results.print().ratio(WALL, "report", &[PPROF], 0.5);

    let ours = || timed(pmutrace("report -f table -o").args([&page, &folded]));
    let inferno = || timed(Command::new("inferno-flamegraph").arg(&folded));
    let results = bench.race(rounds, &[("flame graph", &ours), ("inferno", &inferno)])?;
    results
        .print()
        .ratio(WALL, "flame graph", &["inferno"], 1.0);
    Ok(())
}

/// Every view of a recording, and of one ten times as large.
pub fn tenfold(bench: &Bench) -> Result<()> {
    const VIEWS: [&str; 10] = [
        "report --by-stack",
        "report --by-stack -f json",
        "report --by-stack -f csv",
        "report --by-function",
        "report --callers leaf",
        "report -f folded",
        "report -f pprof",
        "report -f flamegraph",
        "diff --by-function",
        "diff -f flamegraph",
    ];
    let folder = tempdir()?;
    let record = |stacks: usize| -> Result<_> {
        let [folded, recording] =
            ["folded", "pb.gz"].map(|it| folder.path().join(format!("{stacks}.{it}")));
        let total = write_stacks(&folded, stacks)?;
        pmutrace("report -o")
            .args([&recording, &folded])
            .succeed()?;
        Ok((recording, total.to_string()))
    };
    let (usual, tenfold) = (record(50_000)?, record(500_000)?);
    let table = folder.path().join("table.txt");
    for view in VIEWS {
        println!("pmutrace {view}");
        let run = |(recording, total): &(PathBuf, String)| -> Result<Figures> {
            let files = vec![recording; 1 + usize::from(view.starts_with("diff"))];
            let mut tool = pmutrace(&format!("{view} -o /dev/null -o"));
            let (cost, _) = Cost::of(tool.arg(&table).args(files))?;
            let answer = fs::read_to_string(&table)?.replace(',', "");
            ensure!(answer.contains(total), "no total of {total} in {answer}");
            Ok(vec![(CPU, cost.cpu_ms), (MEMORY, cost.memory_mb)])
        };
        let results = bench.race(
            3,
            &[("usual", &|| run(&usual)), ("tenfold", &|| run(&tenfold))],
        )?;
        let results = results.print();
        for unit in [CPU, MEMORY] {
            results.ratio(unit, "tenfold", &["usual"], 10.0);
        }
    }
    Ok(())
}

/// Stacks 10 to 40 deep in a program of 10,000 functions, each of which calls up to four others.
fn write_stacks(path: &Path, count: usize) -> Result<u64> {
    let mut rng = fastrand::Rng::with_seed(1);
    let callees: Vec<[usize; 4]> = (0..10_000)
        .map(|_| [0; 4].map(|_| rng.usize(..10_000)))
        .collect();
    let mut stacks = indexmap::IndexSet::new();
    while stacks.len() < count {
        let mut stack = vec![0];
        for _ in 0..rng.usize(10..40) {
            let favoured = rng.usize(..4).min(rng.usize(..4)).min(rng.usize(..4));
            stack.push(callees[stack[stack.len() - 1]][favoured]);
        }
        stacks.insert(stack);
    }
    let mut out = BufWriter::new(File::create(path)?);
    let mut total = 0;
    for stack in stacks {
        for function in stack {
            write!(out, "module_{}::function_{function};", function % 97)?;
        }
        let samples = rng.u64(1..20);
        total += samples;
        writeln!(out, "leaf {samples}")?;
    }
    out.flush()?;
    Ok(total)
}

/// perf's file is at its smallest: frame pointers, and no build ids.
pub fn size(bench: &Bench) -> Result<()> {
    let folder = tempdir()?;
    let [recording, data] = ["run.pb.gz", "perf.data"].map(|it| folder.path().join(it));
    let size = |tool: &mut Command, file: &Path| -> Result<Figures> {
        tool.around(&workload("split cpu 3000")).succeed()?;
        Ok(vec![(SIZE, fs::metadata(file)?.len() as f64 / 1e3)])
    };
    let ours = || size(pmutrace("-e cpu-clock -o").arg(&recording), &recording);
    let perf = || size(&mut record(&data, "-g"), &data);
    let results = bench.race(2, &[("pmutrace", &ours), ("perf record", &perf)])?;
    results
        .print()
        .ratio(SIZE, "pmutrace", &["perf record"], 0.05);
    Ok(())
}
