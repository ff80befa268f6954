//! Containers, namespaces, and hosts that are set up in other ways.

use std::{fs, process::Command};

use pmutrace_tests::*;

use super::{assert_faults, named, own};

pub fn tests() -> Vec<Test> {
    vec![
        e2e!(
            a_podman_container_has_its_name,
            Root,
            Program("podman"),
            Program("busybox")
        ),
        e2e!(pids_are_those_of_our_namespace, Root, Program("unshare")).on_every_kernel(),
        e2e!(paths_are_those_of_our_namespace, Root, Program("unshare")),
        e2e!(
            without_cgroup_v2_other_groupings_work,
            Root,
            Program("unshare")
        ),
        e2e!(many_threads_under_low_limits, Root),
    ]
}

/// Runs `script` in new namespaces, with pmutrace as `$1`, the workload as `$2` and the cgroup mount as `$3`.
fn unshared(flags: &str, script: &str) -> Command {
    let mut unshare = command("unshare", &format!("-m {flags} sh -ec"));
    unshare
        .args([script, "sh"])
        .args([&pmutrace_path(), &workload_path(), Cgroup::mount()]);
    unshare
}

fn a_podman_container_has_its_name() -> Result<()> {
    let (parent, root) = (Cgroup::new("podman")?, tempdir()?);
    fs::copy(
        on_path("busybox").context("no busybox")?,
        root.path().join("busybox"),
    )?;
    // Podman's files go in the usual places, on file systems that vanish with the test.
    let script = format!(
        r#"for state in /var/lib /run /dev/shm; do mount -t tmpfs none $state; done
        "$1" -e page-faults --by-cgroup -f json --cgroup {0} -- \
            podman --storage-driver vfs --cgroup-manager cgroupfs --events-backend none --runtime runc \
            run --name cart --network none --cgroups no-conmon --cgroup-parent {0} \
            --ulimit nofile=1024:1024 --ulimit nproc=1024:1024 --rootfs {1:?} /busybox true"#,
        parent.path,
        root.path()
    );
    let report = unshared("-p -f --mount-proc", &script).report();
    // On a hybrid host the runtime made the parent in each v1 hierarchy too.
    for hierarchy in fs::read_dir("/sys/fs/cgroup")?.flatten() {
        let _ = fs::remove_dir(hierarchy.path().join(&parent.path[1..]));
    }
    let report = report?;
    let row = report.row(|row| {
        row.cgroup
            .as_ref()
            .is_some_and(|path| path.contains("/libpod-"))
    });
    assert_eq!(row.other["container"], "cart");
    assert!(row.value("page-faults") > 0);
    Ok(())
}

fn pids_are_those_of_our_namespace() -> Result<()> {
    let script = r#"mount -t proc proc /proc
        "$1" -e page-faults --by-task --by-stack -f json -- sh -c 'echo fact pid $$ >&2; exec "$0" faults 3000 --threads 2' "$2""#;
    let output = unshared("-p -f", script).run()?;
    let (report, pid) = (output.report()?, output.fact("pid")? as u32);
    for row in &report.rows {
        assert!(
            row.pid == Some(pid) && row.tid.is_some_and(|tid| (pid..pid + 20).contains(&tid)),
            "{row:?}"
        );
    }
    assert_faults(
        "the second thread",
        named(&report, "toucher-1", "page-faults"),
        3000,
    );
    assert!(report.under("toucher", "page-faults") > 4000);
    Ok(())
}

fn paths_are_those_of_our_namespace() -> Result<()> {
    let container = Cgroup::new("container")?;
    let _app = container.child("app")?;
    let script = r#"mount -t proc proc /proc; umount "$3"; mount -t cgroup2 none "$3"
        "$1" -e page-faults --by-cgroup --by-process --cgroup / -f json -- "$2" --cgroup "$3/app" faults 3000"#;
    let mut enter = command("sh", "-c");
    enter
        .arg(r#"echo 0 > "$0/cgroup.procs"; shift; exec "$@""#)
        .arg(&container.dir);
    let report = enter.around(&unshared("-C -p -f", script)).report()?;
    assert_faults("/app", own(&report, "/app", "page-faults"), 3000);
    for row in &report.rows {
        assert!(
            matches!(row.cgroup.as_deref(), Some("/" | "/app")) && row.pid < Some(50),
            "{row:?}"
        );
    }
    Ok(())
}

/// Such a host has no v2 mount, and no line for one in `/proc/PID/cgroup`.
fn without_cgroup_v2_other_groupings_work() -> Result<()> {
    let run = |flag| {
        let script = format!(
            r#"umount "$3"; echo 1:cpu:/ > "$TMPDIR/v1"; mount --bind "$TMPDIR/v1" /proc/$$/cgroup
            exec "$1" -e page-faults {flag} -f json -- "$2" faults 3000"#
        );
        unshared("", &script).run()
    };
    assert_contains(&run("--by-cgroup")?.expect_status(1)?.stderr, "cgroup v2");
    assert_faults(
        "by process",
        named(&run("--by-process")?.report()?, "workload", "page-faults"),
        3000,
    );
    Ok(())
}

fn many_threads_under_low_limits() -> Result<()> {
    let mut limited = command("sh", "-c");
    limited.arg(r#"ulimit -l 64; ulimit -n 128; exec "$@""#);
    let mut measure = json("-e page-faults --by-task --by-stack");
    let report = limited
        .around(measure.around(&workload("faults 500 --threads 200")))
        .report()?;
    for number in 1..200 {
        assert_faults(
            "a thread",
            named(&report, &format!("toucher-{number}"), "page-faults"),
            500,
        );
    }
    Ok(())
}
