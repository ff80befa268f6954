//! `pmutrace diff`.

use pmutrace_tests::*;
use serde_json::json;

use super::*;

pub fn tests() -> Vec<Test> {
    vec![
        e2e!(values_are_absolute_and_noise_is_marked),
        e2e!(a_total_that_grew_fails_the_gate),
        e2e!(normalizing_takes_out_a_longer_run),
        e2e!(a_planted_regression_is_the_first_row, Root),
    ]
}

fn given_two_runs() -> Result<()> {
    given(&[
        (
            "before",
            "main;slow 5000\nmain;same 4000\nmain;noisy 100\nmain;gone 900\n",
        ),
        (
            "after",
            "main;new 800\nmain;same 4000\nmain;noisy 120\nmain;slow 6000\n",
        ),
    ])
}

fn values_are_absolute_and_noise_is_marked() -> Result<()> {
    given_two_runs()?;
    let diff = document("diff before after --by-function")?;
    let row = |row: &serde_json::Value| {
        let [before, after, values, significant] =
            ["before", "after", "values", "significant"].map(|it| &row[it]["samples"]);
        json!([row["function"], before, after, values, significant])
    };
    let rows: Vec<_> = diff["rows"]
        .as_array()
        .context("no rows")?
        .iter()
        .map(row)
        .collect();
    let expected = [
        json!(["slow", 5000, 6000, 1000, true]),
        json!(["gone", 900, 0, -900, true]),
        json!(["new", 0, 800, 800, true]),
        json!(["noisy", 100, 120, 20, false]),
    ];
    assert_eq!(rows[..4], expected);
    assert!(rows.contains(&json!(["same", 4000, 4000, 0, false])));
    assert_eq!(diff["events"][0]["total"], 920);
    assert_contains(
        &printed("diff before after --by-function")?,
        "~ +20.0%  noisy",
    );
    assert_contains(
        &printed("diff before after --by-function -f csv")?,
        "\ngone,900,0,-900,true\n",
    );
    assert!(printed("diff before after -f folded")?.starts_with("main;slow 5000 6000\n"));
    Ok(())
}

fn a_total_that_grew_fails_the_gate() -> Result<()> {
    given_two_runs()?;
    assert_refused(
        "diff before after --fail-above 9%",
        3,
        "samples grew by 9.2%",
    )?;
    assert_refused("diff before after --focus slow --fail-above 19", 3, "20.0%")?;
    printed("diff before after --fail-above 9.2")?;
    printed("diff after before --fail-above 0")?;
    given_version_1()?;
    assert_refused(
        "diff before v1.pb.gz --fail-above 5",
        2,
        "no event in common",
    )?;
    assert_refused(
        "diff v1.pb.gz v1.pb.gz --fail-above 5",
        2,
        "off-cpu, which was not counted",
    )
}

fn normalizing_takes_out_a_longer_run() -> Result<()> {
    given_version_1()?;
    printed("report v1.pb.gz -e cycles,instructions --until 1s -o one.pb.gz")?;
    assert_refused("diff one.pb.gz v1.pb.gz --fail-above 1", 3, "200.0%")?;
    for basis in ["duration", "instructions"] {
        let diff = document(&format!(
            "diff one.pb.gz v1.pb.gz --by-stack --fail-above 1 --normalize {basis}"
        ))?;
        assert_eq!(
            diff["events"][0]["after"].as_f64().map(f64::round),
            Some(9101.0)
        );
        assert_eq!(diff["rows"][0]["significant"]["cycles"], false);
    }
    Ok(())
}

fn a_planted_regression_is_the_first_row() -> Result<()> {
    in_scratch()?;
    for (file, faults) in [("a", 20_000), ("b", 20_000), ("slow", 24_000)] {
        let mut tool = pmutrace(&format!(
            "-e page-faults --period 1 --by-process -o {file}.pb.gz"
        ));
        tool.around(&workload(&format!("faults {faults}")))
            .succeed()?;
    }
    let significant = |after: &str| -> Result<Vec<i64>> {
        let diff = document(&format!(
            "diff a.pb.gz {after}.pb.gz --by-process --by-function"
        ))?;
        let rows = diff["rows"].as_array().context("no rows")?.iter();
        let rows = rows.take_while(|row| row["significant"]["page-faults"] == true);
        Ok(rows
            .filter_map(|row| row["values"]["page-faults"].as_i64())
            .collect())
    };
    assert!(significant("b")?.len() <= 1);
    assert_within(
        "the first row's change",
        significant("slow")?[0].unsigned_abs(),
        4000,
        5.0,
    );
    Ok(())
}
