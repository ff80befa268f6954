use super::{Built, assemble};

fn arm64(source: &str) -> Built {
    assemble("aarch64", &format!(".arch armv8.5-a\n{source}"))
}

#[test]
fn every_kind_of_branch_is_followed() {
    arm64(
        "fn before; at return; ret; end before
         fn f; bti c; at entry; paciasp; bl called; cbz x0, before; tbnz x0, 40, g; b.eq h
         at restart; cbnz w1, f; autiasp; at return; ret; end f
         fn called; ret; end called
         fn g; b 1f; end g
         1: ldr x2, [x0]; b i
         fn h; at return; ret x3; end h
         .globl i; fn i; at return; ret; end i",
    )
    .assert_sites_as_marked();
}

#[test]
fn a_switch_stays_and_a_pointer_leaves() {
    arm64(
        "fn f; at entry; adrp x1, 9f; add x1, x1, :lo12:9f; ldrb w0, [x1, w0, uxtw]; adr x1, 1f
         add x0, x1, w0, sxtb 2; br x0
         1: mov x16, x2; at away; br x16
         at away; b usleep; end f
         fn caller; bl f; at watched; at return; mov x0, 0; end caller
         .section .rodata; 9: .byte 0",
    )
    .assert_sites_as_marked();
}

#[test]
fn the_entry_passes_over_what_the_kernel_cannot_step() {
    arm64("fn f; ldr x0, 1f; ldxr x1, [x0]; msr tpidr_el0, x0; at entry; add x0, x0, 1; at return; ret; 1: udf 0; udf 0; end f")
        .assert_sites_as_marked();
}

#[test]
fn a_return_that_authenticates_is_refused() {
    arm64("fn f; paciasp; retaa; end f").assert_refused("f", "cannot step");
}

#[test]
fn a_damaged_file_never_panics() {
    arm64("fn f; cbz x0, g; b usleep; end f; fn g; bl f; adrp x1, g; br x1; end g")
        .assert_damage_leaves_an_entry_or_an_error();
}
