//! Writes recordings one after another, on a thread where a slow disk holds up nothing else.

use std::{cell::RefCell, path::PathBuf, rc::Rc};

use anyhow::{Result, anyhow, ensure};
use jiff::Timestamp;
use tokio::{
    sync::mpsc,
    task::{JoinHandle, spawn_blocking, spawn_local},
};

use super::{
    archive::{Archive, Cause},
    store::Store,
};
use crate::{live::Window, recording, say};

/// Each keeps its part of the history in memory.
const MAX_WAITING: usize = 4;
const MAX_SLICES: usize = 120;

struct Job {
    window: Window,
    cause: Cause,
    notes: Vec<String>,
}

pub struct Saver {
    jobs: mpsc::Sender<Job>,
    task: JoinHandle<()>,
    store: Rc<RefCell<Store>>,
}

impl Saver {
    pub fn start(archive: Archive, store: Rc<RefCell<Store>>) -> Self {
        let (jobs, mut inbox) = mpsc::channel::<Job>(MAX_WAITING);
        let counts = store.clone();
        let task = spawn_local(async move {
            while let Some(job) = inbox.recv().await {
                let archive = archive.clone();
                let outcome = spawn_blocking(move || job.write(&archive)).await;
                report(&counts, outcome.unwrap_or_else(|error| Err(error.into())));
            }
        });
        Self { jobs, task, store }
    }

    pub fn save(&self, window: Window, cause: Cause, notes: Vec<String>) {
        let job = Job {
            window,
            cause,
            notes,
        };
        if self.jobs.try_send(job).is_err() {
            report(
                &self.store,
                Err(anyhow!("earlier ones are still being written")),
            );
        }
    }

    pub async fn finish(self) {
        drop(self.jobs);
        let _ = self.task.await;
    }
}

impl Job {
    fn write(self, archive: &Archive) -> Result<PathBuf> {
        ensure!(
            !self.window.is_empty(),
            "the history is empty; raise --history-limit"
        );
        let mut profile = self.window.timeline(MAX_SLICES);
        profile.notes.splice(..0, self.notes);
        let mut bytes = Vec::new();
        recording::write(&profile, &mut bytes)?;
        archive.save(Timestamp::now(), self.cause, &bytes)
    }
}

fn report(store: &RefCell<Store>, outcome: Result<PathBuf>) {
    match outcome {
        Ok(path) => {
            store.borrow_mut().saved += 1;
            say!("Wrote {}", path.display());
        }
        Err(error) => {
            store.borrow_mut().failed_saves += 1;
            say!("A recording was not saved: {error:#}");
        }
    }
}
