//! Recordings and what is made of them: outputs, `report`, `diff` and the flame graph.

mod diff;
mod flamegraph;
mod outputs;
mod recordings;

use std::{env, fs};

use pmutrace_tests::*;

pub fn tests() -> Vec<Test> {
    let topics = [
        diff::tests(),
        flamegraph::tests(),
        outputs::tests(),
        recordings::tests(),
    ];
    topics.into_iter().flatten().collect()
}

/// Makes the test's own temporary folder the current one, so that commands can name files in it.
fn in_scratch() -> Result<()> {
    Ok(env::set_current_dir(env::temp_dir())?)
}

fn given(files: &[(&str, &str)]) -> Result<()> {
    in_scratch()?;
    Ok(files
        .iter()
        .try_for_each(|(name, text)| fs::write(name, text))?)
}

/// Copies the recording of format version 1 to `v1.pb.gz`. It has three intervals of one second.
fn given_version_1() -> Result<()> {
    in_scratch()?;
    fs::write(
        "v1.pb.gz",
        include_bytes!("../../fixtures/recording-v1.pb.gz"),
    )?;
    Ok(())
}

/// Runs pmutrace, which must exit with `status` and say `cause`.
fn assert_refused(words: &str, status: i32, cause: &str) -> Result<()> {
    let output = pmutrace(words).run()?;
    assert_contains(&output.expect_status(status)?.stderr, cause);
    Ok(())
}

fn printed(words: &str) -> Result<String> {
    Ok(pmutrace(words).succeed()?.stdout)
}

fn document(words: &str) -> Result<serde_json::Value> {
    Ok(serde_json::from_str(&json(words).succeed()?.stdout)?)
}
