//! Fetches debug files from the servers in `DEBUGINFOD_URLS`, into the cache that gdb and perf use.

use std::{
    env,
    fs::{self, DirBuilder},
    io::{self, Read},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    sync::{Arc, mpsc},
    thread,
    time::{Duration, Instant},
};

use foldhash::{HashMap, HashSet};
use rustix::fs::{AtFlags, CWD, Mode, OFlags};

use super::debug_files::with_names;
use crate::elf::{Elf, Found, path_of};

/// How long reports wait for downloads, in all. Later ones get what has arrived by then.
const PATIENCE: Duration = Duration::from_secs(5);
const MAX_DOWNLOAD_TIME: Duration = Duration::from_secs(600);
const MAX_FILE_BYTES: u64 = 4 << 30;
const MAX_DOWNLOADS_AT_ONCE: usize = 4;
const MAX_REMEMBERED: usize = 1 << 14;

pub struct Debuginfod {
    servers: Arc<[String]>,
    cache: PathBuf,
    max_bytes: u64,
    patience: Duration,
    asked: HashSet<String>,
    waiting: Vec<String>,
    running: usize,
    /// The last error of each server.
    errors: HashMap<String, String>,
    sender: mpsc::Sender<Outcome>,
    receiver: mpsc::Receiver<Outcome>,
}

struct Outcome {
    arrived: bool,
    errors: Vec<(String, String)>,
}

impl Debuginfod {
    /// `None` unless the user has named a server.
    pub fn from_environment() -> Option<Self> {
        let urls = env::var("DEBUGINFOD_URLS").ok()?;
        let servers = urls
            .split_whitespace()
            .filter(|url| !url.starts_with("ima:"));
        let servers: Arc<[_]> = servers
            .map(|url| url.trim_end_matches('/').to_owned())
            .collect();
        let path = |name| {
            env::var_os(name)
                .filter(|path| !path.is_empty())
                .map(PathBuf::from)
        };
        let number = |name| {
            env::var(name)
                .ok()?
                .trim()
                .parse()
                .ok()
                .filter(|&number| number > 0)
        };
        let cache = path("DEBUGINFOD_CACHE_PATH").or_else(|| {
            let caches = path("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
            Some(caches?.join("debuginfod_client"))
        })?;
        let (sender, receiver) = mpsc::channel();
        (!servers.is_empty()).then(|| Self {
            servers,
            cache,
            max_bytes: number("DEBUGINFOD_MAXSIZE").unwrap_or(MAX_FILE_BYTES),
            patience: number("DEBUGINFOD_TIMEOUT").map_or(PATIENCE, Duration::from_secs),
            asked: HashSet::default(),
            waiting: Vec::new(),
            running: 0,
            errors: HashMap::default(),
            sender,
            receiver,
        })
    }

    /// The file if it is in the cache. If not, it is asked for.
    pub fn get(&mut self, build_id: &str) -> Option<Arc<Elf>> {
        (!build_id.is_empty() && build_id.bytes().all(|byte| byte.is_ascii_hexdigit()))
            .then_some(())?;
        let cached = debug_file(self.cache.join(build_id).join("debuginfo"), build_id);
        if self.asked.len() >= MAX_REMEMBERED {
            self.asked.clear();
            self.waiting.clear();
        }
        if cached.is_none() && self.asked.insert(build_id.into()) {
            self.waiting.push(build_id.into());
        }
        cached
    }

    /// Runs the downloads for as long as patience lasts. True if any file has arrived.
    pub fn wait(&mut self) -> bool {
        let mut arrived = false;
        loop {
            while self.running < MAX_DOWNLOADS_AT_ONCE
                && let Some(build_id) = self.waiting.pop()
            {
                self.start(build_id);
            }
            let started = Instant::now();
            let outcome = (self.running > 0).then(|| self.receiver.recv_timeout(self.patience));
            self.patience = self.patience.saturating_sub(started.elapsed());
            let Some(Ok(outcome)) = outcome else {
                return arrived;
            };
            self.running -= 1;
            arrived |= outcome.arrived;
            self.errors.extend(outcome.errors);
        }
    }

    pub fn notes(&self) -> Vec<String> {
        let failed = self.errors.iter().map(|(server, error)| {
            // A recording is passed around, and the address may hold a password.
            let server = server.rsplit('@').next().unwrap_or_default();
            format!("Debug files could not be fetched from {server}: {error}.")
        });
        let slow = (self.running > 0).then(|| {
            "The debuginfod server was too slow, so some names may be missing. \
             To wait longer, set DEBUGINFOD_TIMEOUT to a number of seconds."
                .to_owned()
        });
        failed.chain(slow).collect()
    }

    fn start(&mut self, build_id: String) {
        let (servers, sender) = (Arc::clone(&self.servers), self.sender.clone());
        let (cache, max_bytes) = (self.cache.clone(), self.max_bytes);
        let spawned = thread::Builder::new()
            .name("debuginfod".into())
            .spawn(move || {
                let mut errors = Vec::new();
                let arrived = servers.iter().any(|server| {
                    download(server, &build_id, &cache, max_bytes)
                        .inspect_err(|error| errors.push((server.clone(), error.to_string())))
                        .unwrap_or(false)
                });
                let _ = sender.send(Outcome { arrived, errors });
            });
        self.running += usize::from(spawned.is_ok());
    }
}

fn debug_file(path: impl AsRef<Path>, build_id: &str) -> Option<Arc<Elf>> {
    with_names(Found::at(path)?).filter(|elf| elf.build_id == build_id)
}

/// False when the server has no such file.
fn download(server: &str, build_id: &str, cache: &Path, max_bytes: u64) -> anyhow::Result<bool> {
    let url = format!("{server}/buildid/{build_id}/debuginfo");
    let response = match crate::http::get(&url, MAX_DOWNLOAD_TIME).call() {
        Err(ureq::Error::StatusCode(404)) => return Ok(false),
        response => response?,
    };
    let folder = cache.join(build_id);
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(cache)?;
    // It has no name until it is whole, so an exit at any moment leaves nothing behind.
    let flags = OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC;
    let mut file = fs::File::from(rustix::fs::open(cache, flags, Mode::RUSR | Mode::WUSR)?);
    let size = io::copy(
        &mut response.into_body().into_reader().take(max_bytes),
        &mut file,
    )?;
    anyhow::ensure!(size < max_bytes, "a file is larger than DEBUGINFOD_MAXSIZE");
    anyhow::ensure!(
        debug_file(path_of(&file), build_id).is_some(),
        "it sent the wrong file"
    );
    fs::create_dir_all(&folder)?;
    // Other clients leave an empty file to remember a miss.
    let path = folder.join("debuginfo");
    let _ = fs::remove_file(&path);
    rustix::fs::linkat(CWD, path_of(&file), CWD, path, AtFlags::SYMLINK_FOLLOW)?;
    Ok(true)
}
