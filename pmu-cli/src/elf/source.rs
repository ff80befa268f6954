//! An open file that threads can share, and whose file system may stop answering.

use std::{
    fs::{File, Metadata},
    io::{self, Read, Seek, SeekFrom},
    mem,
    ops::Range,
    os::unix::fs::FileExt,
    sync::Arc,
};

use super::patience::{is_stuck, patiently};

#[derive(Clone, Debug)]
pub struct Source {
    file: Arc<File>,
    /// Dropped after `file`.
    remote: Option<Arc<Remote>>,
}

/// Holds the last reference to a file on a network or FUSE, since closing one waits too.
#[derive(Debug)]
struct Remote {
    device: u64,
    file: Option<Arc<File>>,
}

impl Drop for Remote {
    fn drop(&mut self) {
        let file = self.file.take();
        match is_stuck(self.device) {
            true => mem::forget(file),
            false => _ = patiently(self.device, move || Ok(file.map(drop))),
        }
    }
}

impl From<File> for Source {
    fn from(file: File) -> Self {
        Self::new(file, None)
    }
}

impl Source {
    pub(super) fn new(file: File, remote_device: Option<u64>) -> Self {
        let file = Arc::new(file);
        let remote = remote_device.map(|device| {
            let file = Some(Arc::clone(&file));
            Arc::new(Remote { device, file })
        });
        Self { file, remote }
    }

    /// Whether one is a clone of the other.
    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.file, &other.file)
    }

    pub fn metadata(&self) -> io::Result<Metadata> {
        let Some(remote) = &self.remote else {
            return self.file.metadata();
        };
        let file = Arc::clone(&self.file);
        patiently(remote.device, move || file.metadata())
    }

    pub fn bytes(&self, range: Range<u64>) -> Bytes {
        let source = self.clone();
        Bytes { source, range }
    }
}

impl FileExt for Source {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let Some(remote) = &self.remote else {
            return self.file.read_at(buffer, offset);
        };
        let (file, mut bytes) = (Arc::clone(&self.file), vec![0; buffer.len().min(1 << 20)]);
        let read = move || Ok((file.read_at(&mut bytes, offset)?, bytes));
        let (len, bytes) = patiently(remote.device, read)?;
        buffer[..len].copy_from_slice(&bytes[..len]);
        Ok(len)
    }

    fn write_at(&self, _: &[u8], _: u64) -> io::Result<usize> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

/// Reads a range of a file, without a file position that other threads would share.
#[derive(Clone)]
pub struct Bytes {
    pub source: Source,
    /// What is left.
    pub range: Range<u64>,
}

impl Read for Bytes {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let left = self.range.end.saturating_sub(self.range.start);
        let len = buffer.len().min(left as usize);
        let read = self.source.read_at(&mut buffer[..len], self.range.start)?;
        self.range.start += read as u64;
        Ok(read)
    }
}

impl Seek for Bytes {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let start = match to {
            SeekFrom::Start(start) => Some(start),
            SeekFrom::Current(by) => self.range.start.checked_add_signed(by),
            SeekFrom::End(by) => self.range.end.checked_add_signed(by),
        };
        self.range.start = start.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.range.start)
    }
}
