//! Opens a file, a URL or standard input, and tells its format from its first bytes.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, ErrorKind, Read},
    path::Path,
};

use anyhow::{Result, bail, ensure};

use super::{
    download, folded,
    limits::{Budget, Gunzip, MAX_BYTES, TOO_LARGE},
    read::NOT_A_PROFILE,
    resolve::resolve,
};
use crate::{bad_input, profile::Profile};

const BUFFER_BYTES: usize = 128 << 10;
const SNIFFED_BYTES: u64 = 512;
const GZIP: [u8; 2] = [0x1f, 0x8b];

/// `source` is a path, an `http` or `https` URL, or `-` for standard input.
pub fn open(source: &Path) -> Result<Profile> {
    let profile = match download::as_url(source) {
        Some(url) => download::get(url).and_then(read),
        None if source == "-" => read(io::stdin().lock()),
        None => read_file(source),
    };
    let name = name_of(source);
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

/// For messages, which must not show a URL's password.
pub fn name_of(source: &Path) -> String {
    download::as_url(source)
        .map_or_else(|| source.display().to_string(), download::without_password)
}

fn read_file(path: &Path) -> Result<Profile> {
    let file = File::open(path)?;
    ensure!(file.metadata()?.len() <= MAX_BYTES, TOO_LARGE);
    read(file)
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
            resolve(super::read::read(input, budget)?, budget)
        }
        _ => folded::read(input, budget),
    }
}
