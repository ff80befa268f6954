//! The folder of saved recordings, held under a size by removing the oldest.

use std::{
    fs::{self, DirBuilder},
    io::Write,
    os::unix::fs::DirBuilderExt,
    path::PathBuf,
};

use anyhow::{Context, Result, ensure};
use jiff::{Timestamp, civil::DateTime};

use crate::output::write_file;

/// Names sort by time.
const TIME_FORMAT: &str = "%Y%m%dT%H%M%S%.3fZ";

#[derive(Clone, Copy)]
pub enum Cause {
    Trigger,
    Signal,
}

impl Cause {
    fn suffix(self) -> &'static str {
        match self {
            Self::Trigger => "-trigger.pb.gz",
            Self::Signal => "-signal.pb.gz",
        }
    }
}

#[derive(Clone)]
pub struct Archive {
    pub folder: PathBuf,
    pub max_bytes: u64,
}

impl Archive {
    /// Makes the folder, and proves that files can be written there.
    pub fn prepare(&self) -> Result<()> {
        (DirBuilder::new().recursive(true).mode(0o700))
            .create(&self.folder)
            .and_then(|()| tempfile::tempfile_in(&self.folder).map(drop))
            .with_context(|| {
                let folder = self.folder.display();
                format!("cannot save recordings in {folder}; name another with --save-dir")
            })
    }

    /// Older recordings go only once the new one is safe.
    pub fn save(&self, at: Timestamp, cause: Cause, recording: &[u8]) -> Result<PathBuf> {
        ensure!(
            recording.len() as u64 <= self.max_bytes,
            "it has {} bytes; raise --save-limit",
            recording.len()
        );
        self.prepare()?;
        let name = format!("{}{}", at.strftime(TIME_FORMAT), cause.suffix());
        let path = self.folder.join(&name);
        write_file(&path, |out| out.write_all(recording))?;
        self.prune(&name, recording.len() as u64)
            .with_context(|| format!("cannot prune {}", self.folder.display()))?;
        Ok(path)
    }

    fn prune(&self, newest: &str, mut bytes: u64) -> Result<()> {
        let mut older = Vec::new();
        for entry in fs::read_dir(&self.folder)? {
            let entry = entry?;
            if let Ok(name) = entry.file_name().into_string()
                && is_recording(&name)
                && name != newest
            {
                older.push((name, entry.metadata()?.len()));
            }
        }
        older.sort_unstable();
        for (name, size) in older.iter().rev() {
            bytes += size;
            if bytes > self.max_bytes {
                fs::remove_file(self.folder.join(name))?;
            }
        }
        Ok(())
    }
}

/// Only a name that [`Archive::save`] gives, so renaming a file keeps it.
fn is_recording(name: &str) -> bool {
    [Cause::Trigger, Cause::Signal]
        .iter()
        .filter_map(|cause| name.strip_suffix(cause.suffix()))
        .any(|time| DateTime::strptime(TIME_FORMAT, time).is_ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_its_own_oldest_files_make_way() {
        let folder = tempfile::tempdir().unwrap();
        let archive = Archive {
            folder: folder.path().into(),
            max_bytes: 250,
        };
        let foreign = ["0.pb.gz", "keep-19700101T000000.000Z-signal.pb.gz"];
        let foreign = foreign.map(|name| folder.path().join(name));
        for path in &foreign {
            fs::write(path, [0; 1000]).unwrap();
        }
        let save = |second, bytes| {
            let at = Timestamp::from_second(second).unwrap();
            archive.save(at, Cause::Trigger, &vec![0; bytes])
        };
        // The last one is saved after the clock was set back.
        let saved = [10, 20, 30, 5].map(|second| save(second, 100).unwrap());
        assert!(save(40, 251).is_err());
        assert_eq!(saved.map(|path| path.exists()), [false, false, true, true]);
        assert!(foreign.iter().all(|path| path.exists()));
    }
}
