//! A measured process's files cost at most their own names.

use std::fs;

use pmutrace_tests::*;

use super::support::*;

pub fn tests() -> Vec<Test> {
    vec![
        e2e!(a_debug_link_to_a_fifo_or_symlink_is_not_opened, Root, GCC),
        e2e!(a_huge_or_damaged_binary_still_has_stacks, Root, GCC),
        e2e!(a_library_cut_short_under_its_mapping, Root, GCC),
        e2e!(
            a_probe_follows_a_symlink_inside_its_container,
            Root,
            GCC,
            Program("unshare")
        ),
        e2e!(
            a_mount_that_hangs_costs_only_its_names,
            Root,
            GCC,
            Program("bindfs")
        ),
        e2e!(
            only_a_plain_and_current_perf_map_is_read,
            Root,
            Program("unshare")
        ),
    ]
}

fn a_debug_link_to_a_fifo_or_symlink_is_not_opened() -> Result<()> {
    let folder = Folder::with_shop("-g")?;
    folder.split_debug_file()?;
    folder.shell("objcopy --add-gnu-debuglink shop.debug shop; mv shop.debug elsewhere")?;
    for trap in ["mkfifo", "ln -s elsewhere", "truncate -s 1T"] {
        folder.shell(&format!("rm -f shop.debug; {trap} shop.debug"))?;
        let report = folder.stacks("", "./shop plain 100")?;
        assert_spent(&report, &["shop+0x*"], 50);
        assert_never(&report, &["hot"]);
    }
    Ok(())
}

fn a_huge_or_damaged_binary_still_has_stacks() -> Result<()> {
    const SECTION_TABLE: usize = 0x28;
    const SECTION_SIZE: usize = 0x20;
    let folder = Folder::with_shop("-g")?;
    folder.build("sound", "-DHOT=sound")?;
    let mut bytes = fs::read(folder.path("shop"))?;
    let table = u64::from_le_bytes(bytes[SECTION_TABLE..][..8].try_into()?) as usize;
    for header in bytes[table..].chunks_exact_mut(64) {
        header[SECTION_SIZE..][..8].copy_from_slice(&(1_u64 << 39).to_le_bytes());
    }
    fs::write(folder.path("shop"), bytes)?;
    let report = folder.stacks(
        "",
        "truncate -s 1T shop; ./shop plain 100; ./sound plain 100",
    )?;
    assert_spent(&report, &["shop+0x*", "shop+0x*"], 50);
    assert_spent(&report, &["main", "sound"], 50);
    Ok(())
}

fn a_library_cut_short_under_its_mapping() -> Result<()> {
    let folder = Folder::with_shop("")?;
    folder.build("library", "-g -shared -fPIC -DHOT=cut")?;
    let script =
        "touch -t 200001010000 library; ./shop dlopen 300 ./library; : > library; ./shop plain 100";
    let output = folder.pmutrace("").around(&shell(script)).run()?;
    let report = output.report()?;
    assert!(report.sum(CLOCK, |row| passes(row, &["library+0x*"])) > 150_000_000);
    assert_spent(&report, &["main", "hot"], 50);
    assert_contains(&said(&output), "overwritten");
    Ok(())
}

fn only_a_plain_and_current_perf_map_is_read() -> Result<()> {
    let folder = Folder::new()?;
    fs::copy(workload_path(), folder.path("workload"))?;
    let measure = |prepare: &str| {
        let write = "echo '70000000 100 from the map' >";
        let script =
            format!("map=/tmp/perf-1.map; {write} $map; {prepare}; exec ./workload generated");
        folder.pmutrace("").around(&contained(&script)).report()
    };
    assert_spent(&measure("true")?, &["main", "run", "from the map"], 200);
    for trap in [
        "rm $map; mkfifo $map",
        "mv $map /tmp/secret; ln -s secret $map",
        "ln $map /tmp/secret",
        "chown 12345 $map",
        "touch -t 200001010000 $map",
    ] {
        let report = measure(trap)?;
        assert_spent(&report, &["main", "run", "[jit]"], 200);
        assert_never(&report, &["from the map"]);
    }
    Ok(())
}

fn a_probe_follows_a_symlink_inside_its_container() -> Result<()> {
    let folder = Folder::with_shop("")?;
    let script =
        "cp shop /tmp/real; ln -s /tmp/real /tmp/link; echo ready >&2; cat; /tmp/link plain 1";
    let mut container = command("unshare", "--mount");
    container.around(&shell(&format!("mount -t tmpfs none /tmp; {script}")));
    let container = container.current_dir(folder.path("")).gated()?;
    let pid = container.pid();
    let probe = format!("uprobe:/proc/{pid}/root/tmp/link:main");
    let pmutrace = json(&format!("-e {probe} --pid {pid}")).measuring()?;
    container.finish()?.success()?;
    assert_eq!(pmutrace.finish()?.report()?.total(&probe), 1);
    Ok(())
}

fn a_mount_that_hangs_costs_only_its_names() -> Result<()> {
    if fs::File::open("/dev/fuse").is_err() {
        skip("needs /dev/fuse");
    }
    let folder = Folder::with_shop("-g")?;
    folder.build("local", "-DHOT=local")?;
    // The program on the mount runs on in memory while the mount hangs.
    let script = "mkdir files mount; mv shop files; bindfs -f files mount & server=$!
        until [ -e mount/shop ]; do sleep 0.01; done
        mount/shop plain 60000 & echo $server $!; ./local plain 60000 & echo $!
        echo ready >&2; read -r _";
    let mut mounted = command("unshare", "--mount");
    mounted.around(&shell(script)).current_dir(folder.path(""));
    let mounted = mounted.gated()?;
    let pids = mounted.stdout()?;
    let pids = pids
        .split_whitespace()
        .map(str::parse)
        .collect::<Result<Vec<u32>, _>>()?;
    let (servers, programs) = (Cgroup::new("fuse")?, Cgroup::new("on-fuse")?);
    servers.add(pids[0])?;
    pids[1..].iter().try_for_each(|&pid| programs.add(pid))?;
    let measure = || folder.pmutrace(&format!("-F 499 -d 500ms --cgroup {}", programs.path));
    wait_until("both programs' names", || {
        let report = measure().report()?;
        Ok(report.under("hot", CLOCK) > 0 && report.under("local", CLOCK) > 0)
    })?;

    shell(&format!("kill -STOP {}", pids[0])).succeed()?;
    let output = measure().run()?;
    let report = output.report()?;
    assert!(report.under("local", CLOCK) > 0);
    assert!(report.sum(CLOCK, |row| passes(row, &["shop+0x*"])) > 0);
    assert_contains(&said(&output), "mount/shop");
    drop(servers);
    Ok(())
}
