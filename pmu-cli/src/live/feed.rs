//! A session on a thread of its own, so that a slow cut holds up no key and no client.

use std::{
    sync::mpsc,
    thread::{self, JoinHandle},
};

use anyhow::{Context, Result};
use tokio::sync::oneshot;

use crate::{
    profile::Profile,
    session::{Request, Session},
};

/// Everything since the cut before.
pub struct Cut {
    pub profile: Profile,
    pub kernel_memory: u64,
    /// Nothing of the target is left.
    pub ended: bool,
}

type Order = oneshot::Sender<Result<Cut>>;

const STOPPED: &str = "the measuring thread stopped";

/// Dropping it stops the session.
pub struct Feed {
    orders: Option<mpsc::Sender<Order>>,
    thread: Option<JoinHandle<()>>,
}

impl Feed {
    /// Returns once the session measures.
    pub fn start(request: Request) -> Result<Self> {
        let (orders, inbox) = mpsc::channel::<Order>();
        let (report_start, started) = mpsc::channel();
        let measure = move || match Session::start(request) {
            Ok(mut session) => {
                let _ = report_start.send(Ok(()));
                for order in inbox {
                    let _ = order.send(cut(&mut session));
                }
            }
            Err(error) => _ = report_start.send(Err(error)),
        };
        let thread = thread::Builder::new().name("session".into());
        let feed = Self {
            orders: Some(orders),
            thread: Some(thread.spawn(measure)?),
        };
        started.recv().context(STOPPED)?.map(|()| feed)
    }

    /// Orders a cut at once. What it holds is lost unless the future is awaited to its end.
    pub fn cut(&self) -> impl Future<Output = Result<Cut>> + use<> {
        let (order, answer) = oneshot::channel();
        let _ = self.orders.as_ref().map(|orders| orders.send(order));
        async { answer.await.context(STOPPED)? }
    }
}

fn cut(session: &mut Session) -> Result<Cut> {
    Ok(Cut {
        ended: false,
        profile: session.cut()?,
        kernel_memory: session.kernel_memory(),
    })
}

impl Drop for Feed {
    fn drop(&mut self) {
        self.orders = None;
        let _ = self.thread.take().map(JoinHandle::join);
    }
}
