//! Ways in which a web service can fail.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Redirect, Response};
use futures_util::{StreamExt, stream};

/// Far more than any limit on a reply and a socket's buffers together.
const FLOOD_CHUNKS: usize = 2048;
static CHUNK: [u8; 64 << 10] = [b' '; 64 << 10];

#[derive(Clone, Debug)]
pub enum BadReply {
    Status(u16),
    /// 429 with this header.
    Limit(&'static str, &'static str),
    Hang,
    /// A byte now and then, for ever.
    Trickle,
    /// One byte, and then the connection breaks.
    Cut,
    /// 200 with a proxy's own page.
    Login,
    RedirectLoop,
    /// This status with 128 MiB. The flag is set if a client takes it all.
    Flood(u16, Arc<AtomicBool>),
}

/// Sends `bytes`, and then breaks the connection.
pub fn cut_after(bytes: Bytes) -> Body {
    let failure = async {
        // The server sends what it has once the body makes it wait.
        tokio::task::yield_now().await;
        Err(io::Error::other("cut"))
    };
    Body::from_stream(stream::iter([Ok(bytes)]).chain(stream::once(failure)))
}

impl BadReply {
    pub async fn to(self, uri: &Uri) -> Response {
        let status = |code| StatusCode::from_u16(code).unwrap();
        match self {
            Self::Status(code) => status(code).into_response(),
            Self::Limit(name, value) => (status(429), [(name, value)]).into_response(),
            Self::Hang => std::future::pending().await,
            Self::Trickle => {
                let bytes = stream::repeat(()).then(|()| async {
                    tokio::time::sleep(Duration::from_millis(500)).await;
                    io::Result::Ok(" ")
                });
                Body::from_stream(bytes).into_response()
            }
            Self::Cut => cut_after(" ".into()).into_response(),
            Self::Login => "<html>Please log in.</html>".into_response(),
            Self::RedirectLoop => Redirect::temporary(&uri.to_string()).into_response(),
            Self::Flood(code, is_taken) => {
                let chunks = stream::iter(1..=FLOOD_CHUNKS).map(move |number| {
                    is_taken.fetch_or(number == FLOOD_CHUNKS, Ordering::Relaxed);
                    io::Result::Ok(&CHUNK[..])
                });
                (status(code), Body::from_stream(chunks)).into_response()
            }
        }
    }
}
