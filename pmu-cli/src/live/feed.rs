//! A session on a thread of its own, so that a slow cut holds up no key and no client. Its stacks
//! are named on another, so that slow names hold up no counts.

use std::{
    sync::mpsc,
    thread::{self, JoinHandle},
    time::Duration,
};

use anyhow::{Context, Result};
use tokio::sync::oneshot;

use crate::{
    profile::Profile,
    session::{Request, Session},
    symbolize::thread_time,
};

/// Cuts that wait for their names. Beyond this, counts wait too.
const MAX_UNNAMED: usize = 64;
const STOPPED: &str = "the measuring thread stopped";

/// Everything since the cut before.
pub struct Cut {
    /// Without stacks.
    pub counts: Profile,
    pub named: Named,
    /// Nothing of the target is left.
    pub ended: bool,
}

/// The whole of a cut, once its stacks have names.
pub struct Named(oneshot::Receiver<(Profile, Duration)>);

impl Named {
    /// Also gives the CPU time that the names took.
    pub async fn wait(self) -> Result<(Profile, Duration)> {
        self.0.await.context(STOPPED)
    }
}

type Order = oneshot::Sender<Result<Cut>>;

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
        let (orders, inbox) = mpsc::channel();
        let (report_start, started) = mpsc::channel();
        let thread = thread::Builder::new().name("session".into());
        let thread = thread.spawn(move || {
            let measured = Session::start(request).and_then(|session| {
                let facts = (session.kernel_memory(), session.namespace_root().to_owned());
                follow(session, inbox, || _ = report_start.send(Ok(facts)))
            });
            let _ = measured.map_err(|error| report_start.send(Err(error)));
        })?;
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

/// Fails only before `ready`.
fn follow(mut session: Session, orders: mpsc::Receiver<Order>, ready: impl FnOnce()) -> Result<()> {
    let mut namer = session.take_namer().context("no stacks are taken")?;
    let (to_name, unnamed) = mpsc::sync_channel::<(_, _, oneshot::Sender<_>)>(MAX_UNNAMED);
    thread::Builder::new().name("names".into()).spawn(move || {
        for (mut profile, stacks, answer) in unnamed {
            let start = thread_time();
            namer.name(stacks, &mut profile);
            let _ = answer.send((profile, thread_time() - start));
        }
    })?;
    ready();
    for order in orders {
        // Asked first, so that the cut has everything up to the end.
        let ended = session.has_ended();
        let cut = session.cut_unnamed().map(|(profile, stacks)| {
            let mut counts = profile.clone();
            counts.entries.iter_mut().for_each(|it| it.stack = None);
            let (answer, named) = oneshot::channel();
            let _ = to_name.send((profile, stacks, answer));
            Cut {
                counts,
                named: Named(named),
                ended,
            }
        });
        let _ = order.send(cut);
    }
    Ok(())
}

impl Drop for Feed {
    fn drop(&mut self) {
        self.orders = None;
        let _ = self.thread.take().map(JoinHandle::join);
    }
}
