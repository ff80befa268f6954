//! The signals that end a live command.

use std::{future, io, time::Duration};

use tokio::signal::unix::{SignalKind, signal};

/// Catches the signals from now on. The future ends at the first, or when `duration` has passed
/// since it was first polled.
pub fn stop_signal(duration: Option<Duration>) -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    Ok(async move {
        let deadline = async {
            match duration {
                Some(duration) => tokio::time::sleep(duration).await,
                None => future::pending().await,
            }
        };
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            () = deadline => {}
        }
    })
}
