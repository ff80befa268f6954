//! The main command: measure, then print.

use std::{env, ffi::OsString, future::pending, os::fd::AsFd, process::ExitCode, time::Duration};

use anyhow::Result;

use tokio::{
    net::unix::pipe::Receiver,
    time::{Instant, sleep_until},
};

use super::{
    command::{Ending, Launched},
    measure_flags::{DefaultEvents, MeasureFlags},
    status::StatusLine,
    view_flags::ViewFlags,
};
use crate::{
    bad_input,
    output::{Sink, text::safe},
    say,
    session::{Request, Session},
    signals::StopSignals,
};

#[derive(clap::Args)]
pub struct Flags {
    #[command(flatten)]
    measure: MeasureFlags,
    #[command(flatten)]
    view: ViewFlags,
    /// A command to measure with its descendants; with --pid or --cgroup it only sets how long
    #[arg(last = true, value_name = "COMMAND", help_heading = "Measure")]
    command: Vec<OsString>,
}

pub fn run(flags: &Flags) -> Result<ExitCode> {
    // As from `-- $UNSET`, which must not measure the whole machine.
    if flags.command.is_empty() && env::args_os().any(|word| word == "--") {
        return Err(bad_input!(
            "there is no command after `--`; give one, or leave `--` out"
        ));
    }
    let words: Vec<_> = flags
        .command
        .iter()
        .map(|word| word.to_string_lossy())
        .collect();
    let command = (!words.is_empty()).then(|| words.join(" "));
    let mut request =
        flags
            .measure
            .request_for(command, DefaultEvents::One, flags.view.grouping())?;
    request.lines = flags.view.needs_lines();
    let names = request.plan.names();
    let mut sink = flags.view.open(&names, flags.measure.interval.is_some())?;
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let code = runtime.block_on(measure(flags, request, &mut sink));
    // The intervals before an error are still worth saving.
    let finished = sink.finish();
    code.and_then(|code| finished.map(|()| code))
}

async fn measure(flags: &Flags, request: Request, sink: &mut Sink) -> Result<ExitCode> {
    let announcement = announcement(&request, flags.measure.duration);
    let has_stacks = request.grouping.stack;
    let mut session = Session::start(request)?;
    let start = Instant::now();
    let mut signals = StopSignals::catch(&[])?;
    let mut command = Launched::start(&session, &flags.command, sink.takes_stdout())?;
    let exits = match &command {
        Some(command) => vec![command.exit.as_fd()],
        None => session.pids().iter().map(AsFd::as_fd).collect(),
    };
    let exits = exits
        .iter()
        .map(|fd| Receiver::from_owned_fd_unchecked(fd.try_clone_to_owned()?))
        .collect::<Result<Vec<_>, _>>()?;
    if command.is_none() {
        say!("{announcement}");
    }

    let deadline = flags.measure.duration.map(|duration| start + duration);
    let mut next_cut = flags.measure.interval.map(|interval| start + interval);
    let mut status = StatusLine::new(start);
    let ending = loop {
        tokio::select! {
            biased;
            signal = signals.next() => break Ending::Signal(signal),
            () = all_exited(&exits) => break Ending::TargetEnded,
            () = at(deadline) => break Ending::Enough,
            () = at(next_cut) => {
                status.clear();
                sink.write(session.cut()?)?;
                if sink.is_closed() {
                    break Ending::Enough;
                }
                next_cut = flags.measure.interval.map(|interval| next_multiple(start, interval));
            }
            () = at(status.due()) => status.show(has_stacks.then(|| session.samples()).transpose()?),
        }
    };
    status.clear();
    let profile = session.stop();
    let code = command
        .as_mut()
        .map_or(ExitCode::SUCCESS, |command| command.end(ending));
    sink.write(profile?)?;
    Ok(code)
}

fn announcement(request: &Request, duration: Option<Duration>) -> String {
    let events = match request.plan.names().as_slice() {
        names @ [_, _, _, _, _, _, ..] => format!("{} events", names.len()),
        names => names.join(", "),
    };
    let until = match duration {
        Some(duration) => format!("for {duration:?}"),
        None if request.target.cgroups.is_empty() && request.target.follows_tasks() => {
            "until it exits, or Ctrl-C".to_owned()
        }
        None => "until Ctrl-C".to_owned(),
    };
    safe(&format!("Measuring {events} of {} {until}", request.target)).into_owned()
}

/// Intervals that have passed already, as while pmutrace was stopped, are one.
fn next_multiple(start: Instant, interval: Duration) -> Instant {
    let passed = start.elapsed().as_nanos() / interval.as_nanos();
    start + Duration::from_nanos_u128((passed + 1) * interval.as_nanos())
}

async fn at(time: Option<Instant>) {
    match time {
        Some(time) => sleep_until(time).await,
        None => pending().await,
    }
}

async fn all_exited(exits: &[Receiver]) {
    if exits.is_empty() {
        pending::<()>().await;
    }
    for exit in exits {
        let _ = exit.readable().await;
    }
}
