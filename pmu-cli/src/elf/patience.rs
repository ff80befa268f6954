//! Waits only so long for a network or FUSE file system. A call that one of them does not answer
//! cannot be taken back, so it is made on a thread that can be left behind.

use std::{
    io,
    sync::{Mutex, MutexGuard, PoisonError, mpsc},
    thread::{self, JoinHandle},
    time::Duration,
};

const PATIENCE: Duration = Duration::from_secs(2);
const MAX_STUCK: usize = 16;

/// The threads that were left behind, each with what it waits for.
fn stuck() -> MutexGuard<'static, Vec<(u64, JoinHandle<()>)>> {
    static STUCK: Mutex<Vec<(u64, JoinHandle<()>)>> = Mutex::new(Vec::new());
    let mut stuck = STUCK.lock().unwrap_or_else(PoisonError::into_inner);
    stuck.retain(|(_, thread)| !thread.is_finished());
    stuck
}

pub fn is_stuck(place: u64) -> bool {
    let stuck = stuck();
    stuck.len() >= MAX_STUCK || stuck.iter().any(|&(other, _)| other == place)
}

/// Fails at once while an earlier call to the same `place` has no answer.
pub fn patiently<T: Send + 'static>(
    place: u64,
    call: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    if is_stuck(place) {
        return Err(io::ErrorKind::TimedOut.into());
    }
    let (sender, answer) = mpsc::channel();
    let thread = thread::Builder::new().name("remote-file".into());
    let thread = thread.spawn(move || _ = sender.send(call()))?;
    answer.recv_timeout(PATIENCE).unwrap_or_else(|_| {
        stuck().push((place, thread));
        Err(io::ErrorKind::TimedOut.into())
    })
}
