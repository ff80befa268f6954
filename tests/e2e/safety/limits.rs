//! A host that lacks something: disk, a reader, descriptors, memory, or a feature of the kernel.

use std::{fs, process::Command};

use pmutrace_tests::*;

use super::{assert_refused, assert_right};

pub fn tests() -> Vec<Test> {
    vec![
        e2e!(a_full_disk_is_an_error_and_keeps_the_old_file, Root),
        e2e!(a_closed_pipe_ends_the_run_quietly, Root),
        e2e!(few_descriptors_work_or_name_the_limit, Root),
        e2e!(no_locked_memory_works_or_names_the_limit, Root),
        e2e!(a_small_memory_cgroup_is_enough, Guest),
        e2e!(without_btf_the_feature_is_named, Root),
        e2e!(lockdown_works_or_is_named, Guest).last(),
    ]
}

fn main_job() -> Command {
    let mut measure = json("-e page-faults --by-stack");
    measure.around(&workload("faults 5000"));
    measure
}

fn a_full_disk_is_an_error_and_keeps_the_old_file() -> Result<()> {
    assert_refused(&after("exec >/dev/full", &main_job()).run()?, &["No space"]);

    let disk = tempdir()?;
    let script = r#"mount -t tmpfs -o size=8k none "$PWD"; cd "$PWD"; echo old > out.json
        status=0; "$@" || status=$?; ls -A; cat out.json; exit $status"#;
    let mut measure = pmutrace("-e syscalls:sys_enter_getppid --period 1 --by-stack -o out.json");
    let output = after(script, measure.around(&workload("stacks 200")))
        .current_dir(&disk)
        .run()?;
    assert_refused(&output, &["No space"]);
    assert!(output.stdout.ends_with("out.json\nold\n"), "{output:#?}");
    Ok(())
}

fn a_closed_pipe_ends_the_run_quietly() -> Result<()> {
    let mut work = workload("spin").start()?;
    let measure = json(&format!(
        "-e cpu-clock --interval 20ms --pid {}",
        work.pid()
    ));
    let output = after(r#""$@" | head -n 1; exit"#, &measure).succeed()?;
    Report::parse(&output.stdout)?;
    assert!(
        work.is_running()?,
        "pmutrace went on until its target ended"
    );
    assert!(!output.stderr.contains("pipe"), "{output:#?}");
    Ok(())
}

fn few_descriptors_work_or_name_the_limit() -> Result<()> {
    assert_right(&after("ulimit -S -n 16", &main_job()).run()?)?;
    for limit in (8..100).step_by(4) {
        let mut limited = after(&format!("ulimit -n {limit}"), &main_job());
        let output = limited.run()?;
        match output.status {
            0 if !output.stderr.contains("ulimit -n") => assert_right(&output).context(limit)?,
            0 => {}
            _ => assert_refused(&output, &["ulimit -n"]),
        }
    }
    Ok(())
}

fn no_locked_memory_works_or_names_the_limit() -> Result<()> {
    let output = after("ulimit -l 0", &main_job()).run()?;
    match output.status {
        0 => assert_right(&output)?,
        _ => assert_refused(&output, &["ulimit -l"]),
    }
    Ok(())
}

/// BPF maps are charged to the cgroup too.
fn a_small_memory_cgroup_is_enough() -> Result<()> {
    fs::write(Cgroup::mount().join("cgroup.subtree_control"), "+memory")?;
    let cgroup = Cgroup::new("small")?;
    fs::write(cgroup.dir.join("memory.max"), "64M")?;
    assert_right(
        &after(
            &format!("echo 0 > {:?}/cgroup.procs", cgroup.dir),
            &main_job(),
        )
        .run()?,
    )
}

fn without_btf_the_feature_is_named() -> Result<()> {
    let output = after("mount -t tmpfs none /sys/kernel/btf", &main_job()).run()?;
    assert_refused(&output, &["CONFIG_DEBUG_INFO_BTF"]);
    Ok(())
}

/// Lockdown cannot be lifted, so this is the guest's last test.
fn lockdown_works_or_is_named() -> Result<()> {
    let lock = |level| {
        format!(
            "mount -t securityfs none /sys/kernel/security; echo {level} > /sys/kernel/security/lockdown"
        )
    };
    assert_right(&after(&lock("integrity"), &main_job()).run()?)?;
    assert_refused(
        &after(&lock("confidentiality"), &main_job()).run()?,
        &["lockdown"],
    );
    Ok(())
}
