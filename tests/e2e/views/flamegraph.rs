//! The flame graph, in Chromium.

use std::{env, fs};

use pmutrace_tests::*;

use super::*;

pub fn tests() -> Vec<Test> {
    vec![
        e2e!(
            zoom_search_and_invert_by_mouse_and_keyboard,
            Program("chromium")
        ),
        e2e!(events_owners_time_and_ratios, Program("chromium")),
        e2e!(a_difference_is_coloured_by_its_change, Program("chromium")),
    ]
}

/// Opens the page that pmutrace makes from `words`, takes the steps of `tests/page/user.js` in
/// turn, and compares what each sees.
fn assert_seen(words: &str, steps: &[(&str, &str)]) -> Result<()> {
    let page = printed(&format!("{words} --format flamegraph"))?;
    let user = include_str!("../../page/user.js");
    let (actions, expected): (Vec<&str>, Vec<&str>) = steps.iter().copied().unzip();
    let actions = actions.join(";\n");
    fs::write(
        "page.html",
        format!("{page}<script type=module>{user} act(() => {{ {actions} }})</script>"),
    )?;
    let offline = "--no-first-run --disable-background-networking --disable-component-update";
    let flags = format!(
        "--headless --no-sandbox --disable-gpu {offline} --user-data-dir=browser --dump-dom"
    );
    let mut browser = command("chromium", &flags);
    browser.args([
        "--host-resolver-rules=MAP * ~NOTFOUND",
        "--window-size=1000,1200",
    ]);
    let url = format!("file://{}/page.html", env::current_dir()?.display());
    let dom = browser.arg(url).succeed()?.stdout;
    let bytes = dom
        .split("SEEN ")
        .nth(1)
        .and_then(|it| it.split(' ').next());
    let bytes = bytes
        .context("the steps did not run")?
        .split(',')
        .map(str::parse);
    let seen: Vec<String> = serde_json::from_slice(&bytes.collect::<Result<Vec<u8>, _>>()?)?;
    assert_eq!(seen, expected);
    Ok(())
}

fn zoom_search_and_invert_by_mouse_and_keyboard() -> Result<()> {
    let markup = "</script><img src=x onerror=alert(1)><!--<script>";
    given(&[(
        "a.folded",
        &format!("main;a;copy 50\nmain;b;b;copy 30\nmain;{markup} 20\n"),
    )])?;
    let hover =
        |across, row| format!("mouse('#graph', 'mousemove', {across}, {row}); see('#details b')");
    let key = |key| format!("press('main', '{key}'); see('#details b')");
    assert_seen(
        "report a.folded",
        &[
            ("see('#status')", "100 samples"),
            (&hover(0.1, 2), markup),
            ("seeValue(document.images.length)", "0"),
            (&key("ArrowRight"), "a"),
            (&key("ArrowDown"), "copy"),
            ("see('#details span')", "50 samples (50.0%)"),
            (&key("ArrowUp"), "a"),
            (&key("Enter"), "a"),
            (&hover(0.95, 3), "copy"),
            (&key("Escape"), "all"),
            (&hover(0.95, 3), "b"),
            ("mouse('#graph', 'click', 0.95, 2); see('#details b')", "b"),
            (&hover(0.05, 4), "copy"),
            (
                "type('#search', '^b$'); see('#status')",
                "100 samples; 30.0% matches",
            ),
            ("see('tbody')", "0 0.0% 30 30.0% b"),
            (
                "type('#search', 'alert('); see('#status')",
                "100 samples; 20.0% matches",
            ),
            ("click('#reset'); see('tbody tr')", "80 80.0% 80 80.0% copy"),
            (
                "click('th:nth-child(3) button'); see('tbody tr')",
                "0 0.0% 100 100.0% main",
            ),
            (
                "click('#invert'); mouse('#graph', 'mousemove', 0.9, 1); see('#details')",
                "copy 80 samples (80.0%)",
            ),
            (&hover(0.9, 2), "b"),
            (
                "click('#theme'); seeValue(getComputedStyle(document.body).colorScheme)",
                "dark",
            ),
        ],
    )
}

fn events_owners_time_and_ratios() -> Result<()> {
    given_version_1()?;
    let drag = "mouse('#timeline', 'pointerdown', 0.5); mouse('#timeline', 'pointermove', 0.9); \
                mouse('#timeline', 'pointerup', 0.9); see('#status')";
    assert_seen(
        "report v1.pb.gz -e cycles,instructions",
        &[
            ("see('#notes li')", "Lost: 3 samples."),
            // From the left: [not sampled], [truncated] with an IPC of 0.5, and main with 2.
            ("seeTint(0.005, 1)", "grey"),
            ("seeTint(0.2, 1)", "blue"),
            ("seeTint(0.9, 1)", "red"),
            (
                "mouse('#graph', 'mousemove', 0.9, 1); see('#details span:nth-of-type(2)')",
                "ipc 2",
            ),
            (drag, "18,203 cycles, from 1 s to 3 s"),
            (
                "choose('Cgroup', '/batch'); see('#status')",
                "4,000 cycles, from 1 s to 3 s",
            ),
            (
                "press('#timeline', 'ArrowLeft'); see('#status')",
                "2,000 cycles, from 1 s to 2 s",
            ),
            (
                "click('#reset'); choose('Process', 'cart'); see('#status')",
                "21,303 cycles",
            ),
            (
                "choose('Width', 'instructions'); see('#status')",
                "42,150 instructions, running 50.0%",
            ),
        ],
    )
}

fn a_difference_is_coloured_by_its_change() -> Result<()> {
    given(&[
        ("before", "a 1000\nb 1000\nc 2000\n"),
        ("after", "a 2000\nb 1010\nc 1000\n"),
    ])?;
    assert_seen(
        "diff before after",
        &[
            ("seeTint(0.3, 1)", "red"),
            ("seeTint(0.6, 1)", "grey"),
            ("seeTint(0.9, 1)", "blue"),
            (
                "mouse('#graph', 'mousemove', 0.9, 1); see('#details span:nth-of-type(2)')",
                "change -1,000",
            ),
        ],
    )
}
