//! Connections, their limits, and the token.

use std::os::fd::AsRawFd;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{AppendHeaders, IntoResponse, Response};
use axum::serve::Listener;
use axum::{Router, middleware};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use subtle::ConstantTimeEq;
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;

use super::feed::Feed;
use super::reply::Problem;
use super::routes;
use super::seats::{SeatedStream, Seats};
use crate::settings::ApiSettings;

/// hyper also asks for no more of a body while this much waits to be written.
const MAX_HEAD_BYTES: usize = 16 << 10;
/// Otherwise the kernel holds up to 4 MiB for each client that does not read.
const MAX_UNSENT_BYTES: libc::c_int = 64 << 10;

/// Answers on the runtime's own threads until the runtime ends, whatever the scheduler is doing.
pub fn serve(mut listener: TcpListener, feed: Feed, settings: &ApiSettings, token: Option<String>) {
    let guard = middleware::from_fn_with_state(token.map(Arc::<str>::from), guard);
    let router = routes::router().layer(guard).with_state(feed);
    let mut seats = Seats::new(settings.max_connections.get() as usize);
    let limit = Duration::from_secs(settings.timeout_s.get().into());
    tokio::spawn(async move {
        loop {
            let (stream, _) = Listener::accept(&mut listener).await;
            tune(&stream);
            let serve = |stream| serve_connection(stream, router.clone(), limit);
            seats.admit(stream, serve).await;
        }
    });
}

/// If this fails, an answer is only slower, or takes more of the kernel's memory.
fn tune(stream: &TcpStream) {
    drop(stream.set_nodelay(true));
    let limit = MAX_UNSENT_BYTES;
    // SAFETY: the socket is open, and the option is an `int` that outlives the call.
    unsafe {
        libc::setsockopt(
            stream.as_raw_fd(),
            libc::IPPROTO_TCP,
            libc::TCP_NOTSENT_LOWAT,
            (&raw const limit).cast(),
            size_of_val(&limit) as libc::socklen_t,
        )
    };
}

/// A connection takes requests for `limit`, and has as long again to finish its last one.
async fn serve_connection(stream: SeatedStream, router: Router, limit: Duration) {
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new())
        .header_read_timeout(limit)
        .max_buf_size(MAX_HEAD_BYTES);
    let mut connection = std::pin::pin!(
        http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(router))
    );
    if timeout(limit, connection.as_mut()).await.is_err() {
        connection.as_mut().graceful_shutdown();
        drop(timeout(limit, connection).await);
    }
}

async fn guard(State(token): State<Option<Arc<str>>>, request: Request, next: Next) -> Response {
    let given = request
        .headers()
        .get(header::AUTHORIZATION)
        .and_then(credential);
    let is_right =
        |token: Arc<str>| given.is_some_and(|given| given.ct_eq(token.as_bytes()).into());
    if request.uri().path() != "/healthz" && !token.is_none_or(is_right) {
        let problem = Problem::new(StatusCode::UNAUTHORIZED, "give the worker's token");
        return (
            AppendHeaders(
                ["Bearer", "Basic realm=\"reax\""]
                    .map(|challenge| (header::WWW_AUTHENTICATE, challenge)),
            ),
            problem,
        )
            .into_response();
    }
    let mut response = next.run(request).await;
    response.headers_mut().insert(
        header::X_CONTENT_TYPE_OPTIONS,
        HeaderValue::from_static("nosniff"),
    );
    response
}

/// A bearer token, or a password, which is all that a browser can be asked for.
fn credential(header: &HeaderValue) -> Option<Vec<u8>> {
    let (scheme, value) = header.to_str().ok()?.split_once(' ')?;
    match scheme.to_ascii_lowercase().as_str() {
        "bearer" => Some(value.trim().into()),
        "basic" => STANDARD
            .decode(value.trim())
            .ok()?
            .splitn(2, |&byte| byte == b':')
            .nth(1)
            .map(Into::into),
        _ => None,
    }
}
