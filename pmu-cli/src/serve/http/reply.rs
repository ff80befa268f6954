//! What a request is answered with.

use http_body_util::Full;
use hyper::{
    Response, StatusCode,
    body::Bytes,
    header::{self, HeaderValue},
};

/// Pages may use only what they hold, and be framed only by each other.
const CONTENT_POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; \
    script-src 'unsafe-inline'; img-src data:; frame-src 'self'; frame-ancestors 'self'; \
    form-action 'self'; base-uri 'none'";

pub struct Reply {
    pub content_type: &'static str,
    pub body: Vec<u8>,
}

/// A status other than 200, and a sentence that gives the cause and the fix.
#[derive(Debug)]
pub struct Refusal(pub StatusCode, pub String);

impl Refusal {
    pub fn bad_request(message: impl Into<String>) -> Self {
        Self(StatusCode::BAD_REQUEST, message.into())
    }
}

impl From<anyhow::Error> for Refusal {
    fn from(error: anyhow::Error) -> Self {
        Self(StatusCode::INTERNAL_SERVER_ERROR, format!("{error:#}"))
    }
}

pub fn response(answer: Result<Reply, Refusal>) -> Response<Full<Bytes>> {
    let (status, content_type, body) = match answer {
        Ok(reply) => (StatusCode::OK, reply.content_type, reply.body),
        Err(Refusal(status, message)) => {
            let body = format!("{message}\n").into_bytes();
            (status, "text/plain; charset=utf-8", body)
        }
    };
    let mut response = Response::new(Full::from(body));
    *response.status_mut() = status;
    let mut add = |name, value| {
        let value = HeaderValue::from_static(value);
        response.headers_mut().append(name, value);
    };
    add(header::CONTENT_TYPE, content_type);
    add(header::CACHE_CONTROL, "no-store");
    add(header::X_CONTENT_TYPE_OPTIONS, "nosniff");
    add(header::CONTENT_SECURITY_POLICY, CONTENT_POLICY);
    if status != StatusCode::OK {
        // `go tool pprof` shows an error's text only when this is set.
        add(header::HeaderName::from_static("x-go-pprof"), "1");
    }
    if status == StatusCode::UNAUTHORIZED {
        add(header::WWW_AUTHENTICATE, "Bearer realm=\"pmutrace\"");
        add(header::WWW_AUTHENTICATE, "Basic realm=\"pmutrace\"");
    }
    if status == StatusCode::METHOD_NOT_ALLOWED {
        add(header::ALLOW, "GET, HEAD");
    }
    response
}
