//! Lets gimli parse a section that is not all in memory.

use std::{borrow::Cow, fmt, ptr};

use gimli::{Error, LittleEndian, Reader as _, ReaderOffsetId, Result};

use super::Section;

/// No name or path is longer. Mangled C++ names come closest.
const MAX_STRING_BYTES: usize = 64 << 10;

#[derive(Clone, Copy)]
pub struct Reader<'a> {
    section: &'a Section,
    /// The start of what is left, as far as it is known to be in memory.
    ready: &'a [u8],
    offset: usize,
    end: usize,
}

impl Section {
    pub fn reader(&self) -> Reader<'_> {
        Reader {
            section: self,
            ready: &[],
            offset: 0,
            end: self.len(),
        }
    }

    /// A reader from `offset` to the end.
    pub fn at(&self, offset: usize) -> Option<Reader<'_>> {
        let mut reader = self.reader();
        reader.skip(offset).ok()?;
        Some(reader)
    }

    pub fn string_at(&self, offset: usize) -> Option<Cow<'_, str>> {
        self.at(offset)?
            .read_null_terminated_slice()
            .ok()?
            .text()
            .ok()
    }
}

impl<'a> Reader<'a> {
    fn cut_short(&self) -> Error {
        Error::UnexpectedEof(self.offset_id())
    }

    /// Takes the next bytes that lie together: at least one, and at most `limit`.
    fn take_run(&mut self, limit: usize) -> Result<&'a [u8]> {
        if self.ready.is_empty() {
            let page = (self.offset < self.end).then(|| self.section.bytes_from(self.offset));
            let page = page.flatten().ok_or_else(|| self.cut_short())?;
            self.ready = &page[..page.len().min(self.len())];
        }
        let (run, rest) = self.ready.split_at(limit.min(self.ready.len()));
        self.ready = rest;
        self.offset += run.len();
        Ok(run)
    }

    #[cold]
    fn read_across_pages(&mut self, mut buffer: &mut [u8]) -> Result<()> {
        while !buffer.is_empty() {
            let run = self.take_run(buffer.len())?;
            buffer[..run.len()].copy_from_slice(run);
            buffer = &mut buffer[run.len()..];
        }
        Ok(())
    }

    fn contents(mut self) -> Result<Cow<'a, [u8]>> {
        if self.ready.len() == self.len() {
            return Ok(self.ready.into());
        }
        let mut bytes = vec![0; self.len().min(MAX_STRING_BYTES)];
        self.read_slice(&mut bytes)?;
        Ok(bytes.into())
    }

    pub fn text(self) -> Result<Cow<'a, str>> {
        Ok(match self.contents()? {
            Cow::Borrowed(bytes) => String::from_utf8_lossy(bytes),
            Cow::Owned(bytes) => String::from_utf8_lossy(&bytes).into_owned().into(),
        })
    }
}

impl fmt::Debug for Reader<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.offset..self.end)
    }
}

impl gimli::Reader for Reader<'_> {
    type Endian = LittleEndian;
    type Offset = usize;

    fn endian(&self) -> LittleEndian {
        LittleEndian
    }

    #[inline]
    fn len(&self) -> usize {
        self.end - self.offset
    }

    fn empty(&mut self) {
        (self.ready, self.offset) = (&[], self.end);
    }

    fn truncate(&mut self, len: usize) -> Result<()> {
        if len > self.len() {
            return Err(self.cut_short());
        }
        self.end = self.offset + len;
        self.ready = &self.ready[..len.min(self.ready.len())];
        Ok(())
    }

    fn offset_from(&self, base: &Self) -> usize {
        debug_assert!(ptr::eq(self.section, base.section));
        self.offset - base.offset
    }

    fn offset_id(&self) -> ReaderOffsetId {
        ReaderOffsetId(self.offset as u64)
    }

    fn lookup_offset_id(&self, _: ReaderOffsetId) -> Option<usize> {
        None
    }

    fn find(&self, byte: u8) -> Result<usize> {
        let (mut rest, mut passed) = (*self, 0);
        while passed < MAX_STRING_BYTES {
            let run = rest.take_run(usize::MAX)?;
            if let Some(position) = run.iter().position(|&other| other == byte) {
                return Ok(passed + position);
            }
            passed += run.len();
        }
        Err(self.cut_short())
    }

    #[inline]
    fn skip(&mut self, len: usize) -> Result<()> {
        if len > self.len() {
            return Err(self.cut_short());
        }
        self.offset += len;
        self.ready = self.ready.get(len..).unwrap_or_default();
        Ok(())
    }

    fn split(&mut self, len: usize) -> Result<Self> {
        let mut first = *self;
        first.truncate(len)?;
        self.skip(len)?;
        Ok(first)
    }

    fn to_slice(&self) -> Result<Cow<'_, [u8]>> {
        self.contents()
    }

    fn to_string(&self) -> Result<Cow<'_, str>> {
        self.text()
    }

    fn to_string_lossy(&self) -> Result<Cow<'_, str>> {
        self.text()
    }

    #[inline]
    fn read_slice(&mut self, buffer: &mut [u8]) -> Result<()> {
        let Some((bytes, rest)) = self.ready.split_at_checked(buffer.len()) else {
            return self.read_across_pages(buffer);
        };
        buffer.copy_from_slice(bytes);
        self.ready = rest;
        self.offset += bytes.len();
        Ok(())
    }
}
