//! Always on: `capture` and `recorder` fold a session's cuts into the `store`, and `routes` answers from it.

mod archive;
mod capture;
mod counters;
mod exposition;
mod fleet;
mod http;
mod metrics;
mod own_cost;
mod pace;
mod page;
mod query;
mod recorder;
mod routes;
mod saver;
mod store;
mod survey;
mod trigger;

use std::{cell::RefCell, net::SocketAddr, rc::Rc, time::Duration};

use anyhow::{Context, Result};
use tokio::{net::TcpListener, sync::mpsc, task::spawn_local};

pub use self::{
    archive::Archive,
    http::Access,
    trigger::{Rule, Watch},
};
use self::{
    capture::Capture, recorder::Recorder, routes::Routes, saver::Saver, store::Store,
    trigger::Incidents,
};
use crate::{live::Feed, output::text, say, session::Request, signals::stop_signal, sys::heap};

pub struct Options {
    pub listen: SocketAddr,
    pub duration: Option<Duration>,
    /// `None` lets the tick grow with the work that it takes.
    pub interval: Option<Duration>,
    pub history: Duration,
    pub history_limit: u64,
    pub max_cgroups: usize,
    pub expire: Duration,
    pub before: Duration,
    pub after: Duration,
    pub archive: Archive,
}

pub async fn run(
    request: Request,
    options: Options,
    access: Access,
    watches: Vec<Watch>,
) -> Result<()> {
    heap::keep_small();
    let stop = stop_signal(options.duration)?;
    let save_signal = capture::save_signal()?;
    let listener = (TcpListener::bind(options.listen).await)
        .with_context(|| format!("cannot listen on {}; see --listen", options.listen))?;
    if !watches.is_empty() {
        options.archive.prepare()?;
    }
    let feed = Feed::start(request)?;
    let (first, _) = feed.cut().await?.named.wait().await?;
    let what = format!("{} for {}", first.event_names().join(", "), first.target);
    let store = Rc::new(RefCell::new(Store::new(&options, watches, &feed, first)?));
    let address = listener.local_addr()?;
    // In one write, since a script that waits for its start goes on to read the address.
    let line = format!("Measuring {}, at http://{address}", text::safe(&what));
    say!("{line}");

    let (demand, demands) = mpsc::unbounded_channel();
    let routes = Routes::new(store.clone(), demand);
    spawn_local(http::accept(listener, access, async move |uri| {
        routes.answer(uri).await
    }));
    let (steps, steps_taken) = mpsc::unbounded_channel();
    let recorder = Recorder {
        saver: Saver::start(options.archive, store.clone()),
        store: store.clone(),
        incidents: Incidents::new(options.before, options.after),
    };
    let capture = Capture {
        feed,
        store,
        demands,
        save_signal,
        steps,
    };
    let (captured, recorded) = tokio::join!(capture.run(stop), recorder.run(steps_taken));
    captured.and(recorded)
}
