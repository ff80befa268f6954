//! Reads files that other programs own, and that may be missing, half written or not files at all.

use std::{
    collections::HashMap,
    fs::{self, File},
    io::Read,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use serde::de::DeserializeOwned;

use super::Identity;

/// Podman's list of containers takes about 1 KiB for each.
const MAX_FILE_BYTES: u64 = 64 << 20;
/// File times are coarse, so a change this recent may be followed by another with the same time.
const SETTLED: Duration = Duration::from_millis(50);

pub fn text(path: &Path) -> Option<String> {
    // A rootless runtime's files are its user's, who could leave a pipe there.
    let mut options = File::options();
    let options = options.read(true).custom_flags(libc::O_NONBLOCK);
    fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
    let mut text = String::new();
    let mut file = options.open(path).ok()?.take(MAX_FILE_BYTES);
    file.read_to_string(&mut text).ok()?;
    Some(text)
}

pub fn json<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_str(&text(path)?).ok()
}

pub type Listing = HashMap<String, Identity>;

/// Files and directories that list many containers. Each is read again only after it changed.
#[derive(Default)]
pub struct Listings(HashMap<PathBuf, (Option<SystemTime>, Listing)>);

impl Listings {
    pub fn find(
        &mut self,
        path: &Path,
        key: &str,
        read: impl FnOnce(&Path) -> Listing,
    ) -> Option<Identity> {
        let modified = fs::metadata(path).and_then(|file| file.modified()).ok()?;
        let (read_at, listing) = self.0.entry(path.to_owned()).or_default();
        if *read_at != Some(modified) {
            let recent = modified.elapsed().is_ok_and(|age| age < SETTLED);
            *read_at = (!recent).then_some(modified);
            *listing = read(path);
        }
        listing.get(key).cloned()
    }
}
