//! Stacks reach the thread's entry, or say that they do not.

use pmutrace_tests::*;

use super::support::*;

pub fn tests() -> Vec<Test> {
    vec![
        e2e!(tables_lead_through_every_detour, Root, GCC),
        e2e!(so_they_do_in_a_static_program, Root, GCC),
        e2e!(frame_pointers_and_tables_mix, Root).everywhere(),
        e2e!(debug_frame_stands_in_for_eh_frame, Root, GCC),
        e2e!(frame_pointers_stand_in_for_tables, Root, GCC),
        e2e!(code_stands_in_for_both, Root, GCC, X86_64),
        e2e!(so_it_does_in_musl, Root, Program("musl-gcc"), X86_64),
        e2e!(without_a_way_back_no_caller_is_invented, Root, GCC),
        e2e!(a_large_stack_keeps_its_share_with_fewer_samples, Root, GCC),
        e2e!(a_coroutine_is_whole_from_its_own_start, Root, GCC, X86_64),
        e2e!(fp_alone_is_whole_only_with_frame_pointers, Root, GCC),
        e2e!(the_first_instructions_of_a_process_have_stacks, Root, GCC),
    ]
}

const FROM_START: &[&str] = &["_start", "main"];
const NO_TABLES: &str = "-fno-asynchronous-unwind-tables -fno-unwind-tables";

/// `outermost` are the frames from the main thread's entry to `main`.
fn assert_detours(report: &Report, outermost: &[&str]) {
    let from_main = |frames: &[&str]| assert_spent(report, &[outermost, frames].concat(), 40);
    from_main(&["by_callback", "compare", "hot"]);
    from_main(&["by_signal", "handler", "hot"]);
    from_main(&["by_realigning", "hot"]);
    assert_spent(report, &["by_thread", "hot"], 40);
    for caller in ["by_vdso", "by_plt", "by_kernel", "by_assembly"] {
        from_main(&[caller]);
    }
    assert_spent(report, &["by_recursion"; 500], 10);
    assert_never(report, &["by_recursion"; 501]);
    assert_whole(report, 98.0);
}

fn tables_lead_through_every_detour() -> Result<()> {
    let report = Folder::with_shop("")?.stacks("", "./shop all 80")?;
    assert_detours(&report, FROM_START);
    assert_spent(&report, &["_start", "main"], 400);
    let ends_in = |suffix| {
        report.sum(CLOCK, |row| {
            row.stack.last().is_some_and(|leaf| leaf.ends_with(suffix))
        })
    };
    assert!(ends_in("_[k]") > 0);
    Ok(())
}

/// It has no `.eh_frame_hdr`, and its C library is not in a file of its own.
fn so_they_do_in_a_static_program() -> Result<()> {
    let folder = Folder::with_shop("-static -Wl,--no-eh-frame-hdr")?;
    assert_detours(&folder.stacks("", "./shop all 80")?, FROM_START);
    Ok(())
}

/// The workload has frame pointers, and on x86-64 the C library has none.
fn frame_pointers_and_tables_mix() -> Result<()> {
    let report = Folder::new()?
        .pmutrace("-F 149")
        .around(&workload("detours"))
        .report()?;
    assert_spent(&report, &["main", "by_callback", "compare", "hot"], 20);
    assert_spent(&report, &["main", "by_signal", "handler", "hot"], 20);
    assert_spent(&report, &["main", "by_vdso"], 20);
    assert_spent(&report, &["by_thread", "hot"], 20);
    assert_spent(&report, &["descend"; 300], 20);
    Ok(())
}

/// The function never returns, so its code cannot tell.
fn assert_leads_on(flags: &str) -> Result<()> {
    let folder = Folder::with_shop(&format!("{flags} {NO_TABLES}"))?;
    let frames = ["_start", "main", "by_never_returning", "hot"];
    assert_spent(&folder.stacks("", "./shop exit 100")?, &frames, 50);
    Ok(())
}

fn debug_frame_stands_in_for_eh_frame() -> Result<()> {
    assert_leads_on("-g -gz")
}

fn frame_pointers_stand_in_for_tables() -> Result<()> {
    assert_leads_on("-fno-omit-frame-pointer")
}

fn code_stands_in_for_both() -> Result<()> {
    assert_detours(
        &Folder::with_shop(NO_TABLES)?.stacks("", "./shop all 80")?,
        FROM_START,
    );
    Ok(())
}

fn so_it_does_in_musl() -> Result<()> {
    let folder = Folder::new()?;
    folder.build_with("musl-gcc", "shop", "")?;
    // musl jumps to the function that calls `main`, which is where its stacks begin.
    assert_detours(&folder.stacks("", "./shop all 80")?, &["main"]);
    Ok(())
}

fn without_a_way_back_no_caller_is_invented() -> Result<()> {
    let report = Folder::with_shop(NO_TABLES)?.stacks("", "./shop exit 100")?;
    assert!(report.under("hot", CLOCK) > 50_000_000);
    assert_eq!(
        report.sum(CLOCK, |row| is_whole(row) && row.has_frame("hot")),
        0
    );
    Ok(())
}

fn a_large_stack_keeps_its_share_with_fewer_samples() -> Result<()> {
    let report = Folder::with_shop("")?.stacks("", "./shop large 1000")?;
    let large = report.under("by_large_frame", CLOCK);
    assert_share("the large stack", large, report.total(CLOCK), 50.0, 3.0);
    assert_whole(&report, 99.0);
    // A thousand of the small one, and 125 of the large.
    assert!(report.event(CLOCK).samples < 1500, "{:?}", report.events);
    Ok(())
}

fn a_coroutine_is_whole_from_its_own_start() -> Result<()> {
    let report = Folder::with_shop("")?.stacks("", "./shop coroutine 100")?;
    assert_spent(&report, &["hot"], 50);
    assert_never(&report, &["main", "hot"]);
    Ok(())
}

fn fp_alone_is_whole_only_with_frame_pointers() -> Result<()> {
    let folder = Folder::with_shop("")?;
    let report = folder.stacks("--unwind fp", "./shop plain 100")?;
    assert!(report.sum(CLOCK, |row| passes(row, &[TRUNCATED, "hot"])) > 50_000_000);

    folder.build("shop", "-fno-omit-frame-pointer")?;
    let report = folder.stacks("--unwind fp", "./shop all 60")?;
    assert_spent(&report, &["main", "by_realigning", "hot"], 30);
    assert_spent(&report, &["by_thread", "hot"], 30);
    Ok(())
}

fn the_first_instructions_of_a_process_have_stacks() -> Result<()> {
    let folder = Folder::with_shop("-Wl,-z,lazy")?;
    let shop = command(folder.path("shop"), "plain 0");
    let report = json("-e page-faults --period 1 --by-stack")
        .around(&shop)
        .report()?;
    assert!(report.total("page-faults") > 30);
    assert_whole(&report, 95.0);
    Ok(())
}
