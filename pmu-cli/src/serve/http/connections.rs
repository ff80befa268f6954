//! Accepts connections, one request each, and bounds their size, time and number.
//!
//! At a limit the connection that has kept the server waiting longest is closed, and not the new
//! one: otherwise a few idle sockets would shut Prometheus out.

use std::{cell::RefCell, convert::Infallible, rc::Rc, time::Duration};

use hyper::{
    Method, Request, StatusCode, Uri,
    body::{Body, Incoming},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::TokioIo;
use tokio::{
    net::{TcpListener, TcpStream},
    sync::watch,
    task::{AbortHandle, spawn_local, yield_now},
    time::{sleep, timeout},
};

use super::{Access, Refusal, Reply, reply::response};

const MAX_CONNECTIONS: usize = 128;
const MAX_REQUEST_BYTES: usize = 16 << 10;
/// Of all replies that clients have yet to read.
const MAX_UNREAD_BYTES: u64 = 32 << 20;
const TIME_TO_ASK: Duration = Duration::from_secs(5);
const TIME_TO_READ: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Asking,
    Answering,
    Reading { bytes: u64 },
}

struct Connection {
    stage: watch::Receiver<Stage>,
    task: AbortHandle,
}

struct Server<F> {
    access: Access,
    answer: F,
    /// Oldest first.
    open: RefCell<Vec<Connection>>,
}

/// Answers each request that `access` lets in. Runs in a `LocalSet`.
pub async fn accept<F>(listener: TcpListener, access: Access, answer: F) -> Infallible
where
    F: AsyncFn(&Uri) -> Result<Reply, Refusal> + 'static,
{
    let server = Rc::new(Server {
        access,
        answer,
        open: RefCell::default(),
    });
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // Out of descriptors, most likely, and the same error would come back at once.
            sleep(Duration::from_millis(100)).await;
            continue;
        };
        if server.make_room() {
            let (sender, stage) = watch::channel(Stage::Asking);
            let task = spawn_local(server.clone().converse(stream, sender)).abort_handle();
            server.open.borrow_mut().push(Connection { stage, task });
        }
        // Lets a closed connection give up its descriptor, and the new one read its request.
        yield_now().await;
    }
}

impl<F: AsyncFn(&Uri) -> Result<Reply, Refusal>> Server<F> {
    fn make_room(&self) -> bool {
        let mut open = self.open.borrow_mut();
        open.retain(|connection| !connection.task.is_finished());
        if open.len() >= MAX_CONNECTIONS {
            let waiting = |connection: &Connection| *connection.stage.borrow() != Stage::Answering;
            if let Some(oldest) = open.iter().position(waiting) {
                open.remove(oldest).task.abort();
            }
        }
        open.len() < MAX_CONNECTIONS
    }

    fn drop_unread_replies(&self, mut unread: u64) {
        for connection in self.open.borrow().iter().rev() {
            if let Stage::Reading { bytes } = *connection.stage.borrow()
                && !connection.task.is_finished()
            {
                unread += bytes;
                if unread > MAX_UNREAD_BYTES {
                    connection.task.abort();
                }
            }
        }
    }

    async fn converse(self: Rc<Self>, stream: TcpStream, stage: watch::Sender<Stage>) {
        let service = service_fn(|request| async {
            stage.send_replace(Stage::Answering);
            let response = response(self.admit(request).await);
            let bytes = response.body().size_hint().lower();
            self.drop_unread_replies(bytes);
            stage.send_replace(Stage::Reading { bytes });
            Ok::<_, Infallible>(response)
        });
        let connection = http1::Builder::new()
            .keep_alive(false)
            .max_buf_size(MAX_REQUEST_BYTES)
            .serve_connection(TokioIo::new(stream), service);
        // A client's failure is its own affair, and logging it would let it fill the log.
        tokio::select! {
            _ = connection => {}
            () = patience(stage.subscribe()) => {}
        }
    }

    async fn admit(&self, request: Request<Incoming>) -> Result<Reply, Refusal> {
        self.access.check(request.headers())?;
        if ![Method::GET, Method::HEAD].contains(request.method()) {
            let message = "only GET and HEAD are answered";
            return Err(Refusal(StatusCode::METHOD_NOT_ALLOWED, message.into()));
        }
        (self.answer)(request.uri()).await
    }
}

/// Ends when the client has taken too long to ask, or to read the reply.
async fn patience(mut stage: watch::Receiver<Stage>) {
    let asked = stage.wait_for(|stage| *stage != Stage::Asking);
    if timeout(TIME_TO_ASK, asked).await.is_ok() {
        let _ = stage.wait_for(|stage| *stage != Stage::Answering).await;
        sleep(TIME_TO_READ).await;
    }
}
