//! What the routes share: the latest view, errors and content types.

use std::sync::Arc;

use axum::Json;
use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use serde::Serialize;
use utoipa::ToSchema;

use super::feed::{Feed, Published};

/// The latest view.
pub struct Latest(pub Arc<Published>);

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
pub struct Problem {
    #[serde(skip)]
    status: StatusCode,
    error: &'static str,
}

impl Problem {
    pub fn new(status: StatusCode, error: &'static str) -> Self {
        Self { status, error }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        (self.status, Json(self)).into_response()
    }
}

pub fn typed(content_type: &'static str, body: impl Into<Bytes>) -> Response {
    ([(header::CONTENT_TYPE, content_type)], body.into()).into_response()
}

pub fn json(body: impl Into<Bytes>) -> Response {
    typed("application/json", body)
}

pub fn has_etag(request: &HeaderMap, etag: &str) -> bool {
    let lists = request
        .get_all(header::IF_NONE_MATCH)
        .iter()
        .filter_map(|header| header.to_str().ok());
    lists
        .flat_map(|list| list.split(','))
        .any(|tag| ["*", etag].contains(&tag.trim().trim_start_matches("W/")))
}
