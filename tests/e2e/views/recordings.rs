//! Recordings, in `report` and in Go's pprof, and other tools' files in `report`.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    thread,
};

use pmutrace_tests::*;

use super::*;

pub fn tests() -> Vec<Test> {
    vec![
        e2e!(a_report_equals_the_live_run, Root),
        e2e!(a_finer_view_is_estimated_and_says_so, Root),
        e2e!(
            go_pprof_reads_events_labels_and_inlined_frames,
            Program("go")
        ),
        e2e!(a_profile_that_go_wrote_opens, Program("go")),
        e2e!(version_1_answers_every_filter),
        e2e!(several_files_add_up),
        e2e!(a_question_that_the_file_cannot_answer_is_an_error),
        e2e!(a_bad_file_is_refused_with_its_cause),
        e2e!(a_url_is_read_with_the_token),
        e2e!(
            frames_are_named_later_from_debug_files,
            Root,
            Program("objcopy")
        ),
    ]
}

fn a_report_equals_the_live_run() -> Result<()> {
    in_scratch()?;
    for view in [
        "--by-stack --by-task --by-cgroup",
        "--by-function --by-cpu",
        "--by-line --by-module",
    ] {
        let metric = "-M rate=page-faults/cpu-clock";
        let mut tool = json(&format!(
            "-e cpu-clock,page-faults {metric} {view} -o a.pb.gz"
        ));
        let live = tool
            .around(&workload("split faults 4000 --rounds 1"))
            .succeed()?;
        assert!(live.report()?.rows.len() > 1);
        assert_eq!(
            printed(&format!("report a.pb.gz {view} -f json"))?,
            live.stdout
        );
    }
    Ok(())
}

fn a_finer_view_is_estimated_and_says_so() -> Result<()> {
    in_scratch()?;
    pmutrace("-e page-faults -o a.pb.gz")
        .around(&workload("faults 3000"))
        .succeed()?;
    let report = json("report a.pb.gz --by-task").report()?;
    assert_eq!(report.rows[0].comm.as_deref(), Some("workload"));
    assert_eq!(report.other["estimated"], true);
    assert_contains(&printed("report a.pb.gz --by-task")?, "estimated");
    assert_eq!(document("report a.pb.gz --by-stack")?["estimated"], false);
    Ok(())
}

fn pprof(words: &str) -> Result<String> {
    let text = command("go", &format!("tool pprof {words}"))
        .succeed()?
        .stdout;
    Ok(Vec::from_iter(text.split_whitespace()).join(" "))
}

fn go_pprof_reads_events_labels_and_inlined_frames() -> Result<()> {
    given_version_1()?;
    pmutrace("report v1.pb.gz -o new.pb.gz").succeed()?;
    let top = pprof("-top new.pb.gz")?;
    for fact in [
        "File: shop Build ID: 0dc0ffee Type: cycles",
        "27303 total",
        "21003 76.93% inline_copy (inline)",
    ] {
        assert_contains(&top, fact);
    }
    let top = pprof("-top -sample_index=instructions -tagfocus=comm=cc1 new.pb.gz")?;
    assert_contains(&top, "accounting for 3000,");
    let tags = pprof("-tags new.pb.gz")?;
    for label in ["/shop/cart", "cart-0", "4711", "cart-io"] {
        assert_contains(&tags, label);
    }
    // What pprof saves again still opens, with its labels.
    pprof("-proto -output again.pb.gz new.pb.gz new.pb.gz")?;
    let again = document("report again.pb.gz --cgroup /batch")?;
    assert_eq!(again["events"][0]["total"], 12000);
    Ok(())
}

fn a_profile_that_go_wrote_opens() -> Result<()> {
    in_scratch()?;
    fs::write("heap.go", include_str!("heap.go"))?;
    command("go", "run heap.go").succeed()?;
    let report = json("report heap.pb.gz --by-function --sort alloc_space").report()?;
    assert_eq!(report.rows[0].function.as_deref(), Some("main.allocate"));
    assert_within("bytes", report.rows[0].value("alloc_space"), 100 << 20, 1.0);
    let total = report.total("alloc_objects");
    let top = pprof("-top -sample_index=alloc_objects heap.pb.gz")?;
    assert_contains(&top, &format!("of {total} total"));
    Ok(())
}

fn version_1_answers_every_filter() -> Result<()> {
    given_version_1()?;
    let answers = [
        ("", 27303),
        ("--pid 99", 6000),
        ("--comm cart-io", 21303),
        ("--cgroup /sys/fs/cgroup/shop/", 21303),
        ("--cgroup shop --cgroup /batch", 27303),
        ("--cgroup /sho", 0),
        ("--focus ^serve$", 21003),
        ("--ignore serve", 6300),
        ("--since 1s --until 2s", 9101),
        ("--since 2027-01-15T09:00:02+01:00", 9102),
    ];
    for (filter, cycles) in answers {
        let report = json(&format!("report v1.pb.gz -e Cycles --by-stack {filter}")).report()?;
        assert_eq!(
            (report.events.len(), report.total("cycles")),
            (1, cycles),
            "{filter}"
        );
    }
    let report =
        json("report v1.pb.gz -e instructions,cycles --since 2s -M cpi=cycles/instructions")
            .report()?;
    assert_eq!(
        (report.duration_ns, report.lost["samples"]),
        (1_000_000_000, 2)
    );
    assert_eq!(report.metrics["cpi"], Some(9102.0 / 15050.0));
    assert_eq!(report.rows[0].calls, Some(2));
    Ok(())
}

fn several_files_add_up() -> Result<()> {
    given_version_1()?;
    pmutrace("report v1.pb.gz --until 1s -e cycles -o first.pb.gz").succeed()?;
    pmutrace("report v1.pb.gz --since 2s -e instructions,cycles -o last.pb.gz").succeed()?;
    let apart = json("report last.pb.gz first.pb.gz --by-process").report()?;
    assert_eq!(
        (apart.total("cycles"), apart.total("instructions")),
        (18202, 15050)
    );
    assert_eq!((apart.duration_ns, apart.rows.len()), (2_000_000_000, 2));
    let at_once = json("report first.pb.gz first.pb.gz").report()?;
    assert_eq!(
        (at_once.total("cycles"), at_once.duration_ns),
        (18200, 1_000_000_000)
    );
    // One has no instructions, so a ratio would be of different times.
    assert!(apart.metrics.is_empty());
    let partly = printed("report last.pb.gz first.pb.gz")?;
    assert_contains(&partly, "instructions is a lower bound");
    let compared = printed("diff first.pb.gz last.pb.gz")?;
    assert_contains(&compared, "instructions is in only one");
    pmutrace("report v1.pb.gz v1.pb.gz -e cycles -o twice.pb.gz").succeed()?;
    let later = json("report twice.pb.gz --since 1s").report()?;
    assert_eq!(
        (later.total("cycles"), later.duration_ns),
        (36406, 2_000_000_000)
    );
    Ok(())
}

fn a_question_that_the_file_cannot_answer_is_an_error() -> Result<()> {
    given(&[("a.folded", "a 1")])?;
    given_version_1()?;
    let causes = [
        ("a.folded --by-cpu", "--by-cpu"),
        ("a.folded --since 1s", "--interval"),
        ("a.folded --by-cgroup", "no cgroups"),
        ("a.folded --pid 1", "no processes"),
        ("a.folded --by-line", "no source lines"),
        ("v1.pb.gz -e cache-misses", "cycles, instructions"),
        ("v1.pb.gz -M x=branches/cycles", "branches"),
        ("v1.pb.gz --since 1h", "no interval"),
    ];
    (causes.iter())
        .try_for_each(|(words, cause)| assert_refused(&format!("report {words}"), 2, cause))
}

fn a_bad_file_is_refused_with_its_cause() -> Result<()> {
    given(&[
        ("empty", ""),
        ("a.json", "{\"version\": 1}"),
        ("perf.data", "PERFILE2h"),
    ])?;
    given_version_1()?;
    fs::write("cut", &fs::read("v1.pb.gz")?[..400])?;
    fs::File::create("huge")?.set_len(1 << 36)?;
    fs::write("zeros", vec![0; 1 << 20])?;
    fs::write("one-line", vec![b'a'; 5 << 20])?;
    let causes = [
        ("empty", "it is empty"),
        ("a.json", "line 1"),
        ("perf.data", "perf script"),
        ("cut", "truncated"),
        ("huge", "too large"),
        ("zeros", "neither a pprof file"),
        ("one-line", "too long"),
        (".", "directory"),
    ];
    (causes.iter())
        .try_for_each(|(file, cause)| assert_refused(&format!("report {file}"), 2, cause))
}

fn a_url_is_read_with_the_token() -> Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let report = format!(
        "report http://{}/debug/pprof/profile?last=5",
        listener.local_addr()?
    );
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let lines = BufReader::new(&client).lines().map_while(Result::ok);
            let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
            let allowed = head.iter().any(|line| line.ends_with(": Bearer sesame"));
            let status = if allowed {
                "200 OK"
            } else {
                "401 Unauthorized"
            };
            write!(
                client,
                "HTTP/1.1 {status}\r\nContent-Length: 6\r\n\r\nmain 7"
            )
            .expect("it listens");
        }
    });
    assert_refused(&report, 2, "PMUTRACE_TOKEN")?;
    assert_eq!(
        json(&report)
            .env("PMUTRACE_TOKEN", "sesame\n")
            .report()?
            .total("samples"),
        7
    );
    Ok(())
}

fn frames_are_named_later_from_debug_files() -> Result<()> {
    in_scratch()?;
    command("objcopy", "--strip-all")
        .arg(workload_path())
        .arg("stripped")
        .succeed()?;
    pmutrace("-e page-faults -o a.pb.gz -- ./stripped split faults 4000 --rounds 1").succeed()?;
    fs::remove_file("stripped")?;
    fs::create_dir("debug")?;
    command("objcopy", "--only-keep-debug")
        .arg(workload_path())
        .arg("debug/any.debug")
        .succeed()?;
    let seventy =
        |words| Ok::<_, anyhow::Error>(json(words).report()?.under("seventy", "page-faults"));
    assert_eq!(seventy("report a.pb.gz --by-stack")?, 0);
    assert_within(
        "seventy",
        seventy("report a.pb.gz --by-stack --debug-dir debug")?,
        2800,
        25.0,
    );
    Ok(())
}
