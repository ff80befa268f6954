//! Finds the separate debug file of a binary.

use std::{
    cell::OnceCell,
    ffi::OsStr,
    fs, io,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use foldhash::HashMap;

use crate::elf::{Elf, Found, Root, Source, before_nul, hex};

const SYSTEM_DIR: &str = "/usr/lib/debug";
const MAX_LINK_BYTES: u64 = 8 << 10;
/// A file without a build id has to be read whole to be recognized.
const MAX_CHECKSUMMED_BYTES: u64 = 1 << 30;
const MAX_SEARCHED_FILES: usize = 20_000;

pub struct DebugFiles {
    /// From `--debug-dir`.
    dirs: Vec<PathBuf>,
    /// Every file below `dirs` that has names to give, by build id.
    index: OnceCell<HashMap<String, PathBuf>>,
}

impl DebugFiles {
    pub fn new(dirs: Vec<PathBuf>) -> Self {
        Self {
            dirs,
            index: OnceCell::new(),
        }
    }

    /// `root` is that of the process, where it is not pmutrace's.
    pub fn by_build_id(&self, build_id: &str, root: Option<&Root>) -> Option<Arc<Elf>> {
        // A recording can give any text as a build id.
        let is_hex = build_id.bytes().all(|byte| byte.is_ascii_hexdigit());
        let (first, rest) = build_id.split_at_checked(2).filter(|_| is_hex)?;
        let name = format!(".build-id/{first}/{rest}.debug");
        let check =
            |found: Option<Found>| with_names(found?).filter(|elf| elf.build_id == build_id);
        let system = Path::new(SYSTEM_DIR).join(&name);
        (self
            .dirs
            .iter()
            .find_map(|dir| check(Found::at(dir.join(&name)))))
        .or_else(|| check(Found::at(self.index().get(build_id)?)))
        .or_else(|| check(root?.find(&system)))
        .or_else(|| check(Found::at(&system)))
    }

    /// The file that `elf`, found at `path`, names in `.gnu_debuglink`.
    pub fn by_link(&self, elf: &Elf, path: &Path, root: Option<&Root>) -> Option<Arc<Elf>> {
        let link = elf.contents(elf.section(".gnu_debuglink")?, MAX_LINK_BYTES)?;
        let name = Path::new(OsStr::from_bytes(before_nul(&link))).file_name()?;
        let checksum = u32::from_le_bytes(*link.last_chunk()?);
        let check = |found: Option<Found>| {
            with_names(found?).filter(|debug| match elf.build_id.as_str() {
                "" => checksum_of(&debug.file) == Some(checksum),
                build_id => debug.build_id == build_id,
            })
        };
        let (folder, own) = (path.parent()?, Root::own());
        let mirrored = |dir: &Path| dir.join(folder.strip_prefix("/").unwrap_or(folder));
        let mut given = self
            .dirs
            .iter()
            .flat_map(|dir| [dir.clone(), mirrored(dir)]);
        given
            .find_map(|dir| check(Found::at(dir.join(name))))
            .or_else(|| {
                let root = root.or(own.as_ref())?;
                let dirs = [
                    folder.into(),
                    folder.join(".debug"),
                    mirrored(Path::new(SYSTEM_DIR)),
                ];
                dirs.iter()
                    .find_map(|dir| check(root.find_unlinked(&dir.join(name))))
            })
    }

    /// The file where `dwz` put what `debug` shares with others, names among it.
    pub fn shared(&self, debug: &Elf, root: Option<&Root>) -> Result<Option<Arc<Elf>>, String> {
        let section = debug.section(".gnu_debugaltlink");
        let Some(link) = section.and_then(|section| debug.contents(section, MAX_LINK_BYTES)) else {
            return Ok(None);
        };
        let path = before_nul(&link);
        let build_id = hex(link.get(path.len() + 1..).unwrap_or_default());
        let by_path = || {
            // Distributions write it in full, or from the debug file's folder.
            let name = path
                .windows(5)
                .position(|part| part == b".dwz/")
                .map(|at| &path[at..]);
            let path = Path::new(SYSTEM_DIR).join(OsStr::from_bytes(name.unwrap_or(path)));
            let own = Root::own();
            [root, own.as_ref()].into_iter().flatten().find_map(|root| {
                with_names(root.find_unlinked(&path)?).filter(|elf| elf.build_id == build_id)
            })
        };
        self.by_build_id(&build_id, root)
            .or_else(by_path)
            .map(Some)
            .ok_or(build_id)
    }

    fn index(&self) -> &HashMap<String, PathBuf> {
        self.index.get_or_init(|| {
            let mut index = HashMap::default();
            for path in files_below(&self.dirs) {
                if let Some(elf) = Found::at(&path).and_then(with_names)
                    && (has_dwarf(&elf) || !index.contains_key(&elf.build_id))
                {
                    index.insert(elf.build_id.clone(), path);
                }
            }
            index
        })
    }
}

pub fn has_dwarf(elf: &Elf) -> bool {
    elf.section(".debug_info").is_some()
}

/// A stripped binary has the build id of its debug file, and must not pass for it.
pub fn with_names(found: Found) -> Option<Arc<Elf>> {
    let elf = found.elf()?;
    let has_names = [".symtab", ".debug_info", ".debug_str"]
        .iter()
        .any(|name| elf.section(name).is_some());
    has_names.then(|| Arc::new(elf))
}

fn files_below(dirs: &[PathBuf]) -> Vec<PathBuf> {
    let (mut dirs, mut files, mut allowed) = (dirs.to_vec(), Vec::new(), MAX_SEARCHED_FILES);
    let mut next = 0;
    while let Some(dir) = dirs.get(next).cloned() {
        next += 1;
        for entry in fs::read_dir(dir)
            .into_iter()
            .flatten()
            .flatten()
            .take(allowed)
        {
            allowed -= 1;
            match entry.file_type() {
                // Looked up directly, and it can be large.
                _ if entry.file_name() == ".build-id" => {}
                Ok(kind) if kind.is_dir() => dirs.push(entry.path()),
                _ => files.push(entry.path()),
            }
        }
    }
    files
}

fn checksum_of(file: &Source) -> Option<u32> {
    (file.metadata().ok()?.len() <= MAX_CHECKSUMMED_BYTES).then_some(())?;
    let mut reader = flate2::CrcReader::new(file.bytes(0..MAX_CHECKSUMMED_BYTES));
    io::copy(&mut reader, &mut io::sink()).ok()?;
    Some(reader.crc().sum())
}
