//! Floating-point and vector events under one name on every CPU that can count them.

use super::{CpuId, Pmu, vendor::VendorTable};

pub struct Portable {
    pub name: &'static str,
    pub alias: Option<&'static str>,
    pub description: &'static str,
    /// Ways to count it, best first, each with exactly what that counts.
    ways: &'static [(Way, &'static str)],
}

enum Way {
    /// An event of the CPU's own table.
    Named(&'static str),
    /// Terms for a CPU whose table has the given event. Where there are several, they are summed.
    Beside(&'static str, &'static [&'static str]),
    /// Terms for these AMD families.
    Amd(&'static [u32], &'static [&'static str]),
}

use Way::{Amd, Beside, Named};

pub const K8: u32 = 0x0f;
pub const FAMILY_10H: u32 = 0x10;
const BEFORE_BULLDOZER: &[u32] = &[K8, FAMILY_10H];
const FROM_10H: &[u32] = &[FAMILY_10H, 0x17, 0x19, 0x1a];
const FROM_K8: &[u32] = &[K8, FAMILY_10H, 0x17, 0x19, 0x1a];

#[rustfmt::skip]
pub const ALL: &[Portable] = &[
    Portable { name: "vec-adds", alias: Some("add"), description: "Floating-point additions", ways: &[
        (Named("fp_ret_sse_avx_ops.add_sub_flops"), "SSE and AVX additions and subtractions, for each element, without fused ones"),
        (Beside("fp_ret_sse_avx_ops.sp_add_sub_flops", &["event=0x03,umask=0x11"]), "SSE and AVX additions and subtractions, for each element, without fused ones"),
        (Amd(BEFORE_BULLDOZER, &["event=0x00,umask=0x01"]), "micro-ops sent to the add pipe"),
    ]},
    Portable { name: "vec-muls", alias: Some("multiply"), description: "Floating-point multiplications", ways: &[
        (Named("fp_ret_sse_avx_ops.mult_flops"), "SSE and AVX multiplications, for each element, without fused ones"),
        (Beside("fp_ret_sse_avx_ops.sp_mult_flops", &["event=0x03,umask=0x22"]), "SSE and AVX multiplications, for each element, without fused ones"),
        (Amd(BEFORE_BULLDOZER, &["event=0x00,umask=0x02"]), "micro-ops sent to the multiply pipe"),
        (Named("arith.mul"), "multiply micro-ops executed, integer ones too"),
    ]},
    Portable { name: "vec-divs", alias: Some("divide"), description: "Floating-point divisions and square roots", ways: &[
        (Named("fp_ret_sse_avx_ops.div_flops"), "SSE and AVX ones, for each element"),
        (Beside("fp_ret_sse_avx_ops.sp_div_flops", &["event=0x03,umask=0x44"]), "SSE and AVX ones, for each element"),
        (Named("arith.div"), "uses of the divider, integer ones too"),
        (Named("arith.fpu_div"), "uses of the divider, integer ones too"),
    ]},
    Portable { name: "vec-ops", alias: None, description: "SIMD instructions or micro-ops", ways: &[
        (Named("fp_arith_inst_retired.vector"), "packed floating-point arithmetic instructions retired; a fused multiply-add counts twice"),
        (Beside("simd_fp_256.packed_single", &["event=0x10,umask=0x50", "event=0x11,umask=0x03"]), "packed floating-point micro-ops executed, summed over 128 and 256 bits"),
        (Named("fp_comp_ops_exe.sse_fp_packed"), "packed floating-point micro-ops executed"),
        (Named("fp_ops_retired_by_type.vector_all"), "packed floating-point micro-ops retired"),
        (Amd(&[K8], &["event=0xcb,umask=0x06"]), "MMX, 3DNow! and packed SSE instructions retired"),
        (Amd(FROM_10H, &["event=0xcb,umask=0x06"]), "MMX, SSE and AVX instructions retired, scalar ones too"),
        (Named("ase_spec"), "NEON micro-ops executed, on wrong paths too; SVE has sve_inst_spec"),
    ]},
    Portable { name: "vec-idle-cycles", alias: Some("fpu-empty"), description: "Cycles in which the floating-point unit has no work", ways: &[
        (Amd(BEFORE_BULLDOZER, &["event=0x01"]), "cycles with the unit empty"),
        (Named("fp_sched_empty"), "cycles with its scheduler empty"),
    ]},
    Portable { name: "vec-busy-cycles", alias: Some("fpu-busy"), description: "Cycles in which the floating-point unit has work", ways: &[
        (Amd(BEFORE_BULLDOZER, &["event=0x01,inv,cmask=1"]), "the cycles that vec-idle-cycles leaves"),
        (Beside("fp_sched_empty", &["event=0x01,inv,cmask=1"]), "the cycles that vec-idle-cycles leaves"),
    ]},
    Portable { name: "vec-stall-cycles", alias: None, description: "Cycles in which the pipeline waits for the floating-point unit", ways: &[
        (Amd(BEFORE_BULLDOZER, &["event=0xd7"]), "dispatch stalls for a full floating-point scheduler"),
        (Named("de_dis_dispatch_token_stalls1.fp_sch_rsrc_stall"), "dispatch stalls for a full floating-point scheduler"),
        (Beside("resource_stalls.mxcsr", &["event=0xa2,umask=0x60"]), "stalls for writes of the x87 and SSE control registers"),
    ]},
    Portable { name: "fpu-stores", alias: Some("fpu-store"), description: "Stores from the floating-point unit", ways: &[
        (Amd(BEFORE_BULLDOZER, &["event=0x00,umask=0x04"]), "micro-ops sent to the store pipe"),
    ]},
    Portable { name: "x87-ops", alias: Some("x87"), description: "x87 instructions or micro-ops", ways: &[
        (Amd(FROM_K8, &["event=0xcb,umask=0x01"]), "instructions retired"),
        (Named("fp_comp_ops_exe.x87"), "arithmetic micro-ops executed; integer multiplies and divides use the same unit"),
        (Named("uops_executed.x87"), "micro-ops executed"),
        (Named("uops_retired.x87"), "micro-ops retired"),
        (Named("inst_retired.x87"), "instructions retired"),
    ]},
    Portable { name: "mmx-ops", alias: Some("mmx-3dnow"), description: "MMX and 3DNow! instructions or micro-ops", ways: &[
        (Amd(FROM_K8, &["event=0xcb,umask=0x02"]), "instructions retired"),
        (Named("fp_comp_ops_exe.mmx"), "micro-ops executed"),
    ]},
    Portable { name: "sse-ops", alias: Some("sse-sse2"), description: "SSE instructions or micro-ops, scalar and packed", ways: &[
        (Amd(&[K8], &["event=0xcb,umask=0x0c"]), "instructions retired"),
        (Amd(FROM_10H, &["event=0xcb,umask=0x04"]), "instructions retired, AVX ones too"),
        (Named("fp_comp_ops_exe.sse_fp"), "floating-point micro-ops executed"),
        (Beside("fp_comp_ops_exe.sse_packed_single", &["event=0x10,umask=0xf0"]), "floating-point micro-ops executed, 128-bit AVX ones too"),
        (Beside("fp_arith_inst_retired.128b_packed_single", &["event=0xc7,umask=0x0f"]), "floating-point arithmetic instructions retired, scalar and 128-bit AVX ones too; a fused multiply-add counts twice"),
    ]},
];

pub fn find(name: &str) -> Option<&'static Portable> {
    ALL.iter()
        .find(|event| event.names().any(|own| own.eq_ignore_ascii_case(name)))
}

impl Portable {
    pub fn names(&self) -> impl Iterator<Item = &'static str> + use<> {
        [self.name].into_iter().chain(self.alias)
    }

    /// The terms of each counter to sum, and a description of what they count on this CPU.
    pub fn on<'a>(
        &self,
        pmu: &Pmu,
        cpu: &CpuId,
        table: &'a VendorTable,
    ) -> Option<(Vec<&'a str>, String)> {
        self.ways.iter().find_map(|(way, counts)| {
            let terms = match *way {
                Named(name) => vec![table.find(name, pmu)?.terms.as_str()],
                Beside(name, terms) => table.find(name, pmu).map(|_| terms.to_vec())?,
                Amd(families, terms) => families
                    .contains(&cpu.amd_family()?)
                    .then(|| terms.to_vec())?,
            };
            Some((
                terms,
                format!("{}. On this CPU: {counts}", self.description),
            ))
        })
    }
}
