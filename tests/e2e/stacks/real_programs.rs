//! Debian's programs, stripped and without frame pointers: 99% of the weight is in whole stacks.

use std::{fs, os::unix::fs::PermissionsExt, path::PathBuf};

use pmutrace_tests::*;

use super::support::*;

pub fn tests() -> Vec<Test> {
    vec![
        e2e!(redis_is_whole, Root, Program("redis-server")),
        e2e!(python_is_whole, Root, Program("/usr/bin/python3")),
        e2e!(postgresql_is_whole, Root, Program("pg_lsclusters")),
        e2e!(make_is_whole, Root, Program("make"), GCC),
    ]
}

fn redis_is_whole() -> Result<()> {
    let folder = Folder::new()?;
    let mut redis = command("redis-server", "--port 0 --unixsocket socket");
    let redis = redis.current_dir(folder.path("")).start()?;
    wait_until("redis", || Ok(folder.path("socket").exists()))?;
    let load = "redis-benchmark -s socket -q -n 100000 -P 16 -t set,get,lpush,zadd";
    let report = folder.stacks(&format!("-F 1999 --pid {}", redis.pid()), load)?;
    assert_whole(&report, 99.0);
    let in_loop = report.sum(CLOCK, |row| passes(row, &["main", "aeMain"]));
    assert_share("main", in_loop, report.total(CLOCK), 100.0, 20.0);
    Ok(())
}

fn python_is_whole() -> Result<()> {
    let script = "/usr/bin/python3 -c 'import json, re, decimal
for i in range(20000): re.findall(\"[a-z]+\", json.dumps({\"key\": [i, str(decimal.Decimal(i) / 7)]}))'";
    let report = Folder::new()?.stacks("-F 1999", script)?;
    assert_whole(&report, 99.0);
    assert_spent(
        &report,
        &["_start", "Py_BytesMain", "_PyEval_EvalFrameDefault"],
        20,
    );
    Ok(())
}

fn postgresql_is_whole() -> Result<()> {
    let versions = fs::read_dir("/usr/lib/postgresql")?
        .flatten()
        .map(|version| version.path());
    let newest = versions
        .filter(|version| version.join("bin/postgres").exists())
        .max();
    let programs: PathBuf = newest.context("PostgreSQL is not installed")?.join("bin");
    let folder = Folder::new()?;
    fs::set_permissions(folder.path(""), fs::Permissions::from_mode(0o777))?;
    let run = |script| {
        let user = "setpriv --reuid postgres --regid postgres --clear-groups";
        format!(
            "PATH={}:$PATH; {user} sh -ec '{script}'",
            programs.display()
        )
    };
    folder.shell(&run("initdb --no-sync data"))?;
    let session = run("pg_ctl -D data -l log -o \"-k $PWD -h \\\"\\\" -F\" start
         trap \"pg_ctl -D data -m immediate stop\" EXIT
         pgbench -h $PWD -i -q postgres; pgbench -h $PWD -c 2 -t 300 postgres");
    let report = folder.stacks("-F 1999", &session)?;
    assert_whole(&report, 99.0);
    assert_spent(&report, &["_start", "PostmasterMain", "PostgresMain"], 50);
    Ok(())
}

fn make_is_whole() -> Result<()> {
    let folder = Folder::new()?;
    fs::copy(source("shop.c"), folder.path("shop.c"))?;
    fs::write(
        folder.path("Makefile"),
        "all: 1 2 3 4 5 6\n1 2 3 4 5 6:\n\tgcc -O2 -g -o $@ shop.c\n",
    )?;
    let report = folder.stacks("-F 1999", "make -s -j2")?;
    assert_whole(&report, 99.0);
    assert_spent(&report, &["_start", "main", "toplev::main"], 100);
    Ok(())
}
