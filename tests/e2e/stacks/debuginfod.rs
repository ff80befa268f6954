//! Debug files from a server on loopback.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    thread,
};

use pmutrace_tests::*;

use super::{
    names::{INLINED, RUN},
    support::*,
};

pub fn tests() -> Vec<Test> {
    vec![
        e2e!(a_file_is_fetched_and_then_cached, Root, GCC),
        e2e!(a_wrong_file_is_refused, Root, GCC),
        e2e!(a_silent_server_does_not_hang_the_report, Root, GCC),
    ]
}

/// Answers with `body` for one build id, and with 404 for the rest.
fn serve(build_id: String, body: Vec<u8>) -> Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let url = format!("http://{}/", listener.local_addr()?);
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let lines = BufReader::new(&client).lines().map_while(Result::ok);
            let request: String = lines.take_while(|line| !line.is_empty()).collect();
            let known = request.starts_with(&format!("GET /buildid/{build_id}/debuginfo "));
            let (status, body) = if known {
                (200, &body[..])
            } else {
                (404, &[][..])
            };
            let head = format!(
                "HTTP/1.1 {status} X\r\nContent-Length: {}\r\n\r\n",
                body.len()
            );
            let _ = client.write_all(&[head.as_bytes(), body].concat());
        }
    });
    Ok(url)
}

fn measure(folder: &Folder, url: &str, seconds: u32) -> Result<Output> {
    let mut pmutrace = folder.pmutrace("");
    pmutrace
        .env("DEBUGINFOD_URLS", url)
        .env("DEBUGINFOD_CACHE_PATH", folder.path("cache"));
    pmutrace
        .env("DEBUGINFOD_TIMEOUT", seconds.to_string())
        .env("NO_PROXY", "*");
    pmutrace.around(&shell(RUN)).run()
}

fn stripped_shop() -> Result<Folder> {
    let folder = Folder::with_shop("-g")?;
    folder.split_debug_file()?;
    Ok(folder)
}

fn a_file_is_fetched_and_then_cached() -> Result<()> {
    let folder = stripped_shop()?;
    let empty = serve(String::new(), Vec::new())?;
    let full = serve(folder.build_id()?, fs::read(folder.path("shop.debug"))?)?;
    assert_spent(
        &measure(&folder, &format!("{empty} {full}"), 30)?.report()?,
        INLINED,
        50,
    );
    assert_spent(&measure(&folder, &empty, 30)?.report()?, INLINED, 50);
    Ok(())
}

fn a_wrong_file_is_refused() -> Result<()> {
    let folder = stripped_shop()?;
    folder.build("other", "-g -DHOT=other")?;
    let url = serve(folder.build_id()?, fs::read(folder.path("other"))?)?;
    let output = measure(&folder, &url, 30)?;
    assert_never(&output.report()?, &["other"]);
    assert_contains(&said(&output), "wrong file");
    assert_eq!(fs::read_dir(folder.path("cache"))?.count(), 0);
    Ok(())
}

fn a_silent_server_does_not_hang_the_report() -> Result<()> {
    let silent = TcpListener::bind("127.0.0.1:0")?;
    let output = measure(
        &stripped_shop()?,
        &format!("http://{}", silent.local_addr()?),
        1,
    )?;
    assert_spent(&output.report()?, &["shop+0x*"], 50);
    assert_contains(&said(&output), "DEBUGINFOD_TIMEOUT");
    Ok(())
}
