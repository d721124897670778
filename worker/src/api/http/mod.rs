//! The read-only HTTP API, which hands out prebuilt views.

mod routes;
mod server;

use std::sync::Arc;

use axum::Json;
use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use serde::Serialize;
use tokio::sync::watch;
use utoipa::ToSchema;

use super::log_copy::LogCopy;
use super::view::View;
use crate::publish::Served;

pub use server::serve;

/// All that the API is given.
#[derive(Clone)]
pub struct Feed {
    /// `None` until a view could be made.
    pub published: watch::Receiver<Option<Arc<Published>>>,
    pub remote: Served,
}

pub struct Published {
    view: View,
    /// The body of the most polled route.
    state: Bytes,
    log: LogCopy,
}

impl Published {
    pub fn new(view: View, log: LogCopy) -> Self {
        Self {
            state: format!("{}\n", serde_json::json!(view.state)).into(),
            view,
            log,
        }
    }
}

/// The latest view.
struct Latest(Arc<Published>);

impl FromRequestParts<Feed> for Latest {
    type Rejection = Problem;

    async fn from_request_parts(_: &mut Parts, feed: &Feed) -> Result<Self, Problem> {
        let latest = feed.published.borrow().clone();
        latest.map(Self).ok_or(Problem::new(
            StatusCode::SERVICE_UNAVAILABLE,
            "the worker's store fails",
        ))
    }
}

/// Never quotes the request.
#[derive(Serialize, ToSchema)]
struct Problem {
    #[serde(skip)]
    status: StatusCode,
    error: &'static str,
}

impl Problem {
    fn new(status: StatusCode, error: &'static str) -> Self {
        Self { status, error }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        (self.status, Json(self)).into_response()
    }
}

fn typed(content_type: &'static str, body: impl Into<Bytes>) -> Response {
    ([(header::CONTENT_TYPE, content_type)], body.into()).into_response()
}

fn json(body: impl Into<Bytes>) -> Response {
    typed("application/json", body)
}

fn has_etag(request: &HeaderMap, etag: &str) -> bool {
    let lists = request
        .get_all(header::IF_NONE_MATCH)
        .iter()
        .filter_map(|it| it.to_str().ok());
    lists
        .flat_map(|list| list.split(','))
        .any(|it| ["*", etag].contains(&it.trim().trim_start_matches("W/")))
}
