//! Recordings that triggers and SIGUSR1 save.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use pmutrace_tests::*;

use super::{FAULTS, fault, serve};

pub fn tests() -> Vec<Test> {
    vec![
        e2e!(a_ratio_saves_the_time_before_and_after, Root),
        e2e!(sigusr1_saves_the_history, Root),
        e2e!(a_bad_trigger_is_refused_at_the_start, Root),
    ]
}

fn the_one_recording(folder: &Path, words: &str) -> Result<Report> {
    let files = Vec::from_iter(fs::read_dir(folder)?.flatten().map(|it| it.path()));
    ensure!(files.len() == 1, "saved: {files:?}");
    assert_eq!(files[0].metadata()?.permissions().mode() & 0o777, 0o600);
    json(&format!("report {words}")).arg(&files[0]).report()
}

fn a_ratio_saves_the_time_before_and_after() -> Result<()> {
    let (shop, folder) = (Cgroup::new("shop")?, tempdir()?);
    let (calm, wild) = (shop.child("calm")?, shop.child("wild")?);
    let (config, saved) = (
        folder.path().join("serve.toml"),
        folder.path().join("saved"),
    );
    let options = format!(
        "\u{feff}event = 'page-faults'\r\ncgroup = ['{}']\r\ninterval = '100ms'\r\nafter = '5m'\r\n\
         trigger = ['cpu-clock/page-faults < 50us and page-faults > 10k for 200ms in {}/']\r\n\
         save_dir = '{}'\r\nlisten = 'localhost:0'\r\n",
        shop.path,
        shop.dir.display(),
        saved.display()
    );
    fs::write(&config, options)?;
    let mut server = Server::start(Server::command("--config").arg(config))?;
    fault(&calm, 500)?;
    let storm = wild.workload("faults 1000000000").start()?;
    server.process.wait_for_line("The trigger")?;
    drop(storm);
    fault(&calm, 500)?;
    assert_eq!(
        server.scrape()?.starting("pmutrace_triggers_fired_total"),
        [1.0]
    );

    // The time after has not passed, and stopping must not lose the recording.
    server.process.signal(Signal::TERM)?;
    let said = server.process.finish()?.success()?.stderr;
    assert_contains(&said, &format!("fired for {}:", wild.path));
    let report = the_one_recording(&saved, "--by-cgroup")?;
    let of_calm = report.sum(FAULTS, |row| row.cgroup.as_ref() == Some(&calm.path));
    assert!((1000..1300).contains(&of_calm), "{of_calm}");
    assert!(report.total(FAULTS) > 3000);
    assert_contains(&format!("{:?}", report.other), "fired for");
    Ok(())
}

fn sigusr1_saves_the_history() -> Result<()> {
    let (cgroup, folder) = (Cgroup::new("signal")?, tempdir()?);
    let saved = folder.path().join("saved");
    let mut server = serve(
        &cgroup,
        &format!("--period 100 --save-dir {}", saved.display()),
    )?;
    fault(&cgroup, 20_000)?;

    // With a file in the folder's place saving fails, and serving goes on.
    fs::write(&saved, "")?;
    server.process.signal(Signal::USR1)?;
    server.process.wait_for_line("A recording was not saved")?;
    fs::remove_file(&saved)?;
    server.process.signal(Signal::USR1)?;
    server.process.wait_for_line("Wrote")?;
    let report = the_one_recording(&saved, "--by-stack")?;
    assert_within("toucher", report.under("toucher", FAULTS), 20_000, 3.0);
    assert_eq!(
        server.scrape()?.starting("pmutrace_recordings_total"),
        [1.0, 1.0]
    );
    Ok(())
}

fn a_bad_trigger_is_refused_at_the_start() -> Result<()> {
    let cgroup = Cgroup::new("unused")?;
    for (rule, cause) in [
        ("page-fualts > 1", "page-faults"),
        ("cs = 1", "< or >"),
        ("cs > 1 in /elsewhere", "not measured"),
    ] {
        let mut serve = Server::command(&format!("-d 1 --cgroup {} --trigger", cgroup.path));
        assert_contains(&serve.arg(rule).run()?.expect_status(2)?.stderr, cause);
    }
    Ok(())
}
