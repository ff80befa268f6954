//! Fetches a profile from a URL.

use std::{env, io::Read, path::Path, time::Duration};

use anyhow::{Result, bail, ensure};

use crate::{http, output::text::safe};

/// Holds the bearer token for a `serve` that asks for one.
const TOKEN: &str = "PMUTRACE_TOKEN";
/// For a server to answer, beyond the `seconds` that it is asked to measure.
const PATIENCE: Duration = Duration::from_secs(90);

pub fn as_url(source: &Path) -> Option<&str> {
    let text = source.to_str()?;
    let scheme = text.split_once("://")?.0.to_lowercase();
    matches!(&*scheme, "http" | "https").then_some(text)
}

pub fn without_password(url: &str) -> String {
    let (scheme, rest) = url.split_once("://").unwrap_or_default();
    let host = rest.split('/').next().and_then(|it| it.rfind('@'));
    format!("{scheme}://{}", &rest[host.map_or(0, |at| at + 1)..])
}

pub fn get(url: &str) -> Result<impl Read> {
    let seconds = url
        .split(['?', '&'])
        .find_map(|it| it.strip_prefix("seconds=")?.parse::<u32>().ok());
    let timeout = PATIENCE + Duration::from_secs(seconds.unwrap_or(0).into());
    let mut request = http::get(url, timeout)
        .config()
        .http_status_as_error(false)
        .build();
    if let Some(token) = env::var(TOKEN).ok().filter(|it| !it.trim().is_empty()) {
        request = request.header("Authorization", format!("Bearer {}", token.trim()));
    }
    let response = request.call()?;
    let status = response.status();
    let body = response.into_body().into_reader();
    if status.is_success() {
        return Ok(body);
    }
    ensure!(
        status != 401,
        "the server answered {status}: put its token in {TOKEN}"
    );
    let mut reason = Vec::new();
    body.take(200).read_to_end(&mut reason)?;
    let reason = String::from_utf8_lossy(&reason);
    bail!("the server answered {status}: {}", safe(reason.trim()))
}
