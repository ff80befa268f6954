//! The collector's thread: it sleeps until a buffer fills, the doorbell rings or the session asks.

use std::{
    collections::BTreeSet,
    os::fd::{AsFd, OwnedFd},
    sync::{Arc, mpsc},
    thread::JoinHandle,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use aya::maps::{MapData, RingBuf};
use pmu_common::TASK_MOVED;
use rustix::event::{EventfdFlags, PollFd, PollFlags, Timespec, eventfd, poll};

use super::Collector;
use crate::{
    event::Rate,
    session::{Request, kernel::Maps},
};

/// A short-lived process's files have to be opened soon after its first sample.
const PAUSE_WITH_STACKS: Duration = Duration::from_millis(40);
/// At the rate of `serve`, waking up is most of the cost, and few processes that short are sampled.
const PAUSE_WITH_FEW_STACKS: Duration = Duration::from_millis(120);
const PAUSE: Duration = Duration::from_millis(500);
/// Plugging a CPU takes many steps. It is over when they stop.
const HOTPLUG_SETTLES: Duration = Duration::from_millis(20);
/// Tasks that move in a stream get no more than a flush in this time, for each CPU that it interrupts.
const FLUSH_PAUSE: Duration = Duration::from_micros(250);

type Job = Box<dyn FnOnce(&mut Collector) + Send>;

pub struct Worker {
    jobs: Option<mpsc::Sender<Job>>,
    wake: Arc<OwnedFd>,
    thread: Option<JoinHandle<Result<()>>>,
}

impl Worker {
    pub fn spawn(collector: Collector, maps: &Maps, request: &Request) -> Result<Self> {
        let doorbell = MapData::from_fd(maps.get("DOORBELL").as_fd().try_clone_to_owned()?)?;
        let doorbell = RingBuf::try_from(aya::maps::Map::RingBuf(doorbell))?;
        let wake = Arc::new(eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?);
        let (jobs, inbox) = mpsc::channel();
        let woken = wake.clone();
        let pause = match request.rate {
            _ if !request.grouping.stack => PAUSE,
            Rate::Frequency(..=20) => PAUSE_WITH_FEW_STACKS,
            _ => PAUSE_WITH_STACKS,
        };
        let work = move || run(collector, doorbell, &inbox, &woken, pause);
        let thread = std::thread::Builder::new()
            .name("pmutrace-drain".into())
            .spawn(work)
            .context("cannot start a thread")?;
        Ok(Self {
            jobs: Some(jobs),
            wake,
            thread: Some(thread),
        })
    }

    pub fn tell(&self, job: impl FnOnce(&mut Collector) + Send + 'static) -> Result<()> {
        if let Some(jobs) = &self.jobs {
            let _ = jobs.send(Box::new(job));
        }
        Ok(rustix::io::write(&self.wake, &1u64.to_ne_bytes()).map(drop)?)
    }

    /// Has the collector do something, and waits for its answer.
    pub fn ask<T: Send + 'static>(
        &mut self,
        job: impl FnOnce(&mut Collector) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (reply, answer) = mpsc::channel();
        self.tell(move |collector| drop(reply.send(job(collector))))?;
        answer.recv().unwrap_or_else(|_| {
            self.finish()
                .and(Err(anyhow::anyhow!("the measurement has stopped")))
        })
    }

    fn finish(&mut self) -> Result<()> {
        self.jobs = None;
        rustix::io::write(&self.wake, &1u64.to_ne_bytes())?;
        self.thread
            .take()
            .and_then(|thread| thread.join().ok())
            .unwrap_or(Ok(()))
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = self.finish();
    }
}

fn run(
    mut collector: Collector,
    mut doorbell: RingBuf<MapData>,
    jobs: &mpsc::Receiver<Job>,
    wake: &OwnedFd,
    pause: Duration,
) -> Result<()> {
    let (mut plugging, mut plugged_at, mut retired_at) =
        (BTreeSet::new(), Instant::now(), Instant::now());
    loop {
        let mut fds: Vec<_> = collector
            .buffers()
            .chain([wake.as_fd(), doorbell.as_fd()])
            .map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN))
            .collect();
        let pause = if plugging.is_empty() {
            pause
        } else {
            HOTPLUG_SETTLES
        };
        // A signal only ends the pause early.
        let _ = poll(&mut fds, Some(&Timespec::try_from(pause)?));
        let _ = rustix::io::read(wake, &mut [0; 8]);

        let mut has_moved = false;
        while let Some(reason) = doorbell.next() {
            match bytemuck::pod_read_unaligned(&reason) {
                TASK_MOVED => has_moved = true,
                cpu => {
                    plugging.insert(cpu);
                    plugged_at = Instant::now();
                }
            }
        }
        if has_moved {
            collector.flush_all(true)?;
        }
        if plugged_at.elapsed() >= HOTPLUG_SETTLES {
            std::mem::take(&mut plugging)
                .into_iter()
                .try_for_each(|cpu| collector.replug(cpu))?;
        }
        collector.read_buffers();
        collector.tend()?;
        if retired_at.elapsed() >= Duration::from_secs(1) {
            collector.retire();
            retired_at = Instant::now();
        }
        loop {
            match jobs.try_recv() {
                Ok(job) => job(&mut collector),
                Err(mpsc::TryRecvError::Empty) => break,
                Err(mpsc::TryRecvError::Disconnected) => {
                    collector.detach();
                    return Ok(());
                }
            }
        }
        if has_moved {
            std::thread::sleep(FLUSH_PAUSE * collector.buffers().count() as u32);
        }
    }
}
