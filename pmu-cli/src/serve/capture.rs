//! Cuts the session at each tick and on demand, and adds up the counts. No client can hold it up.

use std::{cell::RefCell, io, pin::pin, rc::Rc};

use anyhow::Result;
use tokio::{
    signal::unix::{Signal, SignalKind, signal},
    sync::{mpsc, oneshot},
    time::{Instant, sleep_until},
};

use super::{recorder::Step, store::Store};
use crate::{live::Feed, output::text, say};

/// Answered once the store has this much, up to the time of asking.
pub struct Demand(pub Need, pub oneshot::Sender<()>);

#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    Counts,
    Stacks,
}

pub struct Capture {
    pub feed: Feed,
    pub store: Rc<RefCell<Store>>,
    pub demands: mpsc::UnboundedReceiver<Demand>,
    pub save_signal: Signal,
    pub steps: mpsc::UnboundedSender<Step>,
}

pub fn save_signal() -> io::Result<Signal> {
    signal(SignalKind::user_defined1())
}

impl Capture {
    pub async fn run(mut self, stop: impl Future<Output = ()>) -> Result<()> {
        let mut stop = pin!(stop);
        let mut due = Instant::now() + self.store.borrow().pace.length;
        loop {
            let (mut demands, mut saves, mut stopping) = (Vec::new(), false, false);
            tokio::select! {
                () = sleep_until(due) => {}
                1.. = self.demands.recv_many(&mut demands, usize::MAX) => {}
                _ = self.save_signal.recv() => saves = true,
                () = &mut stop => stopping = true,
                () = self.steps.closed() => stopping = true,
            }
            let ends_tick = Instant::now() >= due;
            let cut = self.feed.cut().await?;
            self.store.borrow_mut().counters.add(&cut.counts);
            if ends_tick {
                let length = self.store.borrow().pace.length;
                due = (due + length).max(Instant::now() + length / 2);
            }
            let mut waiting = Vec::new();
            for Demand(need, done) in demands {
                match need {
                    Need::Counts => _ = done.send(()),
                    Need::Stacks => waiting.push(done),
                }
            }
            let _ = self.steps.send(Step {
                cut: cut.named,
                ends_tick,
                saves,
                waiting,
            });
            if cut.ended {
                say!("Nothing is left of {}.", text::safe(&cut.counts.target));
            }
            if stopping || cut.ended {
                return Ok(());
            }
        }
    }
}
