//! `pmutrace top`, in a real terminal.

use std::{fs, path::PathBuf, process::Command};

use pmutrace_tests::*;
use rustix::process::{Pid, kill_process};

pub fn tests() -> Vec<Test> {
    vec![
        e2e!(it_opens_a_cgroup_down_to_its_stacks, Root, Program("tmux")),
        e2e!(every_exit_restores_the_terminal, Root, Program("tmux")),
        e2e!(it_suspends_and_resumes, Root, Program("tmux")),
        e2e!(it_refuses_a_pipe, Root),
    ]
}

/// Notes the terminal's settings around top, and stays so that the screen can be read.
const SCRIPT: &str = r#"stty -g > before; sh -c 'echo $$ > pid; exec "$@"' sh "$@"; status=$?
stty -g > after; echo "ended with $status"; read -r _"#;

/// A tmux server of its own, with top in one 80x24 window.
struct Terminal {
    folder: tempfile::TempDir,
}

impl Terminal {
    fn start(words: &str) -> Result<Self> {
        Self::with_script(SCRIPT, words)
    }

    fn with_script(script: &str, words: &str) -> Result<Self> {
        let terminal = Self { folder: tempdir()? };
        let mut tmux = terminal.tmux("new-session -d -x 80 -y 24 sh -c");
        tmux.args([script, "sh"]).arg(pmutrace_path()).arg("top");
        tmux.args(words.split_whitespace()).succeed()?;
        Ok(terminal)
    }

    fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn tmux(&self, words: &str) -> Command {
        let mut tmux = command("tmux", &format!("-u -f /dev/null -S socket {words}"));
        tmux.current_dir(&self.folder);
        tmux
    }

    fn ask(&self, words: &str) -> Result<String> {
        Ok(self.tmux(words).succeed()?.stdout)
    }

    /// Presses keys, and waits for a screen with all of `parts`.
    fn after(&self, keys: &str, parts: &[&str]) -> Result<String> {
        self.ask(&format!("send-keys {keys}"))?;
        let mut screen = String::new();
        let shown = wait_until(&format!("{parts:?}"), || {
            screen = self.ask("capture-pane -p")?;
            Ok(parts.iter().all(|part| screen.contains(part)))
        });
        shown.with_context(|| screen.clone()).map(|()| screen)
    }

    fn assert_restored(&self, keys: &str) -> Result<String> {
        let screen = self.after(keys, &["ended with 0"])?;
        self.assert_as_before().map(|()| screen)
    }

    fn assert_as_before(&self) -> Result<()> {
        assert_eq!(
            fs::read(self.file("before"))?,
            fs::read(self.file("after"))?
        );
        assert_eq!(
            self.ask("display -p #{alternate_on}#{cursor_flag}")?,
            "01\n"
        );
        Ok(())
    }

    fn pid(&self) -> Result<Pid> {
        Pid::from_raw(fs::read_to_string(self.file("pid"))?.trim().parse()?).context("no pid")
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.ask("kill-server");
    }
}

fn it_opens_a_cgroup_down_to_its_stacks() -> Result<()> {
    let shop = Cgroup::new("shop")?;
    let cart = shop.child("cart\x1b[2J")?;
    let spinning = cart.workload("spin").start()?;
    // With hardware counters, the default events do not all fit in 80 columns.
    let events = if has_counters() {
        "-e cpu-clock,runqueue-wait"
    } else {
        ""
    };
    let flags = format!("{events} -I 200ms --cgroup {}", shop.path);
    let top = Terminal::start(&flags)?;
    top.after("", &["cart\\u{1b}[2J", "runqueue", "█", "q quit"])?;
    top.after("Down Enter", &[&format!("{} workload", spinning.pid())])?;
    top.after("Enter / spinner Enter", &["spin::spinner", "inclusive"])?;
    top.ask("resize-window -x 160 -y 50")?;
    top.after("Space Enter", &["PAUSED", "spin::spinner <"])?;
    top.after("Enter", &["spin::run", "main"])?;
    top.after("w", &["Wrote pmutrace-"])?;
    top.after("?", &["save the last five minutes"])?;

    let screen = top.assert_restored("q")?;
    let name = screen.split_whitespace().find(|it| it.ends_with(".pb.gz"));
    let saved = top.file(name.context("the file is not named")?);
    let report = json("report --by-stack").arg(saved).report()?;
    let first = &report.events[0].name;
    assert!(report.under("spinner", first) > report.total(first) / 2);
    Ok(())
}

fn every_exit_restores_the_terminal() -> Result<()> {
    let target = workload("--gate faults 1").gated()?;
    let start = |words: &str| Terminal::start(&format!("-I 100ms --pid {} {words}", target.pid()));
    let running = || start("").and_then(|top| top.after("", &["total"]).map(|_| top));
    running()?.assert_restored("C-c")?;
    start("-d 300ms")?.assert_restored("")?;
    for signal in [Signal::TERM, Signal::HUP, Signal::QUIT] {
        let top = running()?;
        kill_process(top.pid()?, signal)?;
        top.assert_restored("")?;
    }

    let hung_up = running()?;
    let stat = format!("/proc/{}/stat", hung_up.pid()?.as_raw_pid());
    drop(hung_up);
    let is_running = || fs::read_to_string(&stat).is_ok_and(|it| !it.contains(") Z "));
    wait_until("top to end with its terminal", || Ok(!is_running()))?;

    let top = running()?;
    target.finish()?;
    assert_contains(&top.assert_restored("")?, "Nothing is left");
    Ok(())
}

fn it_suspends_and_resumes() -> Result<()> {
    const JOB: &str = r#"set -m; stty -g > before; "$@"
        stty -g > after; echo "the shell is back"; read -r _
        fg > /dev/null; status=$?; stty -g > after; echo "ended with $status"; read -r _"#;
    let cgroup = Cgroup::new("suspended")?;
    let top = Terminal::with_script(JOB, &format!("-I 100ms --cgroup {}", cgroup.path))?;
    top.after("", &["total"])?;
    top.after("C-z", &["the shell is back"])?;
    top.assert_as_before()?;
    top.after("Enter", &["total", "q quit"])?;
    top.after("C-l ?", &["ctrl-z suspends"])?;
    top.assert_restored("q").map(drop)
}

fn it_refuses_a_pipe() -> Result<()> {
    let cgroup = Cgroup::new("unused")?;
    let output = pmutrace(&format!("top -d 1 --cgroup {}", cgroup.path)).run()?;
    assert_contains(&output.expect_status(2)?.stderr, "--interval");
    Ok(())
}
