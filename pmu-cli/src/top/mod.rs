//! The live terminal view. `state` takes ticks and keys, `listing` makes lines, and `draw` shows them.

mod draw;
mod listing;
mod page;
mod screen;
mod state;
mod table;
#[cfg(test)]
mod tests;

use std::{path::PathBuf, pin::pin, time::Duration};

use anyhow::{Context, Result, ensure};
use ratatui::crossterm::event::{Event, KeyEventKind};
use tokio::time::{Instant, sleep_until};

use self::{
    screen::Screen,
    state::{Action, State},
};
use crate::{
    live::{Feed, History},
    output::{text, write_file},
    profile::Profile,
    recording, say,
    session::Request,
    signals::stop_signal,
};

const MAX_SLICES: usize = 300;

pub async fn run(request: Request, interval: Duration, duration: Option<Duration>) -> Result<()> {
    let stop = stop_signal(duration)?;
    let feed = Feed::start(request)?;
    let mut farewells = Vec::new();
    let result = watch(&feed, interval, stop, &mut farewells).await;
    farewells.iter().for_each(|line| say!("{line}"));
    result
}

/// `farewells` are for after the screen is gone.
async fn watch(
    feed: &Feed,
    interval: Duration,
    stop: impl Future<Output = ()>,
    farewells: &mut Vec<String>,
) -> Result<()> {
    let mut stop = pin!(stop);
    let mut screen = Screen::open().context("cannot take over the terminal")?;
    let (mut state, mut scroll) = (State::new(interval), 0);
    let mut due = Instant::now() + interval;
    let mut next_cut = Box::pin(cut_at(feed, due));
    loop {
        (screen.terminal).draw(|frame| draw::draw(frame, &mut state, &mut scroll))?;
        let event = tokio::select! {
            cut = &mut next_cut => {
                let (tick, ended) = cut?;
                if ended {
                    farewells.push(format!("Nothing is left of {}.", text::safe(&tick.target)));
                    return Ok(());
                }
                state.tick(tick);
                due = (due + interval).max(Instant::now() + interval / 2);
                next_cut.set(cut_at(feed, due));
                continue;
            }
            event = screen.events.recv() => event.context("cannot read the terminal")?,
            _ = screen.resumptions.recv() => {
                screen.take_again()?;
                continue;
            }
            () = &mut stop => return Ok(()),
        };
        let action = match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => state.press(key),
            _ => None,
        };
        match action {
            Some(Action::Quit) => return Ok(()),
            Some(Action::Repaint) => screen.repaint()?,
            Some(Action::Suspend) => screen.suspend()?,
            Some(Action::Save) => {
                let saved = save(state.shown_history()).map(|it| format!("Wrote {}", it.display()));
                farewells.extend(saved.as_ref().ok().cloned());
                state.message = Some(saved.unwrap_or_else(|error| format!("Not saved: {error:#}")));
            }
            None => {}
        }
    }
}

/// Also says whether the target has ended.
async fn cut_at(feed: &Feed, due: Instant) -> Result<(Profile, bool)> {
    sleep_until(due).await;
    let cut = feed.cut().await?;
    Ok((cut.named.wait().await?.0, cut.ended))
}

fn save(history: &History) -> Result<PathBuf> {
    let window = history.newest(usize::MAX);
    ensure!(!window.is_empty(), "nothing is measured yet");
    let time = jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S%.3fZ");
    let path = PathBuf::from(format!("pmutrace-{time}.pb.gz"));
    write_file(&path, |out| {
        recording::write(&window.timeline(MAX_SLICES), out)
    })?;
    Ok(path)
}
