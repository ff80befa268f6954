//! Follows a growing file of code ranges. It keeps where each name is, not the name.

use std::{collections::BTreeMap, io::BufReader, ops::Range, os::unix::fs::FileExt};

use crate::elf::{Bytes, Source, before_nul};

const MAX_RANGES: usize = 1 << 20;
/// The most that one report reads. Of a longer perf map it is the end, which is the newest.
pub const MAX_BYTES_AT_ONCE: u64 = 256 << 20;
pub const MAX_NAME_BYTES: usize = 1024;

/// The index of a file.
#[derive(Default)]
pub struct Ranges {
    /// By start: the end, and the offset of the name in the file.
    code: BTreeMap<u64, (u64, u64)>,
    /// Where the next record begins.
    pub position: u64,
}

impl Ranges {
    /// New code takes the place of all that it overlaps.
    pub fn insert(&mut self, code: Range<u64>, name_offset: u64) {
        if code.is_empty() {
            return;
        }
        while let Some((&start, &(end, _))) = self.code.range(..code.end).next_back()
            && end > code.start
        {
            self.code.remove(&start);
        }
        if self.code.len() < MAX_RANGES {
            self.code.insert(code.start, (code.end, name_offset));
        }
    }

    pub fn name_offset(&self, address: u64) -> Option<u64> {
        let (_, &(end, name_offset)) = self.code.range(..=address).next_back()?;
        (address < end).then_some(name_offset)
    }
}

/// Reads records up to the file's length, from a reader that is at `Ranges::position`.
pub type Parser = fn(&mut BufReader<Bytes>, u64, &mut Ranges) -> Option<()>;

pub struct Followed {
    pub file: Source,
    parser: Parser,
    ranges: Ranges,
    /// The last bytes that were read. If they change, the file was written anew, as `jcmd` does.
    tail: Vec<u8>,
}

impl Followed {
    pub fn new(file: Source, parser: Parser) -> Self {
        Self {
            file,
            parser,
            ranges: Ranges::default(),
            tail: Vec::new(),
        }
    }

    pub fn catch_up(&mut self) -> Option<()> {
        if self.read_tail() != self.tail {
            self.ranges = Ranges::default();
        }
        let len = self.file.metadata().ok()?.len();
        let rest = self.file.bytes(self.ranges.position..len);
        let mut reader = BufReader::with_capacity(32 << 10, rest);
        (self.parser)(&mut reader, len, &mut self.ranges);
        self.tail = self.read_tail();
        Some(())
    }

    pub fn name(&self, address: u64) -> Option<String> {
        let mut bytes = [0; MAX_NAME_BYTES];
        self.file
            .read_at(&mut bytes, self.ranges.name_offset(address)?)
            .ok()?;
        let name = before_nul(&bytes)
            .split(|&byte| byte == b'\n')
            .next()?
            .trim_ascii();
        (!name.is_empty()).then(|| String::from_utf8_lossy(name).into_owned())
    }

    fn read_tail(&self) -> Vec<u8> {
        let start = self.ranges.position.saturating_sub(256);
        let mut tail = vec![0; (self.ranges.position - start) as usize];
        let read = self.file.read_at(&mut tail, start).unwrap_or(0);
        tail.truncate(read);
        tail
    }
}
