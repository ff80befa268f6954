//! Floating-point operations: each vector instruction weighted by its elements.

use super::{Builtin, Metric, builtin::Core, purpose, topdown::NEOVERSE_V1};
use crate::event::{CpuId, portable::FAMILY_10H};

pub const NEEDS: &str = "events that tell a vector's width and precision, which K8, Nehalem, Haswell and Neoverse N1 lack; vec-ops counts instructions";

const A64FX: u32 = 0x460f_0010;

/// The first that a core has the events for is its formula. Intel's `fp_arith_inst_retired`
/// counts a fused multiply-add twice by itself, as the other makers' events do. Its `8_flops` is
/// avoided: on Skylake-SP the table gives it the unit mask of `4_flops`.
#[rustfmt::skip]
const FORMULAS: [(&str, &str); 5] = [
    ("fp_arith_inst_retired.scalar + 2 * fp_arith_inst_retired.128b_packed_double + 4 * fp_arith_inst_retired.4_flops + 8 * fp_arith_inst_retired.256b_packed_single + 8 * fp_arith_inst_retired.512b_packed_double + 16 * fp_arith_inst_retired.512b_packed_single",
        "SSE, AVX and AVX-512 in single and double precision"),
    ("fp_arith_inst_retired.scalar + 2 * fp_arith_inst_retired.128b_packed_double + 4 * fp_arith_inst_retired.4_flops + 8 * fp_arith_inst_retired.256b_packed_single",
        "SSE and AVX in single and double precision"),
    ("fp_comp_ops_exe.sse_scalar_single + fp_comp_ops_exe.sse_scalar_double + 2 * fp_comp_ops_exe.sse_packed_double + 4 * fp_comp_ops_exe.sse_packed_single + 4 * simd_fp_256.packed_double + 8 * simd_fp_256.packed_single",
        "SSE and AVX, counted at each execution, so too high for code that waits for memory"),
    ("fp_flops_retired.all", "single and double precision"),
    ("fp_ret_sse_avx_ops.all", "SSE and AVX"),
];

pub fn metric(name: &str, cores: &[Core<'_>]) -> Option<Builtin> {
    let (mut sums, mut covered) = (Vec::new(), Vec::new());
    for core in cores {
        let (sum, covers) = of_core(core).unzip();
        let covers = covers.unwrap_or("nothing, since it has no such events");
        covered.push(if core.hybrid {
            format!("on {}, {covers}", core.pmu.name)
        } else {
            covers.to_owned()
        });
        sums.extend(sum);
    }
    let sum = (!sums.is_empty()).then(|| sums.join(" + "))?;
    let metric = match name {
        "gflops" => Metric::new(name, &format!("({sum}) / duration_ns"), "GFLOP/s"),
        _ => Metric::new(name, &sum, ""),
    };
    let what = purpose(name);
    let description = format!(
        "{what}, for each element, with a fused multiply-add as two. Counted: {}",
        covered.join("; ")
    );
    let caveat =
        (sums.len() < cores.len()).then(|| format!("{name} counts {}.", covered.join("; ")));
    Some(Builtin {
        metrics: vec![metric],
        description,
        caveat,
    })
}

fn of_core(core: &Core<'_>) -> Option<(String, &'static str)> {
    match core.machine.cpu(core.pmu)? {
        cpu @ CpuId::Arm(_) => {
            // The SVE event counts as if vectors had 128 bits.
            let widths = match cpu.arm_design()? {
                NEOVERSE_V1 => 2,
                A64FX => 4,
                _ => 1,
            };
            let sum = core.formula(&format!("fp_fixed_ops_spec + {widths} * fp_scale_ops_spec"))?;
            Some((
                sum,
                "scalar, NEON and SVE at the core's full vector length, on wrong paths too",
            ))
        }
        // Retired SSE operations of every type, with the bit that counts elements.
        cpu if cpu.amd_family() == Some(FAMILY_10H) => Some(("r7f03".to_owned(), "SSE")),
        _ => FORMULAS
            .iter()
            .find_map(|(sum, covers)| Some((core.formula(sum)?, *covers))),
    }
}
