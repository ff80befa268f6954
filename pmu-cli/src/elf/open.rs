//! Opens paths that another user chose, without waiting and without leaving that user's root.

use std::{
    fs::{File, Metadata},
    hash::BuildHasher,
    io::{self, Read},
    os::{
        fd::{AsFd, AsRawFd, OwnedFd},
        unix::fs::{MetadataExt, OpenOptionsExt},
    },
    path::{Path, PathBuf},
    sync::Arc,
};

use rustix::fs::{AtFlags, MemfdFlags, Mode, OFlags, ResolveFlags, StatxFlags};

use super::{Elf, Source, patience::patiently};

const LOCATE: OFlags = OFlags::PATH.union(OFlags::CLOEXEC);
const AS_CACHED: AtFlags = AtFlags::EMPTY_PATH.union(AtFlags::STATX_DONT_SYNC);
/// File systems that wait for another machine or process: FUSE, NFS, Ceph, SMB in two versions, 9P,
/// AFS in two, and Lustre.
const REMOTE: [u32; 9] = [
    0x6573_5546,
    0x6969,
    0x00c3_6400,
    0xff53_4d42,
    0xfe53_4d42,
    0x0102_1997,
    0x5346_414f,
    0x6b41_4653,
    0x0bd0_0bd0,
];

/// A folder that stands for `/`: no symlink or `..` leads out of it.
#[derive(Debug)]
pub struct Root(Arc<OwnedFd>);

impl Root {
    pub fn own() -> Option<Self> {
        Self::at("/")
    }

    pub fn of(pid: u32) -> Option<Self> {
        Self::at(&format!("/proc/{pid}/root"))
    }

    fn at(path: &str) -> Option<Self> {
        Some(Self(
            rustix::fs::open(path, LOCATE, Mode::empty()).ok()?.into(),
        ))
    }

    /// Whether paths mean the same here as they do to pmutrace.
    pub fn is_own(&self) -> bool {
        let identity = |path| {
            let wanted = StatxFlags::INO | StatxFlags::MNT_ID;
            let status = rustix::fs::statx(&self.0, path, AS_CACHED, wanted).ok()?;
            Some((status.stx_mnt_id, status.stx_ino))
        };
        identity("").is_some_and(|this| Some(this) == identity("/"))
    }

    pub fn folder(&self, path: &Path) -> Option<Self> {
        Some(Self(self.resolve(path, OFlags::DIRECTORY)?.into()))
    }

    pub fn find(&self, path: &Path) -> Option<Found> {
        Found::regular(self.resolve(path, OFlags::empty())?)
    }

    /// Like `find`, but the file itself must not be a symlink.
    pub fn find_unlinked(&self, path: &Path) -> Option<Found> {
        Found::regular(self.resolve(path, OFlags::NOFOLLOW)?)
    }

    /// Where a file that was found here lies, without symlinks.
    pub fn path_to(&self, found: &Found) -> Option<PathBuf> {
        let real = |file| std::fs::read_link(file).ok();
        let (root, file) = (real(path_of(&self.0))?, real(path_of(&found.handle))?);
        Some(Path::new("/").join(file.strip_prefix(root).ok()?))
    }

    fn resolve(&self, path: &Path, flags: OFlags) -> Option<OwnedFd> {
        let (root, owned) = (Arc::clone(&self.0), path.to_owned());
        let open = move |more| {
            let confined = ResolveFlags::IN_ROOT | ResolveFlags::NO_MAGICLINKS | more;
            let result =
                rustix::fs::openat2(&root, &owned, LOCATE | flags, Mode::empty(), confined);
            Some(result).filter(|result| !matches!(result, Err(rustix::io::Errno::AGAIN)))
        };
        if let Some(result) = open(ResolveFlags::CACHED) {
            return result.ok();
        }
        // The mount on the way is unknown, so paths that begin alike are taken to share it.
        let start = PathBuf::from_iter(path.components().take(3));
        let place = foldhash::fast::FixedState::default().hash_one(start);
        // The kernel asks for another try when any rename or mount raced with a `..`.
        let tries = move || Ok((0..4).find_map(|_| open(ResolveFlags::empty())));
        patiently(place, tries).ok()??.ok()
    }
}

/// A regular file that is not yet open, since opening a FIFO waits and opening a device acts.
pub struct Found {
    handle: Arc<File>,
    pub metadata: Metadata,
    /// The magic number of a file system that has no disk of its own.
    pub file_system: Option<u32>,
}

impl Found {
    /// For a path that the user or the kernel gave.
    pub fn at(path: impl AsRef<Path>) -> Option<Self> {
        Self::regular(rustix::fs::open(path.as_ref(), LOCATE, Mode::empty()).ok()?)
    }

    fn regular(handle: OwnedFd) -> Option<Self> {
        let cached = rustix::fs::statx(&handle, "", AS_CACHED, StatxFlags::empty()).ok()?;
        let has_disk = cached.stx_dev_major != 0;
        let look = move || {
            let handle = File::from(handle);
            let status = (!has_disk).then(|| rustix::fs::fstatfs(&handle));
            Ok(Self {
                file_system: status.transpose()?.map(|status| status.f_type as u32),
                metadata: handle.metadata()?,
                handle: handle.into(),
            })
        };
        let device = rustix::fs::makedev(cached.stx_dev_major, cached.stx_dev_minor);
        let found = if has_disk {
            look()
        } else {
            patiently(device, look)
        };
        found.ok().filter(|found| found.metadata.is_file())
    }

    pub fn open(&self) -> io::Result<Source> {
        // Reading some files of /proc and /sys waits, or consumes what it reads. They have no size.
        match self.metadata.len() {
            0 => Err(io::Error::other("it is empty")),
            _ => self.open_even_if_empty(),
        }
    }

    pub fn open_even_if_empty(&self) -> io::Result<Source> {
        let handle = Arc::clone(&self.handle);
        // Without O_NONBLOCK, the owner of a lease could hold up the open.
        let mut options = File::options();
        options.read(true).custom_flags(libc::O_NONBLOCK);
        let open = move || options.open(path_of(&handle));
        let device = self.metadata.dev();
        match self.file_system.is_some_and(|kind| REMOTE.contains(&kind)) {
            true => Ok(Source::new(patiently(device, open)?, Some(device))),
            false => Ok(open()?.into()),
        }
    }

    pub fn elf(&self) -> Option<Elf> {
        Elf::parse(self.open().ok()?)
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
