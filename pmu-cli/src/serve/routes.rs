//! What each path answers.

use std::{cell::RefCell, rc::Rc, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use hyper::{StatusCode, Uri};
use tokio::{
    sync::{Semaphore, mpsc, oneshot},
    task::spawn_blocking,
    time::sleep,
};

use super::{
    capture::{Demand, Need},
    exposition, fleet,
    http::{Refusal, Reply},
    metrics, page,
    query::Query,
    store::Store,
};
use crate::{
    live::{Window, pool_samples},
    output::{flamegraph, units},
    profile::{Filter, Profile},
    recording,
};

/// As in Go's `net/http/pprof`.
const DEFAULT_SECONDS: Duration = Duration::from_secs(30);
const MAX_SECONDS: Duration = Duration::from_secs(600);
const DEFAULT_LAST: Duration = Duration::from_secs(60);
/// Requests for a profile or a page. The other connections stay free for `/metrics`.
const MAX_PROFILES: usize = 32;
/// Stacks pile up while a request waits, so it counts once for each of these.
const PERMIT_LENGTH: Duration = Duration::from_secs(60);
const TIMELINE_SLICES: usize = 30;

const HTML: &str = "text/html; charset=utf-8";
const BINARY: &str = "application/octet-stream";

#[derive(Clone, Copy, PartialEq)]
enum Product {
    Recording,
    ForFleet,
    FlameGraph,
    Overview,
}

impl Product {
    fn is_page(self) -> bool {
        matches!(self, Self::FlameGraph | Self::Overview)
    }
}

enum Source {
    Past(Window),
    Tapped(Box<Profile>),
}

pub struct Routes {
    store: Rc<RefCell<Store>>,
    demand: mpsc::UnboundedSender<Demand>,
    profiles: Semaphore,
    /// One profile is put together at a time, which bounds the memory and the CPU that they take.
    workshop: Arc<Semaphore>,
}

impl Routes {
    pub fn new(store: Rc<RefCell<Store>>, demand: mpsc::UnboundedSender<Demand>) -> Self {
        Self {
            store,
            demand,
            profiles: Semaphore::new(MAX_PROFILES),
            workshop: Arc::new(Semaphore::new(1)),
        }
    }

    pub async fn answer(&self, uri: &Uri) -> Result<Reply, Refusal> {
        let product = match uri.path() {
            "/metrics" => return Ok(self.metrics().await?),
            "/debug/pprof/profile" => Product::Recording,
            "/debug/pprof/fleet" => Product::ForFleet,
            "/flamegraph" => Product::FlameGraph,
            "/" => Product::Overview,
            _ => {
                let message = "the paths are /, /metrics, /flamegraph, /debug/pprof/profile and \
                               /debug/pprof/fleet";
                return Err(Refusal(StatusCode::NOT_FOUND, message.into()));
            }
        };
        let mut query = Query::parse(uri.query().unwrap_or_default())?;
        for path in &mut query.cgroups {
            *path = self
                .store
                .borrow()
                .survey
                .measured_path(path)
                .map_err(Refusal::bad_request)?;
        }
        let length = query.seconds.unwrap_or(PERMIT_LENGTH);
        if length > MAX_SECONDS {
            let most = MAX_SECONDS.as_secs();
            return Err(Refusal::bad_request(format!("seconds is at most {most}")));
        }
        let permits = length.div_duration_f32(PERMIT_LENGTH).ceil() as u32;
        let _admitted = self.profiles.try_acquire_many(permits).map_err(|_| {
            let message = "too many profiles are being made already; try again";
            Refusal(StatusCode::TOO_MANY_REQUESTS, message.into())
        })?;
        let source = match (query.seconds, query.last) {
            (Some(seconds), _) => self.next(seconds).await?,
            (None, None) if !product.is_page() && query.ago.is_zero() => {
                self.next(DEFAULT_SECONDS).await?
            }
            _ => {
                self.past(*query.last.get_or_insert(DEFAULT_LAST), query.ago)
                    .await?
            }
        };
        // The thread keeps the permit, since it goes on when the client leaves.
        let permit = self.workshop.clone().acquire_owned().await;
        let work = spawn_blocking(move || (make(product, source, &query), permit).0);
        Ok(work.await.context("the profile could not be made")??)
    }

    async fn refresh(&self, need: Need) -> Result<()> {
        let (demand, done) = oneshot::channel();
        let _ = self.demand.send(Demand(need, demand));
        done.await.context("pmutrace is stopping")
    }

    async fn metrics(&self) -> Result<Reply> {
        self.refresh(Need::Counts).await?;
        let mut store = self.store.borrow_mut();
        store.counters.mark_scraped();
        Ok(Reply {
            content_type: exposition::CONTENT_TYPE,
            body: metrics::render(&store).into(),
        })
    }

    async fn next(&self, length: Duration) -> Result<Source, Refusal> {
        self.refresh(Need::Stacks).await?;
        let tap = Rc::new(RefCell::default());
        self.store.borrow_mut().taps.push(Rc::downgrade(&tap));
        sleep(length).await;
        self.refresh(Need::Stacks).await?;
        Ok(Source::Tapped(Box::new(tap.take())))
    }

    async fn past(&self, length: Duration, ago: Duration) -> Result<Source, Refusal> {
        self.refresh(Need::Stacks).await?;
        let history = self.store.borrow().snapshot();
        let window = history.window(length, ago);
        if window.is_empty() {
            let reach = units::duration(history.length().as_nanos() as f64);
            let message = format!("the history reaches back only {reach}");
            return Err(Refusal(StatusCode::NOT_FOUND, message));
        }
        Ok(Source::Past(window))
    }
}

fn make(product: Product, source: Source, query: &Query) -> Result<Reply> {
    let mut profile = match source {
        Source::Past(window) if product == Product::FlameGraph => window.timeline(TIMELINE_SLICES),
        Source::Past(window) => window.sum(),
        Source::Tapped(profile) => *profile,
    };
    let filter = Filter {
        cgroups: query.cgroups.clone(),
        ..Filter::default()
    };
    filter.apply(&mut profile);
    pool_samples(&mut profile);
    if product == Product::ForFleet {
        fleet::adapt(&mut profile);
    }
    let mut body = Vec::new();
    match product {
        Product::Recording | Product::ForFleet => recording::write(&profile, &mut body)?,
        Product::FlameGraph => flamegraph::write(&profile, 0, &mut body)?,
        Product::Overview => body = page::render(&profile, query).into(),
    }
    let content_type = if product.is_page() { HTML } else { BINARY };
    Ok(Reply { content_type, body })
}
