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
    /// Nothing of the target is left.
    pub ended: bool,
}

type Order = oneshot::Sender<Result<Cut>>;

const STOPPED: &str = "the measuring thread stopped";

/// Dropping it stops the session.
pub struct Feed {
    pub kernel_memory: u64,
    pub namespace_root: String,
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
                let facts = (session.kernel_memory(), session.namespace_root().to_owned());
                let _ = report_start.send(Ok(facts));
                for order in inbox {
                    let _ = order.send(cut(&mut session));
                }
            }
            Err(error) => _ = report_start.send(Err(error)),
        };
        let thread = thread::Builder::new().name("session".into());
        let thread = thread.spawn(measure)?;
        let (kernel_memory, namespace_root) = started.recv().context(STOPPED)??;
        Ok(Self {
            kernel_memory,
            namespace_root,
            orders: Some(orders),
            thread: Some(thread),
        })
    }

    /// Orders a cut at once. What it holds is lost unless the future is awaited to its end.
    pub fn cut(&self) -> impl Future<Output = Result<Cut>> + use<> {
        let (order, answer) = oneshot::channel();
        let _ = self.orders.as_ref().map(|orders| orders.send(order));
        async { answer.await.context(STOPPED)? }
    }
}

fn cut(session: &mut Session) -> Result<Cut> {
    // Asked first, so that the cut has everything up to the end.
    Ok(Cut {
        ended: session.has_ended(),
        profile: session.cut()?,
    })
}

impl Drop for Feed {
    fn drop(&mut self) {
        self.orders = None;
        let _ = self.thread.take().map(JoinHandle::join);
    }
}
