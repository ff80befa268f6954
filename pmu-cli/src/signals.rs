//! The signals that end a measurement.

use std::{future, io, task::Poll, time::Duration};

use rustix::process::Signal;
use tokio::{
    signal::unix::{self, SignalKind},
    time::timeout,
};

use crate::sys::launch::is_ignored;

pub struct StopSignals(Vec<(Signal, unix::Signal)>);

impl StopSignals {
    /// Catches SIGINT, SIGTERM, SIGHUP and `more` from now on.
    pub fn catch(more: &[Signal]) -> io::Result<Self> {
        // Catching it would undo `nohup`.
        let hangup = Some(Signal::HUP).filter(|it| !is_ignored(it.as_raw()));
        let wanted = [Signal::INT, Signal::TERM]
            .iter()
            .chain(more)
            .copied()
            .chain(hangup);
        let catch = |it: Signal| Ok((it, unix::signal(SignalKind::from_raw(it.as_raw()))?));
        wanted.map(catch).collect::<io::Result<_>>().map(Self)
    }

    pub async fn next(&mut self) -> Signal {
        future::poll_fn(|context| {
            let mut caught = self.0.iter_mut();
            let came =
                caught.find_map(|(signal, it)| it.poll_recv(context).is_ready().then_some(*signal));
            came.map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }
}

/// For a live command. The future ends at the first signal, or when `duration` has passed since it
/// was first polled.
pub fn stop_signal(duration: Option<Duration>) -> io::Result<impl Future<Output = ()>> {
    let mut signals = StopSignals::catch(&[Signal::QUIT])?;
    Ok(async move { _ = timeout(duration.unwrap_or(Duration::MAX), signals.next()).await })
}
