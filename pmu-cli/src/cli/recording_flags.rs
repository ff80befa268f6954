//! The flags of commands that read recordings, and the loading that they describe.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{
    time::parse_duration,
    values::{Pids, all_pids, parse_folder, parse_pids},
};
use crate::{
    bad_input,
    event::metric,
    profile::{Filter, Frame, Profile, View, find_events, intern},
    recording,
    symbolize::name_later,
};

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Filter")]
pub struct RecordingFlags {
    /// Keep this event; repeat it, or give a comma list or a glob
    #[arg(short, long = "event", value_name = "EVENT")]
    events: Vec<String>,
    /// Keep this process
    #[arg(short, long = "pid", value_name = "PID", value_parser = parse_pids)]
    pids: Vec<Pids>,
    /// Keep this cgroup and all below it
    #[arg(long = "cgroup", value_name = "PATH", value_parser = parse_cgroup)]
    cgroups: Vec<String>,
    /// Keep the intervals from this time: from the start, such as 30s, or in RFC 3339
    #[arg(long, value_name = "TIME", value_parser = parse_moment)]
    since: Option<Moment>,
    /// Keep the intervals up to this time
    #[arg(long, value_name = "TIME", value_parser = parse_moment)]
    until: Option<Moment>,
    /// A built-in metric, or NAME=EXPRESSION over the recorded events
    #[arg(
        short = 'M',
        long = "metric",
        value_name = "NAME",
        help_heading = "Output"
    )]
    metrics: Vec<String>,
    /// A folder of debug files, to name the frames that have no name yet
    #[arg(long = "debug-dir", value_name = "DIR", value_parser = parse_folder, help_heading = "Output")]
    debug_dirs: Vec<PathBuf>,
}

/// In nanoseconds.
#[derive(Clone, Copy, Debug)]
enum Moment {
    FromStart(i64),
    SinceEpoch(i64),
}

fn parse_moment(text: &str) -> Result<Moment, String> {
    if let Ok(duration) = parse_duration(text) {
        return Ok(Moment::FromStart(duration.as_nanos() as i64));
    }
    let time = text.trim().parse::<jiff::Timestamp>().ok();
    (time
        .and_then(|time| time.as_nanosecond().try_into().ok())
        .map(Moment::SinceEpoch))
    .ok_or_else(|| {
        "expected a time such as 30s, or 2027-01-02T12:00:00Z with its Z or offset".to_owned()
    })
}

/// The recording may be from another host, so the usual mounts stand for the cgroup mount.
fn parse_cgroup(text: &str) -> Result<String, String> {
    let path = Path::new("/").join(text.trim().trim_start_matches("0::"));
    let mounts = ["/sys/fs/cgroup/unified", "/sys/fs/cgroup", "/"];
    let below = mounts
        .iter()
        .find_map(|mount| path.strip_prefix(mount).ok());
    let below: PathBuf = below.unwrap_or(&path).components().collect();
    Ok(format!("/{}", below.display()))
}

impl RecordingFlags {
    /// `filter` with the pids and cgroups to keep.
    pub fn narrow(&self, filter: Filter) -> Filter {
        Filter {
            pids: all_pids(&self.pids),
            cgroups: self.cgroups.clone(),
            ..filter
        }
    }

    /// Reads and merges `sources`, each of which must be able to answer `view` and `filter`.
    pub fn load(&self, sources: &[PathBuf], view: &View, filter: &Filter) -> Result<Profile> {
        let timed = self.since.or(self.until).is_some();
        let open = |source: &PathBuf| {
            let part = recording::open(source)?;
            match recording::lack(&part, view, filter, timed) {
                Some(lack) => Err(bad_input!("{} has no {lack}", recording::name_of(source))),
                None => Ok(part),
            }
        };
        let mut profile = recording::combine(sources.iter().map(open))?;
        if timed {
            self.keep_time(&mut profile)?;
        }
        if !self.debug_dirs.is_empty() {
            self.name_frames(&mut profile);
        }
        let whence = || match sources {
            [only] => format!("in {}", recording::name_of(only)),
            _ => "in these files".to_owned(),
        };
        self.keep_events(&mut profile).with_context(whence)?;
        self.add_metrics(&mut profile).with_context(whence)?;
        Ok(profile)
    }

    fn keep_time(&self, profile: &mut Profile) -> Result<()> {
        let start_ns = profile.start_ns;
        let ns = |moment| match moment {
            Moment::FromStart(ns) => start_ns.saturating_add(ns),
            Moment::SinceEpoch(ns) => ns,
        };
        let intervals = profile.slices.len();
        let ends =
            (profile.slices.iter()).map(|it| it.start_ns.saturating_add_unsigned(it.duration_ns));
        let end_ns = ends.max().unwrap_or(start_ns);
        profile.keep_time(self.since.map_or(i64::MIN, ns)..self.until.map_or(i64::MAX, ns));
        if profile.slices.is_empty() {
            let [start, end] = [start_ns, end_ns].map(crate::output::units::timestamp);
            return Err(bad_input!(
                "no interval has its middle between --since and --until: the recording has \
                 {intervals}, from {start} to {end}"
            ));
        }
        let times = profile
            .slices
            .iter()
            .map(|it| (it.start_ns, it.duration_ns));
        profile.duration_ns = recording::covered_ns(times.collect());
        Ok(())
    }

    fn name_frames(&self, profile: &mut Profile) {
        let mut frames: Vec<Frame> = std::mem::take(&mut profile.frames).into_iter().collect();
        profile
            .notes
            .extend(name_later(&mut frames, &self.debug_dirs));
        let ids: Vec<_> = frames
            .into_iter()
            .map(|it| intern(&mut profile.frames, it))
            .collect();
        profile.map_stacks(|stack| stack.iter().map(|&frame| ids[frame as usize]).collect());
    }

    fn keep_events(&self, profile: &mut Profile) -> Result<()> {
        let names = profile.event_names();
        let mut columns = indexmap::IndexSet::new();
        for list in &self.events {
            columns.extend(find_events(&names, list)?);
        }
        if !columns.is_empty() {
            profile.keep_events(&Vec::from_iter(columns));
        }
        Ok(())
    }

    fn add_metrics(&self, profile: &mut Profile) -> Result<()> {
        let names = profile.event_names();
        // An event that only some of several files have is in no ratio that was not asked for.
        let whole = profile.events.iter().filter(|event| !event.lower_bound);
        let usual = metric::usual_metrics(&Vec::from_iter(whole.map(|event| &event.name)));
        let recorded = profile
            .metrics
            .iter()
            .filter(|it| it.bind(&names).is_some());
        let mut metrics = indexmap::IndexMap::new();
        for metric in recorded.cloned().chain(usual) {
            metrics.entry(metric.name.clone()).or_insert(metric);
        }
        for text in self.metrics.iter().flat_map(|list| metric::items(list)) {
            if !metrics.values().any(|known| known.answers_to(text)) {
                let metric = metric::Metric::over(text, &names)?;
                metrics.insert(metric.name.clone(), metric);
            }
        }
        profile.metrics = metrics.into_values().collect();
        Ok(())
    }
}
