//! The flags of commands that read recordings, and the loading that they describe.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::time::parse_duration;
use crate::{
    bad_input,
    event::{Metric, usual_metrics},
    profile::{Filter, Frame, Profile, View, find_event, intern},
    recording,
    symbolize::name_later,
};

#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Filter")]
pub struct RecordingFlags {
    /// Keep this event; repeat it, or give a comma list
    #[arg(short, long = "event", value_name = "EVENT")]
    events: Vec<String>,
    /// Keep this process
    #[arg(short, long = "pid", value_name = "PID", value_delimiter = ',')]
    pids: Vec<u32>,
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
    #[arg(long = "debug-dir", value_name = "DIR", help_heading = "Output")]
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
            pids: self.pids.clone(),
            cgroups: self.cgroups.clone(),
            ..filter
        }
    }

    /// Reads and merges `sources`, each of which must be able to answer `view` and `filter`.
    pub fn load(&self, sources: &[PathBuf], view: &View, filter: &Filter) -> Result<Profile> {
        if let Some(folder) = self.debug_dirs.iter().find(|folder| !folder.is_dir()) {
            return Err(bad_input!(
                "--debug-dir {} is not a folder",
                folder.display()
            ));
        }
        let timed = self.since.or(self.until).is_some();
        let mut parts = Vec::new();
        for source in sources {
            let part = recording::open(source)?;
            if let Some(lack) = recording::lack(&part, view, filter, timed) {
                return Err(bad_input!("{} has no {lack}", source.display()));
            }
            parts.push(part);
        }
        parts.sort_by_key(|part| part.start_ns);
        if timed {
            self.keep_time(&mut parts)?;
        }
        let mut profile = recording::combine(parts)?;
        if !self.debug_dirs.is_empty() {
            self.name_frames(&mut profile);
        }
        self.keep_events(&mut profile)?;
        self.add_metrics(&mut profile)?;
        Ok(profile)
    }

    fn keep_time(&self, parts: &mut Vec<Profile>) -> Result<()> {
        let start_ns = parts.first().map_or(0, |part| part.start_ns);
        let ns = |moment| match moment {
            Moment::FromStart(ns) => start_ns.saturating_add(ns),
            Moment::SinceEpoch(ns) => ns,
        };
        let window = self.since.map_or(i64::MIN, ns)..self.until.map_or(i64::MAX, ns);
        let intervals: usize = parts.iter().map(|part| part.slices.len()).sum();
        let end_ns = parts.iter().map(Profile::end_ns).max().unwrap_or(0);
        parts
            .iter_mut()
            .for_each(|part| part.keep_time(window.clone()));
        parts.retain(|part| !part.slices.is_empty());
        if parts.is_empty() {
            let [start, end] = [start_ns, end_ns].map(crate::output::units::timestamp);
            return Err(bad_input!(
                "no interval has its middle between --since and --until: the recording has \
                 {intervals}, from {start} to {end}"
            ));
        }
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
            // One event's name can have commas of its own.
            let parts: Vec<&str> = list.split(',').collect();
            let mut rest = &parts[..];
            while let [first, ..] = rest {
                let is_event =
                    |&count: &usize| find_event(&names, &rest[..count].join(",")).is_ok();
                let (name, count) = match (1..=rest.len()).find(is_event) {
                    Some(count) => (rest[..count].join(","), count),
                    None => ((*first).to_owned(), 1),
                };
                columns.insert(find_event(&names, &name)?);
                rest = &rest[count..];
            }
        }
        if !columns.is_empty() {
            profile.keep_events(&Vec::from_iter(columns));
        }
        Ok(())
    }

    fn add_metrics(&self, profile: &mut Profile) -> Result<()> {
        let names = profile.event_names();
        let mut metrics = indexmap::IndexMap::new();
        let recorded = profile
            .metrics
            .iter()
            .filter(|it| it.bind(&names).is_some());
        for metric in recorded.cloned().chain(usual_metrics(&names)) {
            metrics.entry(metric.name.clone()).or_insert(metric);
        }
        for text in &self.metrics {
            let is_recorded = |name: &String| name.eq_ignore_ascii_case(text.trim());
            if !metrics.keys().any(is_recorded) {
                let metric = Metric::over(text.trim(), &names).context("cannot use --metric")?;
                metrics.insert(metric.name.clone(), metric);
            }
        }
        profile.metrics = metrics.into_values().collect();
        Ok(())
    }
}
