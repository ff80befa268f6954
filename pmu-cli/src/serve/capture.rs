//! Cuts the session at each tick and on demand. No client can hold it up.

use std::{cell::RefCell, io, pin::pin, rc::Rc, time::Duration};

use anyhow::Result;
use tokio::{
    signal::unix::{Signal, SignalKind, signal},
    sync::{mpsc, oneshot},
    time::{Instant, sleep_until},
};

use super::{archive::Cause, saver::Saver, store::Store, trigger::Incidents};
use crate::{
    live::Feed,
    output::text,
    profile::{Profile, Table},
    say,
};

const SHORTEST_TICK: Duration = Duration::from_secs(1);
const LONGEST_TICK: Duration = Duration::from_secs(10);
/// A tick costs some time and memory for each cgroup that ran, so with many they get longer.
const TICK_FOR_EACH_CGROUP: Duration = Duration::from_millis(10);

/// Answered once the store has everything up to the time of asking.
pub type Demand = oneshot::Sender<()>;

pub struct Capture {
    pub feed: Feed,
    pub store: Rc<RefCell<Store>>,
    pub demands: mpsc::UnboundedReceiver<Demand>,
    pub save_signal: Signal,
    pub saver: Saver,
    pub incidents: Incidents,
    pub interval: Option<Duration>,
}

pub fn save_signal() -> io::Result<Signal> {
    signal(SignalKind::user_defined1())
}

impl Capture {
    /// However it ends, what triggers have caught is saved first.
    pub async fn run(mut self, stop: impl Future<Output = ()>) -> Result<()> {
        let result = self.follow(stop).await;
        self.save_incidents(Duration::MAX);
        self.saver.finish().await;
        result
    }

    async fn follow(&mut self, stop: impl Future<Output = ()>) -> Result<()> {
        let mut stop = pin!(stop);
        let mut due = Instant::now() + self.interval.unwrap_or(SHORTEST_TICK);
        loop {
            let (mut demands, mut signalled, mut stopping) = (Vec::new(), false, false);
            tokio::select! {
                () = sleep_until(due) => {}
                1.. = self.demands.recv_many(&mut demands, usize::MAX) => {}
                _ = self.save_signal.recv() => signalled = true,
                () = &mut stop => stopping = true,
            }
            let now = Instant::now();
            let cut = self.feed.cut().await?;
            if cut.ended {
                say!("Nothing is left of {}.", text::safe(&cut.profile.target));
                stopping = true;
            }
            self.store.borrow_mut().add(cut.profile);
            if now >= due {
                let length = self.end_tick();
                due = (due + length).max(Instant::now() + length / 2);
            }
            if signalled {
                let window = self.store.borrow().snapshot().newest(usize::MAX);
                self.saver.save(window, Cause::Signal, Vec::new());
            }
            demands.into_iter().for_each(|demand| _ = demand.send(()));
            if stopping {
                return Ok(());
            }
        }
    }

    /// Returns the length of the next.
    fn end_tick(&mut self) -> Duration {
        let mut store = self.store.borrow_mut();
        let tick = store.end_tick();
        let now = store.counters.measured;
        for (held, sentence) in store.fire_triggers(&tick) {
            if self.incidents.add(now, held, &sentence) {
                say!("{}", text::safe(&sentence));
            }
        }
        // A rule has to be seen to hold more than once.
        let holds = store.watches.iter().map(|watch| watch.rule.hold / 2);
        let longest = holds.fold(LONGEST_TICK, Duration::min);
        drop(store);
        self.save_incidents(now);
        let affordable = || TICK_FOR_EACH_CGROUP * running_cgroups(&tick);
        (self.interval).unwrap_or_else(|| affordable().min(longest).max(SHORTEST_TICK))
    }

    fn save_incidents(&mut self, due_by: Duration) {
        while let Some(incident) = self.incidents.pop_due(due_by) {
            let store = self.store.borrow();
            let length = store.counters.measured - incident.from;
            let window = store.snapshot().window(length, Duration::ZERO);
            drop(store);
            self.saver.save(window, Cause::Trigger, incident.notes());
        }
    }
}

fn running_cgroups(tick: &Profile) -> u32 {
    let paths = (tick.owners.iter()).filter_map(|owner| Some(&owner.cgroup.as_ref()?.path));
    Table::from_iter(paths).len() as u32
}
