//! Lints and type-checks the flame graph's JavaScript.

use anyhow::Result;

use crate::{
    shell::{Shell, command, root},
    tools,
};

pub fn lint() -> Result<()> {
    if !command("npm", "--version").works() {
        tools::debian_packages(&["npm"])?;
    }
    let install =
        "install --prefix tests/page --no-package-lock --ignore-scripts --no-audit --no-fund";
    command("npm", install).check()?;
    let tool = |name| root().join("tests/page/node_modules/.bin").join(name);
    let sources = "pmu-cli/src/output/flamegraph/page tests/page";
    command(
        tool("eslint"),
        &format!("--config tests/page/eslint.config.js {sources}"),
    )
    .check()?;
    command(tool("tsc"), "--project tests/page").check()
}
