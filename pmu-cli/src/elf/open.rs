//! Opens paths that another user chose, without waiting and without leaving that user's root.

use std::{
    fs::{File, Metadata},
    io::{self, Read},
    os::{
        fd::{AsFd, AsRawFd, OwnedFd},
        unix::fs::OpenOptionsExt,
    },
    path::Path,
};

use rustix::fs::{AtFlags, MemfdFlags, Mode, OFlags, ResolveFlags, StatxFlags};

const LOCATE: OFlags = OFlags::PATH.union(OFlags::CLOEXEC);

/// A folder that stands for `/`: no symlink or `..` leads out of it.
#[derive(Debug)]
pub struct Root(OwnedFd);

impl Root {
    pub fn own() -> Option<Self> {
        Self::at("/")
    }

    pub fn of(pid: u32) -> Option<Self> {
        Self::at(&format!("/proc/{pid}/root"))
    }

    fn at(path: &str) -> Option<Self> {
        rustix::fs::open(path, LOCATE, Mode::empty()).ok().map(Self)
    }

    /// Whether paths mean the same here as they do to pmutrace.
    pub fn is_own(&self) -> bool {
        let identity = |path| {
            let wanted = StatxFlags::INO | StatxFlags::MNT_ID;
            let status = rustix::fs::statx(&self.0, path, AtFlags::EMPTY_PATH, wanted).ok()?;
            Some((status.stx_mnt_id, status.stx_ino))
        };
        identity("").is_some_and(|this| Some(this) == identity("/"))
    }

    pub fn folder(&self, path: &Path) -> Option<Self> {
        self.resolve(path, OFlags::DIRECTORY).map(Self)
    }

    pub fn find(&self, path: &Path) -> Option<Found> {
        Found::regular(self.resolve(path, OFlags::empty())?)
    }

    /// Like `find`, but the file itself must not be a symlink.
    pub fn find_unlinked(&self, path: &Path) -> Option<Found> {
        Found::regular(self.resolve(path, OFlags::NOFOLLOW)?)
    }

    fn resolve(&self, path: &Path, flags: OFlags) -> Option<OwnedFd> {
        let confined = ResolveFlags::IN_ROOT | ResolveFlags::NO_MAGICLINKS;
        // The kernel asks for another try when any rename or mount raced with a `..`.
        (0..4)
            .map(|_| rustix::fs::openat2(&self.0, path, LOCATE | flags, Mode::empty(), confined))
            .find(|result| !matches!(result, Err(rustix::io::Errno::AGAIN)))?
            .ok()
    }
}

/// A regular file that is not yet open, since opening a FIFO waits and opening a device acts.
pub struct Found {
    handle: File,
    pub metadata: Metadata,
}

impl Found {
    /// For a path that the user or the kernel gave.
    pub fn at(path: impl AsRef<Path>) -> Option<Self> {
        Self::regular(rustix::fs::open(path.as_ref(), LOCATE, Mode::empty()).ok()?)
    }

    fn regular(handle: OwnedFd) -> Option<Self> {
        let handle = File::from(handle);
        let metadata = handle.metadata().ok().filter(Metadata::is_file)?;
        Some(Self { handle, metadata })
    }

    /// The magic number of the file system.
    pub fn file_system(&self) -> Option<u32> {
        Some(rustix::fs::fstatfs(&self.handle).ok()?.f_type as u32)
    }

    pub fn open(&self) -> Option<File> {
        // Reading some files of /proc and /sys waits, or consumes what it reads. They have no size.
        (self.metadata.len() > 0).then(|| self.open_even_if_empty())?
    }

    pub fn open_even_if_empty(&self) -> Option<File> {
        // Without O_NONBLOCK, the owner of a lease could hold up the open.
        let mut options = File::options();
        options.read(true).custom_flags(libc::O_NONBLOCK);
        options.open(path_of(&self.handle)).ok()
    }
}

/// A path that leads to an open file, whatever became of its name.
pub fn path_of(file: impl AsFd) -> String {
    format!("/proc/self/fd/{}", file.as_fd().as_raw_fd())
}

/// A file that nobody else can change.
pub fn private_copy(mut contents: impl Read) -> io::Result<File> {
    let mut copy = File::from(rustix::fs::memfd_create("pmutrace", MemfdFlags::CLOEXEC)?);
    io::copy(&mut contents, &mut copy)?;
    Ok(copy)
}
