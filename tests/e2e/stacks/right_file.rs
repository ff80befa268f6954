//! Names come from the file that ran, whatever became of it or of its process.

use std::{ffi::OsStr, fs, os::unix::ffi::OsStrExt};

use pmutrace_tests::*;

use super::support::*;

pub fn tests() -> Vec<Test> {
    vec![
        e2e!(processes_that_live_a_moment_have_names, Root, GCC),
        e2e!(a_binary_that_was_replaced_before_the_run, Root, GCC),
        e2e!(binaries_that_are_replaced_during_the_run, Root, GCC),
        e2e!(a_binary_in_another_mount_namespace, Root, GCC),
        e2e!(a_binary_and_its_debug_file_in_an_overlay, Root, GCC),
        e2e!(two_libraries_at_one_address, Root, GCC),
        e2e!(a_fork_that_execs_has_both_programs_names, Root, GCC),
        e2e!(a_path_that_is_not_utf8, Root, GCC),
        e2e!(more_binaries_than_descriptors, Root, GCC),
    ]
}

/// With `shop`, whose work is in `first`, and `other`, whose work is in `second`.
fn two_programs(flags: &str) -> Result<Folder> {
    let folder = Folder::with_shop(&format!("{flags} -DHOT=first"))?;
    folder.build("other", &format!("{flags} -DHOT=second"))?;
    Ok(folder)
}

fn processes_that_live_a_moment_have_names() -> Result<()> {
    let report =
        Folder::with_shop("")?.stacks("", "for i in $(seq 100); do ./shop plain 2; done")?;
    assert_spent(&report, &["_start", "main", "hot"], 100);
    assert_never(&report, &["shop+0x*", "shop+0x*"]);
    Ok(())
}

fn a_binary_that_was_replaced_before_the_run() -> Result<()> {
    let folder = two_programs("")?;
    let shop = command(folder.path("shop"), "gated 300").gated()?;
    fs::rename(folder.path("other"), folder.path("shop"))?;
    let pmutrace = folder
        .pmutrace(&format!("--pid {}", shop.pid()))
        .measuring()?;
    shop.finish()?;
    let report = pmutrace.finish()?.report()?;
    assert_spent(&report, &["main", "first"], 150);
    assert_never(&report, &["second"]);
    Ok(())
}

fn binaries_that_are_replaced_during_the_run() -> Result<()> {
    // `cp` writes into the same inode, and a new file often gets the number of a deleted one.
    for replace in ["cp other shop", "rm shop; cp other shop"] {
        let script = format!("./shop plain 400; {replace}; ./shop plain 400; rm shop");
        let report = two_programs("")?.stacks("", &script)?;
        assert_spent(&report, &["main", "first"], 300);
        assert_spent(&report, &["main", "second"], 300);
    }
    Ok(())
}

fn a_binary_in_another_mount_namespace() -> Result<()> {
    let script = "unshare -m sh -ec 'mount --bind other shop; ./shop plain 400'";
    let report = two_programs("")?.stacks("", script)?;
    assert_spent(&report, &["main", "second"], 200);
    assert_never(&report, &["first"]);
    Ok(())
}

fn a_binary_and_its_debug_file_in_an_overlay() -> Result<()> {
    if !fs::read_to_string("/proc/filesystems")?.contains("overlay") {
        skip("this kernel has no overlayfs loaded");
    }
    let folder = Folder::with_shop("-g -static")?;
    folder.split_debug_file()?;
    let id = folder.build_id()?;
    let debug = format!("image/usr/lib/debug/.build-id/{}", &id[..2]);
    folder.shell(&format!(
        "mkdir -p {debug} rw root; mv shop image; mv shop.debug {debug}/{}.debug",
        &id[2..]
    ))?;
    let script = "unshare -m sh -ec '
        mount -t tmpfs none rw; mkdir rw/upper rw/work
        mount -t overlay -o lowerdir=image,upperdir=rw/upper,workdir=rw/work none root
        chroot root /shop plain 400'";
    assert_spent(&folder.stacks("", script)?, super::names::INLINED, 200);
    Ok(())
}

fn two_libraries_at_one_address() -> Result<()> {
    let folder = two_programs("-shared -fPIC")?;
    folder.build("host", "")?;
    let script = "./host dlopen 150 ./shop ./other ./other > addresses";
    let report = folder.stacks("", script)?;
    assert_eq!(
        folder.shell("sort -u addresses | wc -l")?.stdout.trim(),
        "1"
    );
    assert_spent(&report, &["main", "by_dlopen", "plugin", "first"], 100);
    assert_spent(&report, &["main", "by_dlopen", "plugin", "second"], 230);
    Ok(())
}

fn a_fork_that_execs_has_both_programs_names() -> Result<()> {
    let script = "(i=0; while [ $i -lt 50000 ]; do i=$((i+1)); done; exec ./shop plain 100); true";
    let report = Folder::with_shop("-no-pie")?.stacks("", script)?;
    assert_spent(&report, &["main", "hot"], 50);
    assert_never(&report, &["[unknown]"]);
    assert_whole(&report, 95.0);
    Ok(())
}

fn a_path_that_is_not_utf8() -> Result<()> {
    let folder = Folder::with_shop("")?;
    let path = folder.path(OsStr::from_bytes(b"a b\xff\n (deleted)"));
    fs::rename(folder.path("shop"), &path)?;
    let report = folder
        .pmutrace("")
        .around(&command(path, "plain 300"))
        .report()?;
    assert_spent(&report, &["main", "hot"], 150);
    Ok(())
}

fn more_binaries_than_descriptors() -> Result<()> {
    let folder = Folder::with_shop("")?;
    folder.shell("for i in $(seq 300); do cp shop shop$i; done")?;
    let pmutrace = pmutrace_path();
    let limit = 128 + 8 * std::thread::available_parallelism()?.get();
    let report = folder.shell(&format!(
        "ulimit -n {limit}; '{}' -e cpu-clock --by-stack -f json -- \
         sh -c 'for i in $(seq 300); do ./shop$i plain 2; done'",
        pmutrace.display()
    ))?;
    assert_spent(&report.report()?, &["main", "hot"], 450);
    Ok(())
}
