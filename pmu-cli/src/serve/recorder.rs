//! Takes each cut once it has names: into the history, past the triggers, and to disk.

use std::{cell::RefCell, rc::Rc, time::Duration};

use anyhow::Result;
use tokio::sync::{mpsc, oneshot};

use super::{archive::Cause, saver::Saver, store::Store, trigger::Incidents};
use crate::{live::Named, output::text, say};

/// A cut, and what is to be done after it.
pub struct Step {
    pub cut: Named,
    pub ends_tick: bool,
    /// SIGUSR1 came.
    pub saves: bool,
    pub waiting: Vec<oneshot::Sender<()>>,
}

pub struct Recorder {
    pub store: Rc<RefCell<Store>>,
    pub saver: Saver,
    pub incidents: Incidents,
}

impl Recorder {
    /// However it ends, what triggers have caught is saved first.
    pub async fn run(mut self, steps: mpsc::UnboundedReceiver<Step>) -> Result<()> {
        let result = self.follow(steps).await;
        self.save_incidents(Duration::MAX);
        self.saver.finish().await;
        result
    }

    async fn follow(&mut self, mut steps: mpsc::UnboundedReceiver<Step>) -> Result<()> {
        while let Some(step) = steps.recv().await {
            let (cut, naming_time) = step.cut.wait().await?;
            self.store.borrow_mut().pace.add_naming_time(naming_time);
            self.store.borrow_mut().record(cut);
            if step.ends_tick {
                self.end_tick();
            }
            if step.saves {
                let window = self.store.borrow().snapshot().newest(usize::MAX);
                self.saver.save(window, Cause::Signal, Vec::new());
            }
            step.waiting.into_iter().for_each(|it| _ = it.send(()));
        }
        Ok(())
    }

    fn end_tick(&mut self) {
        let mut store = self.store.borrow_mut();
        let (tick, now) = (store.end_tick(), store.recorded);
        for (held, sentence) in store.fire_triggers(&tick) {
            if self.incidents.add(now, held, &sentence) {
                say!("{}", text::safe(&sentence));
            }
        }
        drop(store);
        self.save_incidents(now);
    }

    fn save_incidents(&mut self, due_by: Duration) {
        while let Some(incident) = self.incidents.pop_due(due_by) {
            let store = self.store.borrow();
            let length = store.recorded - incident.from;
            let window = store.snapshot().window(length, Duration::ZERO);
            drop(store);
            self.saver.save(window, Cause::Trigger, incident.notes());
        }
    }
}
