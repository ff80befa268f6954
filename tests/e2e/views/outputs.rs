//! Formats, and the files and pipes that they go to.

use std::{
    fs,
    os::unix::fs::{FileTypeExt, MetadataExt},
    process::Stdio,
};

use pmutrace_tests::*;

use super::*;

pub fn tests() -> Vec<Test> {
    vec![
        e2e!(one_run_gives_every_format_the_same_total, Root),
        e2e!(intervals_stream_and_add_up_in_the_recording, Root),
        e2e!(a_bad_output_is_refused_before_the_command_starts, Root),
        e2e!(a_failed_run_leaves_an_existing_file, Root),
        e2e!(files_belong_to_the_caller_of_sudo_alone, Root),
        e2e!(a_closed_pipe_is_quiet_and_costs_no_file),
        e2e!(a_closed_pipe_ends_a_run_with_intervals, Root),
        e2e!(a_full_disk_is_an_error_and_costs_no_other_file),
        e2e!(names_stay_text_in_every_format),
        e2e!(the_table_fits_the_terminal_and_sums_the_rest),
    ]
}

fn folded_total(text: &str) -> u64 {
    let values = text
        .lines()
        .map(|line| line.rsplit(' ').next()?.parse::<u64>().ok());
    values
        .map(|value| value.expect("a line ends in its value"))
        .sum()
}

fn one_run_gives_every_format_the_same_total() -> Result<()> {
    in_scratch()?;
    let files = "-o a.txt -o a.csv -o a.folded -o a.html -o a.pb.gz";
    let words = format!("-e cpu-clock,page-faults --sort Page-Faults --by-function {files}");
    let total = json(&words)
        .around(&workload("faults 3000"))
        .report()?
        .total("page-faults");
    assert!(total >= 3000);
    assert_eq!(folded_total(&fs::read_to_string("a.folded")?), total);
    assert_eq!(json("report a.pb.gz").report()?.total("page-faults"), total);
    assert_contains(
        &fs::read_to_string("a.txt")?.replace(',', ""),
        &format!("{total}  page-faults"),
    );
    let csv = fs::read_to_string("a.csv")?;
    assert!(
        csv.starts_with(
            "function,cpu-clock,page-faults,cpu-clock inclusive,page-faults inclusive\n"
        )
    );
    let faults = csv
        .lines()
        .skip(1)
        .filter_map(|line| line.rsplit(',').nth(2)?.parse::<u64>().ok());
    assert_eq!(faults.sum::<u64>(), total);
    assert!(fs::read_to_string("a.html")?.starts_with("<!doctype html>"));
    Ok(())
}

fn intervals_stream_and_add_up_in_the_recording() -> Result<()> {
    in_scratch()?;
    let mut tool = json("-e cpu-clock -I 100ms -o a.csv -o a.pb.gz");
    let reports = tool.around(&workload("spin 450")).run()?.reports()?;
    let totals: Vec<u64> = reports.iter().map(|it| it.total("cpu-clock")).collect();
    let csv = fs::read_to_string("a.csv")?;
    assert_eq!(csv.lines().next(), Some("start,duration_ns,cpu-clock"));
    assert_eq!(csv.lines().count(), 1 + reports.len());
    let recorded = |words: &str| {
        Ok::<_, anyhow::Error>(
            json(&format!("report a.pb.gz {words}"))
                .report()?
                .total("cpu-clock"),
        )
    };
    assert_eq!(recorded("")?, totals.iter().sum::<u64>());
    assert_eq!(
        recorded(&format!("--until {}", reports[1].start))?,
        totals[0]
    );
    assert_eq!(
        recorded(&format!("--since {}ns", reports[0].duration_ns))?,
        totals[1..].iter().sum::<u64>()
    );
    Ok(())
}

fn a_bad_output_is_refused_before_the_command_starts() -> Result<()> {
    in_scratch()?;
    fs::create_dir("folder.json")?;
    let causes = [
        ("-o missing/a.json", "missing/a.json"),
        ("-o folder.json", "folder.json"),
        ("-o a.svg", ".html"),
        ("--sort cycles", "page-faults"),
        ("--focus (", "--focus"),
    ];
    for (words, cause) in causes {
        assert_refused(
            &format!("-e page-faults {words} -- touch started"),
            2,
            cause,
        )?;
    }
    assert!(!fs::exists("started")? && !fs::exists("a.svg")?);
    Ok(())
}

fn a_failed_run_leaves_an_existing_file() -> Result<()> {
    given(&[("old.json", "precious"), ("a.folded", "a 1")])?;
    assert_refused(
        "-e page-faults -o old.json -- no-such-program",
        127,
        "no-such-program",
    )?;
    assert_refused("report missing.pb.gz -o old.json", 2, "missing.pb.gz")?;
    assert_refused("report a.folded --focus b -o ./a.folded", 2, "being read")?;
    assert_eq!(
        fs::read_to_string("old.json")? + &fs::read_to_string("a.folded")?,
        "preciousa 1"
    );
    let is_draft =
        |entry: &fs::DirEntry| entry.file_name().to_string_lossy().starts_with(".pmutrace");
    assert!(!fs::read_dir(".")?.flatten().any(|entry| is_draft(&entry)));
    Ok(())
}

fn files_belong_to_the_caller_of_sudo_alone() -> Result<()> {
    given(&[("a.folded", "a 1"), ("a.pb.gz", "readable by all")])?;
    let caller = [("SUDO_UID", "1234"), ("SUDO_GID", "5678")];
    pmutrace("report a.folded -o a.pb.gz")
        .envs(caller)
        .succeed()?;
    let file = fs::metadata("a.pb.gz")?;
    assert_eq!(
        (file.mode() & 0o777, file.uid(), file.gid()),
        (0o600, 1234, 5678)
    );
    Ok(())
}

fn closed_pipe() -> Result<Stdio> {
    Ok(std::io::pipe()?.1.into())
}

fn a_closed_pipe_is_quiet_and_costs_no_file() -> Result<()> {
    given(&[("a.folded", "a 1")])?;
    for format in ["table", "json", "csv", "flamegraph", "pprof"] {
        let mut tool = pmutrace(&format!("report a.folded -f {format} -o {format}.folded"));
        let output = tool.stdout(closed_pipe()?).output()?;
        assert_eq!(
            String::from_utf8(output.stderr)?,
            format!("Wrote {format}.folded\n")
        );
        assert!(output.status.success());
        assert_eq!(fs::read_to_string(format!("{format}.folded"))?, "a 1\n");
    }
    Ok(())
}

fn a_closed_pipe_ends_a_run_with_intervals() -> Result<()> {
    let target = workload("--gate spin 1").gated()?;
    let mut tool = pmutrace(&format!("-e cpu-clock -I 10ms -p {}", target.pid()));
    assert!(tool.stdout(closed_pipe()?).status()?.success());
    Ok(())
}

fn a_full_disk_is_an_error_and_costs_no_other_file() -> Result<()> {
    given(&[("a.folded", "a 1")])?;
    assert_refused(
        "report a.folded -f json -o /dev/full -o b.folded",
        1,
        "No space left",
    )?;
    assert_eq!(fs::read_to_string("b.folded")?, "a 1\n");
    assert!(fs::metadata("/dev/full")?.file_type().is_char_device());
    Ok(())
}

fn names_stay_text_in_every_format() -> Result<()> {
    let name = "=cmd(\"a,b\")\x1b[2J\x07\u{202e}";
    given(&[("a.folded", &format!("{name};{name} 5"))])?;
    assert_eq!(
        json("report a.folded --by-stack").report()?.rows[0].stack,
        [name, name]
    );
    for words in [
        "--by-stack",
        "--by-function",
        "--callers cmd",
        "--by-stack -f csv",
        "-f folded",
    ] {
        let text = printed(&format!("report a.folded {words}"))?;
        assert!(
            text.contains("cmd(") && !text.contains(['\x1b', '\x07', '\u{202e}']),
            "{text}"
        );
    }
    assert_contains(
        &printed("report a.folded --by-function -f csv")?,
        "\n\"'=cmd(\"\"a,b\"\")",
    );
    Ok(())
}

fn the_table_fits_the_terminal_and_sums_the_rest() -> Result<()> {
    let callers: String = (0..60)
        .map(|depth| format!("space::Type<Long, Arguments>::call_{depth}(int);"))
        .collect();
    let lines: String = (1..=30)
        .map(|leaf| format!("{callers}leaf_{leaf} {leaf}\n"))
        .collect();
    given(&[("a.folded", &lines)])?;
    for columns in [40, 80, 200] {
        let mut tool = pmutrace("report a.folded --by-stack --top 3");
        let table = tool.env("COLUMNS", columns.to_string()).succeed()?.stdout;
        assert!(
            table.lines().all(|line| line.chars().count() <= columns),
            "{table}"
        );
        assert!(table.lines().count() < 26, "{table}");
        assert_contains(&table, " 30   6.5%  leaf_30\n");
        assert_contains(&table, "378  81.3%  [27 more]\n");
    }
    assert_eq!(
        printed("report a.folded --by-stack --top 1")?
            .matches("::call_")
            .count(),
        60
    );
    Ok(())
}
