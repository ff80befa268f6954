//! Top-down level 1: what became of each issue slot. The methods are the makers' published ones.

use super::{Builtin, Metric, builtin::Core, purpose};
use crate::event::CpuId;

pub const NEEDS: &str = "Intel from Sandy Bridge, AMD from Zen 4, or Neoverse V1, N2 or later; frontend-stalls and backend-stalls are the nearest here";

#[rustfmt::skip]
pub const PARTS: [(&str, &str); 4] = [
    ("retiring", "The share of issue slots that did useful work"),
    ("bad-speculation", "The share of issue slots wasted on wrong predictions"),
    ("frontend-bound", "The share of issue slots left empty by fetch and decode"),
    ("backend-bound", "The share of issue slots that waited for memory or an execution unit"),
];

pub const NEOVERSE_V1: u32 = 0x410f_d400;
const NEOVERSE_N2: u32 = 0x410f_d490;
const NEOVERSE_V2: u32 = 0x410f_d4f0;

/// Percentages in the order of `PARTS`; AMD adds the sibling thread's.
type Shares = Vec<String>;

/// `name` is `topdown` or one of its parts. Each type of core has metrics of its own.
pub fn metrics(name: &str, cores: &[Core<'_>]) -> Option<Builtin> {
    let mut metrics = Vec::new();
    for core in cores {
        let methods = [intel_slots, intel_atom, intel_classic, amd, arm];
        let complete = |shares: Shares| {
            shares
                .iter()
                .map(|share| core.formula(share))
                .collect::<Option<Shares>>()
        };
        let shares = methods.iter().find_map(|method| complete(method(core)?));
        let parts = PARTS
            .iter()
            .map(|(part, _)| *part)
            .chain(["smt-contention"]);
        for (part, formula) in parts.zip(shares.unwrap_or_default()) {
            if name == "topdown" || name == part {
                let name = if core.hybrid {
                    &format!("{part}:{}", core.pmu.name)
                } else {
                    part
                };
                metrics.push(Metric::new(name, &formula, "%"));
            }
        }
    }
    (!metrics.is_empty()).then(|| Builtin {
        metrics,
        description: purpose(name).to_owned(),
        caveat: None,
    })
}

fn intel_slots(_: &Core<'_>) -> Option<Shares> {
    let parts = ["retiring", "bad-spec", "fe-bound", "be-bound"];
    Some(
        parts
            .map(|part| format!("100 * topdown-{part} / slots"))
            .into(),
    )
}

/// Small cores count each of the four directly.
fn intel_atom(core: &Core<'_>) -> Option<Shares> {
    let suffix = if core.has("topdown_retiring.all_p") {
        "all_p"
    } else {
        "all"
    };
    let parts = ["retiring", "bad_speculation", "fe_bound", "be_bound"]
        .map(|part| format!("topdown_{part}.{suffix}"));
    Some(
        parts
            .iter()
            .map(|part| format!("100 * {part} / ({})", parts.join(" + ")))
            .collect(),
    )
}

/// Sandy Bridge to Cascade Lake. A thread has all four slots while its sibling is halted, else two.
fn intel_classic(core: &Core<'_>) -> Option<Shares> {
    let (slots, recovery) = match core.machine.smt() {
        true => (
            "(2 * cpu_clk_unhalted.thread * (1 + cpu_clk_unhalted.one_thread_active / cpu_clk_unhalted.ref_xclk))",
            "2 * int_misc.recovery_cycles_any",
        ),
        false => (
            "(4 * cpu_clk_unhalted.thread)",
            "4 * int_misc.recovery_cycles",
        ),
    };
    Some(vec![
        format!("100 * uops_retired.retire_slots / {slots}"),
        format!(
            "max(0, 100 * (uops_issued.any - uops_retired.retire_slots + {recovery}) / {slots})"
        ),
        format!("100 * idq_uops_not_delivered.core / {slots}"),
        format!(
            "max(0, 100 - 100 * (idq_uops_not_delivered.core + uops_issued.any + {recovery}) / {slots})"
        ),
    ])
}

/// The sibling's share is what is left, so that five counters do beside the watchdog's.
fn amd(core: &Core<'_>) -> Option<Shares> {
    let width = if core.machine.cpu(core.pmu)?.amd_family()? >= 0x1a {
        8
    } else {
        6
    };
    let slots = format!("({width} * ls_not_halted_cyc)");
    let (front, back) = (
        "de_no_dispatch_per_slot.no_ops_from_frontend",
        "de_no_dispatch_per_slot.backend_stalls",
    );
    Some(vec![
        format!("100 * ex_ret_ops / {slots}"),
        format!("max(0, 100 * (de_src_op_disp.all - ex_ret_ops) / {slots})"),
        format!("100 * {front} / {slots}"),
        format!("100 * {back} / {slots}"),
        format!("max(0, 100 - 100 * (de_src_op_disp.all + {front} + {back}) / {slots})"),
    ])
}

fn arm(core: &Core<'_>) -> Option<Shares> {
    let cpu = core.machine.cpu(core.pmu);
    // The width, and the cycles after a misprediction that count as front and back end stalls.
    let (width, front, back) = match cpu.and_then(CpuId::arm_design) {
        Some(NEOVERSE_V1) => (8, 4, 0),
        Some(NEOVERSE_N2) => (5, 1, 3),
        Some(NEOVERSE_V2) => (8, 1, 3),
        _ => (core.machine.slots(core.pmu)?, 0, 0),
    };
    // Before r0p3, N2 counts one front-end slot too many in each cycle.
    let overcounts =
        matches!(cpu, Some(&CpuId::Arm(midr)) if (NEOVERSE_N2..NEOVERSE_N2 + 3).contains(&midr));
    let share = |event: &str, too_high: bool| match too_high {
        true => format!("({event} - cpu_cycles) / ({width} * cpu_cycles)"),
        false => format!("{event} / ({width} * cpu_cycles)"),
    };
    let recovery = |sign: char, cycles: u32| match cycles {
        0 => String::new(),
        _ => format!(" {sign} {cycles} * br_mis_pred / cpu_cycles"),
    };
    let issued = format!("(1 - {})", share("stall_slot", overcounts));
    Some(vec![
        format!("100 * op_retired / op_spec * {issued}"),
        format!(
            "max(0, 100 * ((1 - op_retired / op_spec) * {issued}{}))",
            recovery('+', front + back)
        ),
        format!(
            "max(0, 100 * ({}{}))",
            share("stall_slot_frontend", overcounts),
            recovery('-', front)
        ),
        format!(
            "max(0, 100 * ({}{}))",
            share("stall_slot_backend", false),
            recovery('-', back)
        ),
    ])
}
