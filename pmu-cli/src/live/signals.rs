//! The signals that end a live command.

use std::{fs, future, io, task::Poll, time::Duration};

use tokio::{
    signal::unix::{SignalKind, signal},
    time::timeout,
};

/// Catches the signals from now on. The future ends at the first, or when `duration` has passed
/// since it was first polled.
pub fn stop_signal(duration: Option<Duration>) -> io::Result<impl Future<Output = ()>> {
    let always = [
        SignalKind::interrupt(),
        SignalKind::terminate(),
        SignalKind::quit(),
    ];
    let kinds = always
        .into_iter()
        .chain((!ignores_hangup()).then(SignalKind::hangup));
    let mut signals = kinds.map(signal).collect::<io::Result<Vec<_>>>()?;
    let first = future::poll_fn(move |context| {
        match signals
            .iter_mut()
            .any(|it| it.poll_recv(context).is_ready())
        {
            true => Poll::Ready(()),
            false => Poll::Pending,
        }
    });
    Ok(async move { _ = timeout(duration.unwrap_or(Duration::MAX), first).await })
}

/// As under `nohup`, which catching the signal would undo.
fn ignores_hangup() -> bool {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status.lines().find_map(|it| it.strip_prefix("SigIgn:"));
    let ignored = ignored.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok());
    ignored.is_some_and(|mask| mask & 1 << (libc::SIGHUP - 1) != 0)
}
