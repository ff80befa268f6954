//! `pmutrace diff`: what changed between two recordings.

use std::{path::PathBuf, process::ExitCode, slice};

use anyhow::{Context, Result};

use super::{recording_flags::RecordingFlags, view_flags::ViewFlags};
use crate::{
    bad_input,
    error::Failure,
    output::{self, Format},
    profile::{Diff, Profile, find_event, keep_common_events},
};

const GREW: u8 = 3;

#[derive(clap::Args)]
pub struct Args {
    /// A recording, or another tool's pprof or folded file
    before: PathBuf,
    /// The same, of the run to compare with it
    after: PathBuf,
    /// Scale the values after to the same `duration`, or the same total of an event, as before
    #[arg(long, value_name = "duration|EVENT")]
    normalize: Option<String>,
    /// Exit with status 3 if a total grew by more than this
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent)]
    fail_above: Option<f64>,
    #[command(flatten)]
    view: ViewFlags,
    #[command(flatten)]
    recording: RecordingFlags,
}

fn parse_percent(text: &str) -> Result<f64, String> {
    let number = text.trim().trim_end_matches('%').trim().parse().ok();
    (number.filter(|number| (0.0..f64::INFINITY).contains(number)))
        .ok_or_else(|| "expected a percentage, such as 5 or 2.5%".to_owned())
}

pub fn run(args: Args) -> Result<ExitCode> {
    if args.view.formats().any(|format| format == Format::Pprof) {
        return Err(bad_input!(
            "a difference is not a recording: choose another format"
        ));
    }
    let sources = [args.before, args.after];
    let outputs = args.view.destinations(&sources)?;
    let filter = args.recording.narrow(args.view.filter());
    let load = |source| {
        args.recording
            .load(slice::from_ref(source), &args.view.view(), &filter)
    };
    let (mut before, mut after) = (load(&sources[0])?, load(&sources[1])?);
    let left_out = keep_common_events(&mut before, &mut after)?;
    // Taken before the filters, so that one function can be compared for each request of all.
    let factor = match &args.normalize {
        Some(basis) => size(&before, basis)? / size(&after, basis)?,
        None => 1.0,
    };
    filter.apply(&mut before);
    filter.apply(&mut after);
    let layout = args.view.layout(&before.event_names(), false)?;
    let mut diff = Diff::new(before, after, &layout.view, factor);
    diff.left_out = left_out;
    output::write_diff(&diff, layout.top, outputs)?;
    if let Some(limit) = args.fail_above {
        gate(&diff, limit)?;
    }
    Ok(ExitCode::SUCCESS)
}

fn size(run: &Profile, basis: &str) -> Result<f64> {
    let size = if basis.trim().eq_ignore_ascii_case("duration") {
        Some(run.duration_ns as f64)
    } else {
        let event = find_event(&run.event_names(), basis).context("cannot normalize")?;
        run.events[event].in_unit(run.totals()[event].amount)
    };
    (size.filter(|&size| size > 0.0)).ok_or_else(|| {
        bad_input!(
            "cannot normalize by {basis}: it is zero or unknown in {}",
            run.target
        )
    })
}

fn gate(diff: &Diff, limit: f64) -> Result<()> {
    let mut grown = Vec::new();
    for (column, event) in diff.events().iter().enumerate() {
        let name = &event.name;
        let change = diff.total_change(column).ok_or_else(|| {
            bad_input!("cannot judge {name}, which was not counted: choose others with --event")
        })?;
        // Normalizing by an event leaves its own total a rounding error apart.
        match change.percent() {
            f64::INFINITY => grown.push(format!("{name} grew from 0")),
            percent if percent > limit + 1e-9 => {
                grown.push(format!("{name} grew by {percent:.1}%"))
            }
            _ => {}
        }
    }
    if grown.is_empty() {
        return Ok(());
    }
    let message = format!("{}, which is more than {limit}%", grown.join(", "));
    Err(Failure {
        status: GREW,
        message,
    }
    .into())
}
