//! `/tmp/perf-PID.map`: lines of `START SIZE NAME`, with the numbers in hex.

use std::{
    io::{BufRead, BufReader, Read, Seek, SeekFrom},
    ops::Range,
};

use super::ranges::{MAX_BYTES_AT_ONCE, MAX_NAME_BYTES, Ranges};
use crate::elf::Bytes;

pub fn read(reader: &mut BufReader<Bytes>, len: u64, ranges: &mut Ranges) -> Option<()> {
    let newest = len.saturating_sub(MAX_BYTES_AT_ONCE);
    let skips = ranges.position < newest;
    if skips {
        ranges.position = reader.seek(SeekFrom::Start(newest)).ok()?;
    }
    let mut reader = reader.take(len.checked_sub(ranges.position)?);
    if skips {
        ranges.position += reader.skip_until(b'\n').ok()? as u64;
    }
    let mut line = Vec::new();
    loop {
        line.clear();
        let mut line_len = (&mut reader)
            .take(MAX_NAME_BYTES as u64)
            .read_until(b'\n', &mut line)
            .ok()?;
        if let Some((code, name)) = parse(&line) {
            ranges.insert(code, ranges.position + name as u64);
        }
        if !line.ends_with(b"\n") {
            // A last line without its end counts, and is read again in case it grows.
            (line_len == MAX_NAME_BYTES).then_some(())?;
            line_len += reader.skip_until(b'\n').ok()?;
        }
        ranges.position += line_len as u64;
    }
}

/// The code, and where in the line its name begins.
fn parse(line: &[u8]) -> Option<(Range<u64>, usize)> {
    let mut rest = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
    let mut number = || {
        let text = rest.trim_ascii_start();
        let digits;
        (digits, rest) = text.split_at(text.iter().position(|byte| b" \t".contains(byte))?);
        let digits = str::from_utf8(digits).ok()?;
        let bare = digits.strip_prefix("0x").or(digits.strip_prefix("0X"));
        u64::from_str_radix(bare.unwrap_or(digits), 16).ok()
    };
    let (start, size) = (number()?, number()?);
    Some((start..start.checked_add(size)?, line.len() - rest.len()))
}
