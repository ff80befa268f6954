//! What `serve` refuses, and clients that try its patience.

use std::{fs, io::Read, net::TcpStream};

use pmutrace_tests::*;

use super::{FAULTS, fault, serve};

pub fn tests() -> Vec<Test> {
    vec![
        e2e!(another_address_needs_a_token, Root, Program("unshare")),
        e2e!(requests_are_checked, Root),
        e2e!(slow_clients_stall_nothing, Root),
    ]
}

/// In a network namespace, so that nothing is exposed even if the guard fails.
fn another_address_needs_a_token() -> Result<()> {
    let cgroup = Cgroup::new("exposed")?;
    let run = |words| {
        let serve = format!(
            "serve --listen 0.0.0.0:0 -d 100ms --cgroup {} {words}",
            cgroup.path
        );
        command("unshare", "--net").around(&pmutrace(&serve)).run()
    };
    assert_contains(&run("")?.expect_status(2)?.stderr, "--token-file");
    assert_contains(
        &run("--token-file /dev/null")?.expect_status(2)?.stderr,
        "one token",
    );
    assert_contains(
        &run("--no-auth")?.expect_status(0)?.stderr,
        "http://0.0.0.0:",
    );
    Ok(())
}

fn requests_are_checked() -> Result<()> {
    let (cgroup, folder) = (Cgroup::new("guarded")?, tempdir()?);
    let file = folder.path().join("token");
    fs::write(&file, "\u{feff}0123456789abcdef\r\n")?;
    let server = serve(&cgroup, &format!("--token-file {}", file.display()))?;
    let (host, token) = ("Host: localhost", "Authorization: Bearer 0123456789abcdef");
    let long = format!("X-Filler: {}", "x".repeat(40_000));
    for (request, headers, status) in [
        ("GET /metrics", &[host, token][..], 200),
        ("GET /metrics", &[host], 401),
        (
            "GET /",
            &[host, "Authorization: Bearer 0123456789abcdeF"],
            401,
        ),
        ("GET /metrics", &["Host: other.example", token], 403),
        ("GET /metrics", &[token], 403),
        ("POST /metrics", &[host, token], 405),
        ("GET /etc/passwd", &[host, token], 404),
        ("GET /debug/pprof/profile?seconds=601", &[host, token], 400),
        ("GET /debug/pprof/profile?last=-1", &[host, token], 400),
        ("GET /metrics", &[host, token, &long], 431),
    ] {
        let response = Response::read(http_send(&server.address, request, headers)?)?;
        assert_eq!(
            response.status,
            status,
            "{request} {:.80}",
            headers.join(", ")
        );
    }
    Ok(())
}

fn slow_clients_stall_nothing() -> Result<()> {
    let cgroup = Cgroup::new("crowded")?;
    let server = serve(&cgroup, "")?;
    let at_rest = server.descriptors()?;
    let ask = || {
        let request = "GET /debug/pprof/profile?seconds=120";
        http_send(&server.address, request, &["Host: localhost"])
    };
    let patient = (0..32).map(|_| ask()).collect::<Result<Vec<_>>>()?;
    let status = || anyhow::Ok(server.get("/debug/pprof/profile?last=1")?.status);
    wait_until("the limit on profiles", || Ok(status()? == 429))?;
    let silent = (0..300).map(|_| TcpStream::connect(&server.address));
    let mut silent = silent.collect::<Result<Vec<_>, _>>()?;

    fault(&cgroup, 20_000)?;
    assert_within("faults", server.scrape()?.total(FAULTS), 20_000, 1.0);
    assert!(server.descriptors()? <= at_rest + 128 + 16);
    drop(patient);
    wait_until("room for a profile", || Ok(status()? == 200))?;
    assert_eq!(silent[299].read(&mut [0])?, 0, "the server hangs up");
    Ok(())
}
