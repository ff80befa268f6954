//! The one comment that holds what pprof has no field for.
//!
//! A field may be added if its absence has a meaning. Any other change needs a new version, and a
//! reader for each older one.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::labels::{self, Labels};
use crate::{
    event::Metric,
    profile::{EventInfo, Grouping, Histogram, Owner, Profile, Slice, Span, intern},
};

/// pprof keeps a comment that begins with `#` out of its reports.
pub const PREFIX: &str = "# pmutrace ";
const VERSION: u32 = 1;

#[derive(Deserialize)]
struct Version {
    version: u32,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Comment {
    version: u32,
    host: String,
    target: String,
    command_line: Vec<String>,
    events: Vec<EventInfo>,
    metrics: Vec<Metric>,
    counted: Grouping,
    estimated: bool,
    cgroup_roots: Vec<String>,
    spanned: bool,
    lost: BTreeMap<String, u64>,
    notes: Vec<String>,
    intervals: Vec<Slice>,
    spans: Vec<Calls>,
}

#[derive(Serialize, Deserialize)]
struct Calls {
    labels: Labels<'static>,
    unfinished: u64,
    wall: Histogram,
    per_call: Vec<Histogram>,
}

pub fn write(profile: &Profile, owners: &[Owner]) -> serde_json::Result<String> {
    let calls = |span: &Span| Calls {
        labels: labels::of(&owners[span.owner as usize]),
        unfinished: span.unfinished,
        wall: span.wall.clone(),
        per_call: span.per_call.clone(),
    };
    let comment = Comment {
        version: VERSION,
        host: profile.host.clone(),
        target: profile.target.clone(),
        command_line: profile.command_line.clone(),
        events: profile.events.clone(),
        metrics: profile.metrics.clone(),
        counted: profile.counted,
        estimated: profile.estimated,
        cgroup_roots: profile.cgroup_roots.clone(),
        spanned: profile.spanned,
        lost: profile.lost.clone(),
        notes: profile.notes.clone(),
        intervals: profile.slices.clone(),
        spans: profile.spans.iter().map(calls).collect(),
    };
    Ok(PREFIX.to_owned() + &serde_json::to_string(&comment)?)
}

/// A profile with no entries yet, from the text after the prefix.
pub fn read(json: &str) -> Result<Profile> {
    const DAMAGED: &str = "pmutrace's comment in it is damaged";
    let Version { version } = serde_json::from_str(json).context(DAMAGED)?;
    ensure!(
        version <= VERSION,
        "it has format version {version}, and this pmutrace knows up to {VERSION}: use a newer one"
    );
    let comment: Comment = serde_json::from_str(json).context(DAMAGED)?;
    let mut profile = Profile {
        host: comment.host,
        target: comment.target,
        command_line: comment.command_line,
        events: comment.events,
        metrics: comment.metrics,
        counted: comment.counted,
        estimated: comment.estimated,
        cgroup_roots: comment.cgroup_roots,
        spanned: comment.spanned,
        lost: comment.lost,
        notes: comment.notes,
        slices: comment.intervals,
        ..Profile::default()
    };
    for calls in comment.spans {
        ensure!(calls.per_call.len() == profile.events.len(), DAMAGED);
        let owner = labels::owner(&calls.labels, profile.slices.len())?;
        profile.spans.push(Span {
            owner: intern(&mut profile.owners, owner),
            unfinished: calls.unfinished,
            wall: calls.wall,
            per_call: calls.per_call,
        });
    }
    Ok(profile)
}
