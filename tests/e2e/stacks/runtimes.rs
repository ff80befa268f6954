//! Go, Node, Java and Python.

use pmutrace_tests::*;

use super::support::*;

pub fn tests() -> Vec<Test> {
    vec![
        e2e!(stripped_go_is_whole_and_named, Root, Program("go")).timeout(180),
        e2e!(
            so_it_is_after_a_c_linker,
            Root,
            Program("go"),
            Program("ld.lld")
        )
        .timeout(180),
        e2e!(
            node_in_a_container_is_named_by_its_perf_map,
            Root,
            Program("node")
        ),
        e2e!(node_is_named_by_its_jitdump, Root, Program("node")),
        e2e!(node_without_a_map_is_told_the_flag, Root, Program("node")),
        e2e!(
            java_is_named_by_the_map_that_it_leaves,
            Root,
            Program("javac")
        ),
        e2e!(java_without_its_flags_is_told_them, Root, Program("javac")),
        e2e!(a_stub_like_pythons_is_followed, Root, GCC, X86_64),
    ]
}

fn stripped_go_is_whole_and_named() -> Result<()> {
    assert_go("test -z \"$(gofmt -l shop.go)\"; go vet shop.go; go build -ldflags '-s -w' shop.go")
}

/// That merges Go's table into another section. lld also leaves its pointers blank.
fn so_it_is_after_a_c_linker() -> Result<()> {
    ["bfd", "lld"].into_iter().try_for_each(|linker| {
        let flags = format!("-s -w -linkmode external -extldflags -fuse-ld={linker}");
        assert_go(&format!(
            "go build -buildmode pie -ldflags '{flags}' shop.go"
        ))
    })
}

fn assert_go(build: &str) -> Result<()> {
    let folder = Folder::new()?;
    std::fs::copy(source("shop.go"), folder.path("shop.go"))?;
    folder.shell(build)?;
    let report = folder.stacks("", "./shop")?;
    let mut frames = vec!["runtime.goexit", "runtime.main", "main.main"];
    frames.extend(["main.descend"; 100]);
    frames.extend(["main.caller", "main.inlined", "main.leaf"]);
    assert_spent(&report, &frames, 150);
    Ok(())
}

const SCRIPT: &str = "-e 'function addUp() { let sum = 0; for (let i = 0; i < 1e5; i++) sum = (sum + i) % 7; return sum }
    function checkOut() { const start = process.cpuUsage(); while (process.cpuUsage(start).user < 5e5) addUp() }
    checkOut()'";
const NO_INLINING: &str = "--no-turbo-inlining --interpreted-frames-native-stack";
const JAVASCRIPT: &[&str] = &["node::Start", "JS:checkOut *", "JS:addUp *"];

fn node(flags: &str) -> Result<Output> {
    let node = contained(&format!(
        "cd /tmp; exec node {NO_INLINING} {flags} {SCRIPT}"
    ));
    Folder::new()?.pmutrace("").around(&node).run()
}

fn node_in_a_container_is_named_by_its_perf_map() -> Result<()> {
    assert_spent(
        &node("--perf-basic-prof-only-functions")?.report()?,
        JAVASCRIPT,
        250,
    );
    Ok(())
}

fn node_is_named_by_its_jitdump() -> Result<()> {
    assert_spent(&node("--perf-prof")?.report()?, JAVASCRIPT, 250);
    Ok(())
}

fn node_without_a_map_is_told_the_flag() -> Result<()> {
    let output = node("")?;
    assert_spent(&output.report()?, &["node::Start", "[jit]"], 250);
    assert_contains(&said(&output), "--perf-basic-prof");
    Ok(())
}

fn java(flags: &str) -> Result<Output> {
    let folder = Folder::new()?;
    let mut javac = command("javac", "-J-XX:TieredStopAtLevel=1 -Xlint:all -Werror -d");
    javac
        .arg(folder.path(""))
        .arg(source("Shop.java"))
        .succeed()?;
    let java = format!("cp Shop.class /tmp; cd /tmp; exec java -XX:-Inline {flags} Shop");
    folder.pmutrace("").around(&contained(&java)).run()
}

fn java_is_named_by_the_map_that_it_leaves() -> Result<()> {
    let output =
        java("-XX:+PreserveFramePointer -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit")?;
    assert_spent(
        &output.report()?,
        &["Interpreter", "void Shop.addUp()"],
        200,
    );
    Ok(())
}

fn java_without_its_flags_is_told_them() -> Result<()> {
    let output = java("")?;
    assert!(
        output
            .report()?
            .sum(CLOCK, |row| passes(row, &[TRUNCATED, "[jit]"]))
            > 250_000_000
    );
    assert_contains(&said(&output), "-XX:+PreserveFramePointer");
    assert_contains(&said(&output), "Compiler.perfmap");
    Ok(())
}

/// Debian's Python is too old for `-X perf`.
fn a_stub_like_pythons_is_followed() -> Result<()> {
    let folder = Folder::new()?;
    folder.build("python3", "")?;
    let report = folder.stacks("", "./python3 stub 100")?;
    assert_spent(&report, &["main", "by_stub", "[jit]", "hot"], 50);
    Ok(())
}
