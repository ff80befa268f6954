//! Opens a file, a URL or standard input, and tells its format from its first bytes.

use std::{
    env,
    fs::File,
    io::{self, BufRead, BufReader, ErrorKind, Read},
    path::Path,
    time::Duration,
};

use anyhow::{Result, bail, ensure};

use super::{
    folded,
    limits::{Budget, Gunzip, MAX_BYTES, TOO_LARGE},
    read::NOT_A_PROFILE,
    resolve::resolve,
};
use crate::{bad_input, http, profile::Profile};

const BUFFER_BYTES: usize = 128 << 10;
const SNIFFED_BYTES: u64 = 512;
const GZIP: [u8; 2] = [0x1f, 0x8b];
/// Holds the bearer token for a `serve` that asks for one.
const TOKEN: &str = "PMUTRACE_TOKEN";
/// For a server to answer, beyond the `seconds` that it is asked to measure.
const PATIENCE: Duration = Duration::from_secs(90);

/// `source` is a path, an `http` or `https` URL, or `-` for standard input.
pub fn open(source: &Path) -> Result<Profile> {
    let url = source.to_str().filter(|it| {
        let scheme = it
            .split_once("://")
            .map(|(scheme, _)| scheme.to_lowercase());
        matches!(scheme.as_deref(), Some("http" | "https"))
    });
    let profile = match url {
        Some(url) => download(url),
        None if source == "-" => read(io::stdin().lock()),
        None => read_file(source),
    };
    let name = url.map_or_else(|| source.display().to_string(), without_password);
    let mut profile = profile.map_err(|error| match error.downcast_ref::<io::Error>() {
        Some(error) if error.kind() == ErrorKind::UnexpectedEof => {
            bad_input!("cannot read {name}: it is truncated, or is not a profile; copy it again")
        }
        _ => bad_input!("cannot read {name}: {error}"),
    })?;
    if profile.target.is_empty() {
        profile.target = name;
    }
    Ok(profile)
}

fn without_password(url: &str) -> String {
    let (scheme, rest) = url.split_once("://").unwrap_or_default();
    let host = rest.split('/').next().and_then(|it| it.rfind('@'));
    format!("{scheme}://{}", &rest[host.map_or(0, |at| at + 1)..])
}

fn read_file(path: &Path) -> Result<Profile> {
    let file = File::open(path)?;
    ensure!(file.metadata()?.len() <= MAX_BYTES, TOO_LARGE);
    read(file)
}

fn download(url: &str) -> Result<Profile> {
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
        return read(body);
    }
    ensure!(
        status != 401,
        "the server answered {status}: put its token in {TOKEN}"
    );
    let mut reason = Vec::new();
    body.take(200).read_to_end(&mut reason)?;
    let reason = String::from_utf8_lossy(&reason);
    bail!(
        "the server answered {status}: {}",
        crate::output::text::safe(reason.trim())
    )
}

/// Reads pprof or folded stacks, gzipped or not.
pub fn read(input: impl Read) -> Result<Profile> {
    let (start, input) = sniff(input)?;
    if start.starts_with(&GZIP) {
        let (start, input) = sniff(Gunzip::new(input))?;
        return read_plain(&start, input);
    }
    read_plain(&start, input)
}

/// The first bytes, and a reader of all the bytes.
fn sniff(mut input: impl Read) -> io::Result<(Vec<u8>, impl BufRead)> {
    let mut start = Vec::new();
    input.by_ref().take(SNIFFED_BYTES).read_to_end(&mut start)?;
    let whole = io::Cursor::new(start.clone()).chain(input);
    Ok((start, BufReader::with_capacity(BUFFER_BYTES, whole)))
}

fn read_plain(start: &[u8], input: impl BufRead) -> Result<Profile> {
    let budget = &mut Budget::default();
    match start {
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => bail!("it is UTF-16 text: save it as UTF-8"),
        [0x7f, b'E', b'L', b'F', ..] => bail!(NOT_A_PROFILE),
        _ if start.starts_with(b"PERFILE2") => {
            bail!("it is perf's own format: fold the output of `perf script` first")
        }
        // pprof begins with a message's first number, tagged 8, or with an empty string's length.
        _ if start.iter().any(|byte| matches!(byte, 0 | 8)) => {
            resolve(&super::read::read(input, budget)?, budget)
        }
        _ => folded::read(input, budget),
    }
}
