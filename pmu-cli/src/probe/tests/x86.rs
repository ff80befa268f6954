use super::{Built, assemble};

fn x86(source: &str) -> Built {
    assemble("x86_64", &format!(".intel_syntax noprefix\n{source}"))
}

#[test]
fn every_return_and_no_byte_that_looks_like_one() {
    x86(
        "fn f; endbr64; at entry; mov eax, 0xc3c3c3c3; test edi, edi; jz 1f; at return; ret
         1: inc eax; at return; rep ret; end f",
    )
    .assert_sites_as_marked();
}

#[test]
fn the_entry_may_be_the_exit() {
    x86("fn f; at entry; at return; ret; end f").assert_sites_as_marked();
}

#[test]
fn the_entry_passes_over_what_the_kernel_cannot_step() {
    x86("fn f; vzeroupper; lock inc dword ptr [rdi]; at entry; inc eax; at return; ret; end f")
        .assert_sites_as_marked();
    x86("fn f; lock inc dword ptr [rdi]; 1: dec eax; jnz 1b; ret; end f")
        .assert_refused("f", "cannot step");
}

#[test]
fn cold_parts_and_tail_calls_are_followed_but_not_calls() {
    x86(
        "fn f; at entry; call called; jz g; jc 1f; jmp [rip + h@GOTPCREL]; end f
         fn called; ret; end called
         fn g; jmp i@PLT; end g
         .globl h, i
         fn h; at return; ret; end h
         fn i; inc eax; end i; .p2align 4
         fn after_i; at return; ret; end after_i
         .cfi_startproc; 1: at return; ret; .cfi_endproc
         fn f.cold; at return; ret; end f.cold",
    )
    .assert_sites_as_marked();
}

#[test]
fn a_jump_to_the_entry_is_no_new_call() {
    x86(
        "fn f; at entry; dec edi; at restart; jc f; jnz g; at return; ret; end f
         fn g; at restart; jmp f; end g",
    )
    .assert_sites_as_marked();
}

#[test]
fn a_tail_call_out_of_the_file_ends_in_the_caller() {
    x86("fn f; at entry; test edi, edi; jz 1f; at away; jmp usleep@PLT; 1: at away; jmp [rsi + 8]; end f
         fn direct; call f; at watched; vzeroupper; at return; inc eax; call rdx; ret; end direct
         fn hoisted; lea rbx, [rip + f]; call rbx; at watched; at return; ret; end hoisted")
    .assert_sites_as_marked();
}

#[test]
fn a_conditional_tail_call_is_probed_in_the_stub() {
    let built = x86("fn f; test edi, edi; jnz usleep@PLT; ret; end f");
    let function = crate::probe::function(&built.path, "f").unwrap();
    assert_eq!(function.tail_calls, ["usleep"]);
    assert_eq!(function.sites[0].exit, Some(super::Exit::Away));
    assert!(function.sites[1].enters && function.sites.len() == 3);
}

#[test]
fn a_switch_or_a_jump_inside_a_frame_is_no_exit() {
    x86("fn f; at entry; lea rdx, [rip + 8f]; movsxd rax, dword ptr [rdx + rdi * 4]; add rax, rdx; notrack jmp rax
         1: lea rcx, [rip + 9f]; jmp [rcx + rdi * 8]
         2: push rbx; .cfi_def_cfa_offset 16; jmp rsi
         3: pop rbx; .cfi_def_cfa_offset 8; at away; jmp rsi; end f
         .section .rodata; 8: .long 1b - 8b
         .data; 9: .quad 2b")
    .assert_sites_as_marked();
}

#[test]
fn what_is_in_doubt_is_refused() {
    for (source, reason) in [
        (".type f, %function; f: ret", "size"),
        ("fn f; ret; .byte 6, 7; end f", "not an instruction"),
        (
            "fn f; jz 1f + 2; 1: mov eax, 0xc3c3c3c3; ret; end f",
            "inside another",
        ),
        (
            "fn f; lea rax, [rip + 1f]; cmovz rax, rdi; jmp rax; 1: ret; end f",
            "`goto`",
        ),
        (
            "fn f; call 1f; int3; 1: mov [rsp], rax; ret; end f",
            "retpoline",
        ),
        ("fn f; inc eax; .byte 0x2e; ret; end f", "cannot step"),
    ] {
        x86(source).assert_refused("f", reason);
    }
}

#[test]
fn counting_needs_no_size() {
    let built = x86(".type f, %function; f: inc eax; ret; .byte 6, 7");
    let entries = crate::probe::entries(&built.path, "f").unwrap();
    assert!(built.symbols().contains(&("f".into(), entries.offsets[0])));
}

#[test]
fn a_damaged_file_never_panics() {
    x86("fn f; jz g; jmp usleep@PLT; end f; fn g; call f; jmp rax; end g")
        .assert_damage_leaves_an_entry_or_an_error();
}
