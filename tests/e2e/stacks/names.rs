//! Every source of names for native code.

use std::fs;

use pmutrace_tests::*;

use super::support::*;

pub fn tests() -> Vec<Test> {
    vec![
        e2e!(dwarf_gives_inlined_frames, Root, GCC),
        e2e!(rows_by_line_and_by_module, Root, GCC),
        e2e!(cpp_is_demangled, Root, Program("g++")),
        e2e!(
            a_stripped_function_is_one_row_and_not_its_neighbour,
            Root,
            GCC
        ),
        e2e!(debug_files_are_found_by_link_and_build_id, Root, GCC),
        e2e!(another_builds_debug_file_is_refused, Root, GCC),
        e2e!(names_that_dwz_moved_are_found, Root, GCC, Program("dwz")),
        e2e!(mini_debug_info_gives_names, Root, GCC, Program("xz")),
        e2e!(a_recording_is_named_later, Root, GCC),
        e2e!(a_plt_stub_has_its_targets_name, Root, GCC),
        e2e!(user_frames_are_named_under_kptr_restrict, Guest),
    ]
}

pub const INLINED: &[&str] = &["main", "hot", "outer_inlined", "inner_inlined"];
pub const RUN: &str = "./shop plain 100";

fn dwarf_gives_inlined_frames() -> Result<()> {
    let zstd = "-g -Wl,--compress-debug-sections=zstd";
    for flags in ["-g", "-gdwarf-4 -gz -no-pie", "-g -flto", zstd] {
        assert_spent(&Folder::with_shop(flags)?.stacks("", RUN)?, INLINED, 50);
    }
    // As Clang leaves it.
    let folder = Folder::with_shop("-g")?;
    folder.shell("objcopy --remove-section .debug_aranges shop")?;
    assert_spent(&folder.stacks("", RUN)?, INLINED, 50);
    Ok(())
}

fn rows_by_line_and_by_module() -> Result<()> {
    let folder = Folder::with_shop("-g")?;
    let text = fs::read_to_string(source("shop.c"))?;
    let number = text.lines().position(|line| line.ends_with("the hot line"));
    let line = format!("shop.c:{}", number.context("no line is marked")? + 1);
    let shop = command(folder.path("shop"), "plain 200");
    let report = json("-e cpu-clock --by-line --by-module")
        .around(&shop)
        .report()?;
    let ends = |key: &Option<String>, end: &str| key.as_ref().is_some_and(|key| key.ends_with(end));
    let spent = report.sum(CLOCK, |row| {
        ends(&row.line, &line) && ends(&row.module, "shop")
    });
    assert_share(&line, spent, report.total(CLOCK), 100.0, 25.0);
    Ok(())
}

fn cpp_is_demangled() -> Result<()> {
    let folder = Folder::new()?;
    let source = source("cart.cpp");
    folder.shell(&format!(
        "g++ -O2 -g -Wall -Wextra -Werror -o cart '{}'",
        source.display()
    ))?;
    let frames = ["main", "shop::Cart<long>::fill", "shop::Cart<long>::add"];
    assert_spent(&folder.stacks("", "./cart")?, &frames, 20);
    Ok(())
}

fn a_stripped_function_is_one_row_and_not_its_neighbour() -> Result<()> {
    let folder = Folder::with_shop("-rdynamic -pie -fPIE")?;
    let symbols = folder
        .shell("nm -n shop | grep -A1 exported_neighbour; strip shop")?
        .stdout;
    let next = symbols
        .lines()
        .nth(1)
        .and_then(|line| line.strip_suffix(" t hot"));
    let offset = u64::from_str_radix(next.context("hot must follow its neighbour")?, 16)?;
    let report = folder.stacks("", RUN)?;
    assert_spent(&report, &["main", &format!("shop+{offset:#x}")], 70);
    assert_never(&report, &["exported_neighbour"]);
    Ok(())
}

fn debug_files_are_found_by_link_and_build_id() -> Result<()> {
    let folder = Folder::with_shop("-g")?;
    folder.split_debug_file()?;
    let id = folder.build_id()?;
    let (first, rest) = id.split_at(2);
    folder.shell(&format!(
        "mkdir -p tree/.build-id/{first} heap/of
         cp shop.debug tree/.build-id/{first}/{rest}.debug
         cp shop heap; cp shop.debug heap/of/anything"
    ))?;
    assert_never(&folder.stacks("", RUN)?, &["hot"]);
    assert_spent(&folder.stacks("--debug-dir tree", RUN)?, INLINED, 50);
    assert_spent(&folder.stacks("--debug-dir heap", RUN)?, INLINED, 50);

    // Without a build id, the link's checksum tells that it is the right file.
    folder.build("shop", "-g -Wl,--build-id=none")?;
    folder.split_debug_file()?;
    folder
        .shell("objcopy --add-gnu-debuglink shop.debug shop; mkdir .debug; mv shop.debug .debug")?;
    assert_spent(&folder.stacks("", RUN)?, INLINED, 50);
    Ok(())
}

fn another_builds_debug_file_is_refused() -> Result<()> {
    for flags in ["-g", "-g -Wl,--build-id=none"] {
        let folder = Folder::with_shop(flags)?;
        folder.split_debug_file()?;
        folder.shell("objcopy --add-gnu-debuglink shop.debug shop")?;
        folder.build("shop.debug", &format!("{flags} -DHOT=other"))?;
        let report = folder.stacks("--debug-dir .", RUN)?;
        assert_spent(&report, &["shop+0x*"], 50);
        assert_never(&report, &["other"]);
    }
    Ok(())
}

fn names_that_dwz_moved_are_found() -> Result<()> {
    let folder = Folder::with_shop("-g")?;
    folder.build("twin", "-g -DHOT=other")?;
    folder
        .shell("mkdir debug; dwz -m debug/shared shop twin; grep -q inner_inlined debug/shared")?;
    assert_spent(&folder.stacks("--debug-dir debug", RUN)?, INLINED, 50);
    Ok(())
}

fn mini_debug_info_gives_names() -> Result<()> {
    let folder = Folder::with_shop("")?;
    folder.split_debug_file()?;
    folder.shell("xz shop.debug; objcopy --add-section .gnu_debugdata=shop.debug.xz shop")?;
    assert_spent(&folder.stacks("", RUN)?, &["main", "hot"], 50);
    Ok(())
}

fn a_recording_is_named_later() -> Result<()> {
    let folder = Folder::with_shop("-g -no-pie")?;
    folder.split_debug_file()?;
    let mut record = pmutrace("-e cpu-clock -o run.pb.gz -- ./shop plain 100");
    record.current_dir(folder.path("")).succeed()?;
    fs::remove_file(folder.path("shop"))?;
    let view = |flags| {
        json(&format!("report run.pb.gz --by-stack {flags}"))
            .current_dir(folder.path(""))
            .report()
    };
    assert_never(&view("")?, &["hot"]);
    assert_spent(&view("--debug-dir .")?, &["main", "hot"], 50);
    Ok(())
}

/// A breakpoint stops in the stub for certain, where a timer only might.
fn a_plt_stub_has_its_targets_name() -> Result<()> {
    let folder = Folder::with_shop("-no-pie")?;
    let found =
        folder.shell("objdump -d shop | sed -n 's/ <getchar@plt>:$//p;s/ <getc@plt>:$//p'")?;
    let event = format!("mem:0x{}:x", found.stdout.trim());
    let shop = command(folder.path("shop"), "gated 0");
    let report = json(&format!("-e {event} --period 1 --by-stack"))
        .around(&shop)
        .report()?;
    let in_stub = |row: &Row| {
        passes(row, &["_start", "main"])
            && row
                .stack
                .iter()
                .any(|frame| frame.starts_with("getc") && frame.ends_with("@plt"))
    };
    assert_eq!(report.sum(&event, in_stub), 1, "{:?}", report.rows);
    Ok(())
}

fn user_frames_are_named_under_kptr_restrict() -> Result<()> {
    const SETTING: &str = "/proc/sys/kernel/kptr_restrict";
    let before = fs::read(SETTING)?;
    fs::write(SETTING, "2")?;
    let output = json("-e page-faults --by-stack")
        .around(&workload("faults 2000"))
        .run();
    fs::write(SETTING, before)?;
    let output = output?;
    let report = output.report()?;
    assert_share(
        "named",
        report.under("main", "page-faults"),
        report.total("page-faults"),
        100.0,
        20.0,
    );
    assert!(output.stderr.matches("kptr_restrict").count() <= 1);
    Ok(())
}
