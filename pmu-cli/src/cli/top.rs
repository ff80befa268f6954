//! `pmutrace top`.

use std::{
    io::{self, IsTerminal},
    process::ExitCode,
    time::Duration,
};

use anyhow::Result;

use super::measure_flags::{DefaultEvents, MeasureFlags};
use crate::{bad_input, live, profile::Grouping, top};

const INTERVAL: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct TopFlags {
    #[command(flatten)]
    measure: MeasureFlags,
}

pub fn run(TopFlags { measure }: TopFlags) -> Result<ExitCode> {
    let grouping = Grouping {
        cgroup: true,
        process: true,
        stack: true,
        ..Grouping::default()
    };
    let request = measure.request(DefaultEvents::Overview, grouping)?;
    if !io::stdout().is_terminal() {
        return Err(bad_input!(
            "top needs a terminal; for a file or a pipe, run `pmutrace --by-cgroup --interval 1`"
        ));
    }
    let interval = measure.interval.unwrap_or(INTERVAL);
    live::block_on(top::run(request, interval, measure.duration))?;
    Ok(ExitCode::SUCCESS)
}
