//! The least privilege for each feature, as docs/install.md gives it.

use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    process::Command,
};

use pmutrace_tests::*;
use tempfile::TempDir;

use super::{GETPPID, assert_refused, assert_right};

const LEAST: &str = "BPF PERFMON";

pub fn tests() -> Vec<Test> {
    vec![
        e2e!(without_privilege_the_fix_is_named, Root),
        e2e!(two_capabilities_are_needed_and_enough, Guest),
        e2e!(each_perf_event_paranoid, Guest),
        e2e!(each_feature_has_its_capabilities, Guest),
        e2e!(
            file_capabilities_stay_with_pmutrace,
            Root,
            Program("setcap")
        ),
    ]
}

/// Copies of the programs, where the user nobody can reach them.
struct Nobody(TempDir);

impl Nobody {
    fn new() -> Result<Self> {
        let folder = tempdir()?;
        for open in [&std::env::temp_dir(), folder.path()] {
            fs::set_permissions(open, Permissions::from_mode(0o755))?;
        }
        fs::copy(pmutrace_path(), folder.path().join("pmutrace"))?;
        fs::copy(workload_path(), folder.path().join("workload"))?;
        Ok(Self(folder))
    }

    fn pmutrace(&self, capabilities: &str, words: &str) -> Command {
        let mut command = workload(&format!(
            "nobody {capabilities} -- ./pmutrace -f json {words}"
        ));
        command.current_dir(&self.0);
        command
    }

    fn main_job(&self, capabilities: &str) -> Result<Output> {
        self.pmutrace(
            capabilities,
            "-e page-faults --by-stack -- ./workload faults 5000",
        )
        .run()
    }
}

fn without_privilege_the_fix_is_named() -> Result<()> {
    let output = Nobody::new()?.main_job("")?;
    assert_refused(&output, &["sudo", "root"]);
    assert_contains(&output.stderr, "CAP_PERFMON");
    Ok(())
}

fn two_capabilities_are_needed_and_enough() -> Result<()> {
    let (_paranoid, nobody) = (
        Sysctl::set("kernel.perf_event_paranoid", 2)?,
        Nobody::new()?,
    );
    assert_right(&nobody.main_job(LEAST)?)?;
    assert_refused(&nobody.main_job("BPF")?, &["CAP_PERFMON"]);
    assert_refused(&nobody.main_job("PERFMON")?, &["CAP_BPF"]);
    Ok(())
}

fn each_perf_event_paranoid() -> Result<()> {
    let nobody = Nobody::new()?;
    for level in [-1, 0, 1] {
        let _paranoid = Sysctl::set("kernel.perf_event_paranoid", level)?;
        assert_right(&nobody.main_job(LEAST)?).context(level)?;
    }
    // Debian's own level, and its default.
    let _paranoid = Sysctl::set("kernel.perf_event_paranoid", 3)?;
    let output = nobody.main_job(LEAST)?;
    match output.status {
        0 => assert_right(&output)?,
        _ => assert_refused(&output, &["perf_event_paranoid"]),
    }
    assert_right(&nobody.main_job("BPF PERFMON SYS_ADMIN")?)
}

fn each_feature_has_its_capabilities() -> Result<()> {
    let (_paranoid, nobody) = (
        Sysctl::set("kernel.perf_event_paranoid", 2)?,
        Nobody::new()?,
    );
    let of_roots_process = |capabilities: &str, flags: &str, work: &str| {
        let work = workload(&format!("--gate {work}")).gated()?;
        let flags = format!("{flags} --by-stack -p {}", work.pid());
        let measure = nobody
            .pmutrace(&format!("{LEAST} {capabilities}"), &flags)
            .measuring()?;
        work.finish()?;
        measure.finish()?.report()
    };

    let report = of_roots_process("SYS_PTRACE SYSLOG", "-e cpu-clock", "faults 30000")?;
    assert!(
        report.under("toucher", "cpu-clock") > 0,
        "another user's symbols: {report:?}"
    );
    assert!(
        report.under("handle_mm_fault_[k]", "cpu-clock") > 0,
        "the kernel's symbols: {report:?}"
    );

    let report = of_roots_process("", &format!("-e {GETPPID},off-cpu"), "syscalls 400")?;
    assert_eq!(report.total(GETPPID), 400);

    let probe = format!(
        "uprobe:{}:workload::faults::toucher",
        workload_path().display()
    );
    assert_eq!(
        of_roots_process("SYS_ADMIN", &format!("-e {probe}"), "faults 1")?.total(&probe),
        1
    );
    Ok(())
}

fn file_capabilities_stay_with_pmutrace() -> Result<()> {
    let nobody = Nobody::new()?;
    let mut setcap = command("setcap", "cap_bpf,cap_perfmon,cap_sys_admin+ep pmutrace");
    setcap.current_dir(&nobody.0).succeed()?;
    let output = nobody
        .pmutrace(
            "",
            "-e cpu-clock -- grep -E ^Cap(Inh|Prm|Eff|Amb) /proc/self/status",
        )
        .succeed()?;
    assert_eq!(
        output.stderr.matches("\t0000000000000000").count(),
        4,
        "{}",
        output.stderr
    );
    Ok(())
}
