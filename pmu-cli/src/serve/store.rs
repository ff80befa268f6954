//! All that `serve` remembers, and how each cut is folded into it.

use std::{
    cell::RefCell,
    mem,
    rc::{Rc, Weak},
    time::{Duration, Instant},
};

use anyhow::Result;

use super::{Options, counters::Counters, pace::Pace, survey::Survey, trigger::Watch};
use crate::{
    bad_input,
    live::{Feed, History},
    profile::Profile,
    sys::heap,
};

const SURVEY_EVERY: Duration = Duration::from_secs(10);

pub struct Store {
    pub counters: Counters,
    pub history: History,
    /// The time that the cuts with names cover. The counters can be ahead.
    pub recorded: Duration,
    pub pace: Pace,
    pub watches: Vec<Watch>,
    /// The recordings that requests for the time to come are waiting for.
    pub taps: Vec<Weak<RefCell<Profile>>>,
    pub start_ns: i64,
    pub kernel_memory: u64,
    pub saved: u64,
    pub failed_saves: u64,
    /// The cuts since the last tick. Scrapes cut at any time, and must not change what triggers see.
    unfinished: Profile,
    pub survey: Survey,
    survey_every: Duration,
    surveyed: Instant,
}

impl Store {
    pub fn new(
        options: &Options,
        mut watches: Vec<Watch>,
        feed: &Feed,
        first: Profile,
    ) -> Result<Self> {
        let survey = Survey::new(&first.cgroup_roots, &feed.namespace_root)?;
        for Watch { rule, .. } in &mut watches {
            let path = rule.within.as_deref().map(|it| survey.measured_path(it));
            rule.within = (path.transpose())
                .map_err(|why| bad_input!("in the trigger '{}': {why}", rule.text))?;
        }
        let mut store = Self {
            counters: Counters::new(&first.events, options.max_cgroups, options.expire),
            history: History::new(options.history, options.history_limit),
            recorded: Duration::ZERO,
            pace: Pace::new(options.interval, watches.iter().map(|it| it.rule.hold)),
            watches,
            taps: Vec::new(),
            start_ns: first.start_ns,
            kernel_memory: feed.kernel_memory,
            saved: 0,
            failed_saves: 0,
            unfinished: Profile::default(),
            survey,
            survey_every: SURVEY_EVERY.min(options.expire),
            surveyed: Instant::now(),
        };
        store.counters.add(&first);
        store.record(first);
        store.survey.update(&mut store.counters);
        Ok(store)
    }

    pub fn record(&mut self, cut: Profile) {
        self.recorded += Duration::from_nanos(cut.duration_ns);
        self.taps.retain(|tap| {
            let merge = |tap: Rc<RefCell<Profile>>| tap.borrow_mut().merge(&cut);
            tap.upgrade().map(merge).is_some()
        });
        match self.unfinished.events.is_empty() {
            true => self.unfinished = cut,
            false => self.unfinished.merge(&cut),
        }
    }

    /// Moves the cuts since the last tick into the history, and returns them.
    pub fn end_tick(&mut self) -> Profile {
        let tick = mem::take(&mut self.unfinished);
        self.history.push(&tick);
        self.pace.end_tick(&tick);
        if self.surveyed.elapsed() >= self.survey_every {
            self.surveyed = Instant::now();
            self.survey.update(&mut self.counters);
            heap::trim();
        }
        tick
    }

    /// For each cgroup that a trigger fires for: how long its rule has held, and a sentence.
    pub fn fire_triggers(&mut self, tick: &Profile) -> Vec<(Duration, String)> {
        let mut firings = Vec::new();
        for watch in &mut self.watches {
            let sentences = watch.observe(tick, |path| self.survey.exists(path));
            firings.extend(sentences.into_iter().map(|it| (watch.rule.hold, it)));
        }
        firings
    }

    /// The history up to the latest cut.
    pub fn snapshot(&self) -> History {
        self.history.followed_by(&self.unfinished)
    }
}
