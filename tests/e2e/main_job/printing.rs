//! What a run prints, and where.

use std::fs;

use pmutrace_tests::*;

pub fn tests() -> Vec<Test> {
    vec![
        e2e!(one_run_gives_the_same_numbers_in_each_format, Root),
        e2e!(the_commands_output_stays_out_of_pipes, Root),
        e2e!(
            a_terminal_gets_a_status_line_and_a_table_that_fits,
            Root,
            Program("script")
        ),
    ]
}

fn one_run_gives_the_same_numbers_in_each_format() -> Result<()> {
    let folder = tempdir()?;
    let flags = "-e page-faults --period 1 --by-stack -o out.json -o out.folded -o out.txt";
    pmutrace(flags)
        .around(&workload("split faults 10000 --rounds 1"))
        .current_dir(&folder)
        .succeed()?;
    let read = |name| fs::read_to_string(folder.path().join(name));
    let report = Report::parse(&read("out.json")?)?;
    assert_eq!(report.version, 1);
    assert_within("seventy", report.under("seventy", "page-faults"), 7000, 0.1);

    let line = |row: &Row| format!("{} {}", row.stack.join(";"), row.value("page-faults"));
    let mut expected: Vec<_> = report.rows.iter().map(line).collect();
    let mut folded: Vec<_> = read("out.folded")?.lines().map(String::from).collect();
    expected.sort();
    folded.sort();
    assert_eq!(folded, expected);

    let table = read("out.txt")?;
    let total = report.total("page-faults").to_string();
    assert_contains(&table.replace(',', ""), &total);
    for part in ["page-faults", "%", "seventy", "twenty"] {
        assert_contains(&table, part);
    }
    Ok(())
}

fn the_commands_output_stays_out_of_pipes() -> Result<()> {
    let output = json("-e cpu-clock")
        .around(&command("echo", "hello"))
        .run()?;
    output.report()?;
    assert_contains(&output.stderr, "hello");
    let output = pmutrace("-e cpu-clock -- echo hello").succeed()?;
    assert_contains(&output.stdout, "hello");
    assert!(!(output.stdout + &output.stderr).contains(['\x1b', '\r']));
    Ok(())
}

fn a_terminal_gets_a_status_line_and_a_table_that_fits() -> Result<()> {
    const COLUMNS: usize = 72;
    let work = workload("spin").start()?;
    let (program, pid) = (pmutrace_path(), work.pid());
    let line = format!(
        "stty cols {COLUMNS} rows 40; {program:?} -e cpu-clock --by-stack -p {pid} -d 1500ms"
    );
    let screen = command("script", "-qe /dev/null -c")
        .arg(line)
        .env("NO_COLOR", "1")
        .succeed()?
        .stdout;
    let screen = screen.replace("\r\n", "\n");
    let (status, table) = screen.rsplit_once('\r').context("no line was redrawn")?;
    assert_contains(status, "samples");
    assert_contains(table, "spinner");
    for line in table.replace("\x1b[K", "").replace("\x1b[2K", "").lines() {
        assert!(line.chars().count() <= COLUMNS, "{table}");
    }
    Ok(())
}
