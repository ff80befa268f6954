//! `pmutrace report`: a view of recordings.

use std::{path::PathBuf, process::ExitCode};

use anyhow::Result;

use super::{recording_flags::RecordingFlags, view_flags::ViewFlags};
use crate::output::Sink;

#[derive(clap::Args)]
pub struct Args {
    /// Recordings, or other tools' pprof or folded files; - is standard input. Several are added up
    #[arg(required = true, value_name = "FILE|URL")]
    sources: Vec<PathBuf>,
    #[command(flatten)]
    view: ViewFlags,
    #[command(flatten)]
    recording: RecordingFlags,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let outputs = args.view.destinations(&args.sources)?;
    let filter = args.recording.narrow(args.view.filter());
    let profile = args
        .recording
        .load(&args.sources, &args.view.view(), &filter)?;
    let mut layout = args.view.layout(&profile.event_names(), false)?;
    layout.filter = filter;
    let mut sink = Sink::new(layout, outputs);
    sink.write(profile)?;
    sink.finish()?;
    Ok(ExitCode::SUCCESS)
}
