//! What this kernel can do, found by trying.

use std::{fs, io};

use anyhow::{Context, Result, anyhow};
use aya::programs::ProgramType;
use aya::sys::{BpfHelper, is_helper_supported};
use pmu_common::Layout;
use rustix::time::{ClockId, clock_getres};

use crate::{
    host::{btf::Btf, cpus},
    session::blueprint::Host,
    sys::bpf,
};

pub const TASK_ITERATOR: &str = "bpf_iter_task";
const TYPES: &[&str] = &[
    "signal_struct",
    "bpf_uprobe_multi_link",
    "rq",
    "task_struct",
    "cfs_rq",
    "pid",
    "nsproxy",
    "cgroup_namespace",
    "css_set",
    "cgroup",
    "cgroup_subsys_state",
    "kernfs_node",
    "mm_struct",
    "pt_regs",
    TASK_ITERATOR,
    "btf_trace_sched_switch",
    "btf_trace_sched_wakeup",
    "btf_trace_sched_process_fork",
    "btf_trace_sched_process_exec",
    "btf_trace_sched_process_exit",
    "btf_trace_task_rename",
    "btf_trace_cgroup_attach_task",
    "btf_trace_cgroup_mkdir",
];

/// One thing that pmutrace needs of the kernel, or can use.
pub struct Feature {
    pub name: &'static str,
    pub is_required: bool,
    /// What is wrong, and the fix.
    pub problem: Option<String>,
}

pub fn features() -> Vec<Feature> {
    let feature = |name, is_required, result: Result<()>| Feature {
        name,
        is_required,
        problem: result.err().map(|error| format!("{error:#}")),
    };
    let mut found = vec![
        feature("BTF", true, kernel_types().map(drop)),
        feature("BPF", true, may_use_bpf()),
    ];
    if found.iter().all(|feature| feature.problem.is_none()) {
        let without_times = "this kernel refuses it, so a counter that is multiplexed is scaled for each CPU, not for each row; a newer kernel fixes that";
        found.push(feature("bpf_task_pt_regs", true, require_helpers()));
        found.push(feature(
            "bpf_perf_event_read_value",
            false,
            reads_times().then_some(()).context(without_times),
        ));
    }
    found
}

/// The kernel's BTF, and the offsets that the programs need from it.
pub fn kernel_types() -> Result<(Btf, Layout)> {
    let btf = Btf::of_this_kernel(TYPES)?;
    let layout = Layout::resolve(|paths| {
        let offset = |path: &&str| {
            let (path, extra) = path
                .trim_end_matches('?')
                .split_once('+')
                .unwrap_or((path.trim_end_matches('?'), "0"));
            Some(btf.offset(path)? + extra.parse::<u32>().ok()?)
        };
        let found = paths
            .iter()
            .find_map(offset)
            .or(paths.iter().any(|path| path.ends_with('?')).then_some(0));
        found.with_context(|| format!("this kernel has no {}; pmutrace needs one with cgroups and SMP, from Linux 5.15 on", paths[0]))
    })?;
    Ok((btf, layout))
}

pub fn host() -> Result<Host> {
    may_use_bpf()?;
    let limit =
        fs::read_to_string("/proc/sys/kernel/perf_event_max_sample_rate").unwrap_or_default();
    Ok(Host {
        cpus: cpus::possible()?.last().map_or(1, |last| last + 1),
        jiffies_per_second: (1_000_000_000 / clock_getres(ClockId::MonotonicCoarse).tv_nsec.max(1))
            as u32,
        reads_times: reads_times(),
        max_frequency: limit.trim().parse().unwrap_or(u32::MAX),
    })
}

fn may_use_bpf() -> Result<()> {
    bpf::create_perf_event_array(1)
        .map(drop)
        .map_err(|error| refusal("use BPF", &error))
}

fn has_helper(helper: BpfHelper) -> bool {
    // Any other failure comes again when a program is loaded, with its cause.
    is_helper_supported(ProgramType::RawTracePoint, helper).unwrap_or(true)
}

fn reads_times() -> bool {
    has_helper(BpfHelper::BPF_FUNC_perf_event_read_value)
}

pub fn has_compare_swap() -> bool {
    cfg!(target_arch = "x86_64") || super::Programs::loads("compare_swap")
}

/// The newest helper that the programs call.
pub fn require_helpers() -> Result<()> {
    anyhow::ensure!(
        has_helper(BpfHelper::BPF_FUNC_task_pt_regs),
        "this kernel lacks the BPF helper bpf_task_pt_regs; pmutrace needs Linux 5.15 or RHEL 9, or later"
    );
    Ok(())
}

/// The cause and the fix, when the kernel refuses to let pmutrace do `what`.
pub fn refusal(what: &str, error: &io::Error) -> anyhow::Error {
    let lockdown = fs::read_to_string("/sys/kernel/security/lockdown").unwrap_or_default();
    let cause = match error.raw_os_error().unwrap_or_default() {
        _ if lockdown.contains("[confidentiality]") => {
            "the kernel is in lockdown (confidentiality), which forbids tracing; boot with lockdown=integrity"
        }
        libc::EPERM | libc::EACCES if rustix::process::geteuid().is_root() => {
            "permission denied, even to root; in a container, add the capabilities BPF and PERFMON (SYS_ADMIN for probes), and allow the bpf system call"
        }
        libc::EPERM | libc::EACCES => {
            "permission denied; run with sudo, or with the capabilities CAP_BPF and CAP_PERFMON (CAP_SYS_ADMIN for probes)"
        }
        libc::ENOSYS => {
            "this kernel, or a sandbox around pmutrace, has no bpf system call; run on the host, on a kernel with CONFIG_BPF_SYSCALL"
        }
        libc::EMFILE | libc::ENFILE => {
            "out of file descriptors; raise `ulimit -n`, or measure fewer events"
        }
        libc::ENOMEM => "out of memory; raise the memory limit of pmutrace's cgroup",
        _ => return anyhow!("cannot {what}: {error}; `pmutrace doctor` shows what works here"),
    };
    anyhow!("cannot {what}: {cause}")
}
