//! What a file may ask of the machine that reads it.

use std::io::{self, BufRead, Read};

use anyhow::{Result, ensure};
use flate2::bufread::MultiGzDecoder;

/// A file's size, and the memory for what is in it. A million stacks take about 300 MB.
pub const MAX_BYTES: u64 = 4 << 30;
/// A line of folded stacks, or a pprof message other than a string.
pub const MAX_ITEM_BYTES: u64 = 4 << 20;
/// A pprof string. pmutrace's comment grows with spans and intervals.
pub const MAX_STRING_BYTES: u64 = 1 << 30;
/// Profiles compress by 5 to 50 times, and runs of one byte by 1,000.
const MAX_EXPANSION: u64 = 400;
const FREE_EXPANSION_BYTES: u64 = 16 << 20;

pub const TOO_LARGE: &str = "it is too large: pmutrace reads up to 4 GiB, after decompression";

/// Sums the memory that is kept while a file is read.
#[derive(Default)]
pub struct Budget(u64);

impl Budget {
    pub fn spend(&mut self, bytes: usize) -> Result<()> {
        self.0 += bytes as u64;
        ensure!(self.0 <= MAX_BYTES, TOO_LARGE);
        Ok(())
    }
}

/// Decompresses, and refuses a file that expands as no profile does.
pub struct Gunzip<R> {
    decoder: MultiGzDecoder<io::Take<R>>,
    expanded: u64,
}

impl<R: BufRead> Gunzip<R> {
    pub fn new(compressed: R) -> Self {
        Self {
            decoder: MultiGzDecoder::new(compressed.take(u64::MAX)),
            expanded: 0,
        }
    }
}

impl<R: BufRead> Read for Gunzip<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.decoder.read(buffer)?;
        self.expanded += length as u64;
        let consumed = u64::MAX - self.decoder.get_ref().limit();
        if self.expanded > FREE_EXPANSION_BYTES + MAX_EXPANSION * consumed {
            return Err(io::Error::other(format!(
                "it is too large: it expands more than {MAX_EXPANSION} times, as no profile does"
            )));
        }
        Ok(length)
    }
}
