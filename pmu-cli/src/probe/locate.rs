//! Turns what a user calls a file into its path: a path, a program on `PATH`, or a library's name.

use std::{
    env, fs,
    os::unix::fs::{FileExt, MetadataExt},
    path::{self, Path, PathBuf},
};

use anyhow::Result;

use crate::{
    bad_input,
    elf::{Found, Root},
};

const LOADER_CACHE: &str = "/etc/ld.so.cache";
/// Searched by loaders that have no cache, such as musl's.
const LIBRARY_DIRECTORIES: [&str; 3] = ["/lib", "/usr/local/lib", "/usr/lib"];

pub fn locate(given: &Path) -> Result<PathBuf> {
    let name = given.to_string_lossy();
    if name.contains('/') {
        return confined(path::absolute(given)?);
    }
    let mut programs = directories("PATH").into_iter().map(|bin| bin.join(given));
    let found = match programs.find(|program| program.is_file()) {
        Some(program) => Some(program),
        None => library(&name)?.or_else(|| given.is_file().then(|| given.to_owned())),
    };
    let missing =
        || bad_input!("`{name}` is no program on PATH and no installed library; give its path");
    Ok(path::absolute(found.ok_or_else(missing)?)?)
}

/// The kernel would follow a container's symlink to `/usr/bin/x` into the host's `/usr/bin`.
fn confined(path: PathBuf) -> Result<PathBuf> {
    let Some((root, prefix, inside)) = in_process_root(&path) else {
        return Ok(path);
    };
    let real = root.find(&inside).and_then(|found| root.path_to(&found));
    let real =
        real.ok_or_else(|| bad_input!("{} has no file {}", prefix.display(), inside.display()))?;
    Ok(prefix.join(real.strip_prefix("/")?))
}

/// For `/proc/PID/root/PATH`: that root, its path, and `/PATH`.
pub fn in_process_root(path: &Path) -> Option<(Root, PathBuf, PathBuf)> {
    let pid = path
        .strip_prefix("/proc")
        .ok()?
        .iter()
        .next()?
        .to_str()?
        .parse()
        .ok()?;
    let prefix = PathBuf::from(format!("/proc/{pid}/root"));
    let inside = Path::new("/").join(path.strip_prefix(&prefix).ok()?);
    Some((Root::of(pid)?, prefix, inside))
}

fn directories(variable: &str) -> Vec<PathBuf> {
    env::var_os(variable).map_or(Vec::new(), |list| env::split_paths(&list).collect())
}

/// In the loader's order.
fn library(name: &str) -> Result<Option<PathBuf>> {
    let files_in = |directory: PathBuf| -> Vec<PathBuf> {
        let entries = fs::read_dir(directory).into_iter().flatten().flatten();
        entries.map(|entry| entry.path()).collect()
    };
    let sources = (directories("LD_LIBRARY_PATH").into_iter().map(files_in))
        .chain(std::iter::once_with(cached_libraries))
        .chain(
            LIBRARY_DIRECTORIES
                .map(PathBuf::from)
                .into_iter()
                .map(files_in),
        );
    for mut paths in sources {
        paths.retain(|path| is_called(path, name) && runs_here(path));
        let identity =
            |path: &PathBuf| fs::metadata(path).map(|file| (file.dev(), file.ino())).ok();
        // Of the links to one file, the longest name is the most telling.
        paths.sort_by_cached_key(|path| (identity(path), usize::MAX - path.as_os_str().len()));
        paths.dedup_by_key(|path| identity(path));
        if let [first, second, ..] = &paths[..] {
            let (first, second) = (first.display(), second.display());
            return Err(bad_input!(
                "`{name}` could be {first} or {second}; give the path"
            ));
        }
        if let Some(path) = paths.pop() {
            return Ok(Some(path));
        }
    }
    Ok(None)
}

/// Every format of the cache ends in a table of strings, which has the paths.
fn cached_libraries() -> Vec<PathBuf> {
    let cache = fs::read(LOADER_CACHE).unwrap_or_default();
    let strings = cache.split(|&byte| byte == 0).map(String::from_utf8_lossy);
    let paths = strings.filter_map(|text| Some(PathBuf::from(&text[text.find('/')?..])));
    paths.collect()
}

/// `libc.so.6` goes by that, `libc.so`, `libc` and `c`.
fn is_called(path: &Path, name: &str) -> bool {
    let file = path.file_name().unwrap_or_default().to_string_lossy();
    let matches = |file: &str| {
        file.strip_prefix(name)
            .is_some_and(|rest| match name.contains(".so") {
                true => rest.is_empty() || rest.starts_with('.'),
                false => rest.starts_with(".so"),
            })
    };
    matches(&file) || file.strip_prefix("lib").is_some_and(matches)
}

/// Leaves out linker scripts, and libraries for other machines.
fn runs_here(path: &Path) -> bool {
    let machine = if cfg!(target_arch = "aarch64") {
        183
    } else {
        62
    };
    let mut header = [0; 20];
    let read =
        Found::at(path).and_then(|found| found.open().ok()?.read_exact_at(&mut header, 0).ok());
    read.is_some() && header.starts_with(b"\x7fELF\x02") && header[18..] == [machine, 0]
}
