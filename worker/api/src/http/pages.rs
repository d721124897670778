//! The pages of a list. Each is made piece by piece as its client reads, so a slow one holds little.

use std::io;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{FromRequestParts, Query};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures_util::{Stream, StreamExt, stream};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::feed::{Feed, Published};
use super::reply::Problem;
use crate::log_copy::LogCopy;
use crate::view::View;

const DEFAULT_LIMIT: usize = 50;
const MAX_LIMIT: usize = 200;
const LOG_PIECE_BYTES: u64 = 32 << 10;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Paging {
    /// How many items to skip.
    offset: Option<usize>,
    /// From 1 to 200; 50 by default.
    #[param(minimum = 1, maximum = 200)]
    limit: Option<usize>,
}

// The form that `reply` writes, for the OpenAPI document.
#[derive(Serialize, ToSchema)]
pub struct Page<T> {
    total: usize,
    /// The `offset` of the next page; null on the last.
    next: Option<usize>,
    items: Vec<T>,
}

impl FromRequestParts<Feed> for Paging {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, _: &Feed) -> Result<Self, Problem> {
        let paging = Query::<Self>::try_from_uri(&request.uri)
            .ok()
            .map(|query| query.0);
        let paging = paging.filter(|paging| {
            paging
                .limit
                .is_none_or(|limit| (1..=MAX_LIMIT).contains(&limit))
        });
        paging.ok_or(Problem::new(
            StatusCode::BAD_REQUEST,
            "offset must be a count, and limit from 1 to 200",
        ))
    }
}

impl Paging {
    fn offset(&self) -> usize {
        self.offset.unwrap_or(0)
    }

    fn limit(&self) -> usize {
        self.limit.unwrap_or(DEFAULT_LIMIT)
    }

    pub fn of_list<T: Serialize + 'static>(
        &self,
        latest: Arc<Published>,
        list: fn(&View) -> &[T],
    ) -> Response {
        let places = 0..list(&latest.view).len();
        self.of_places(latest, places, move |view, place| &list(view)[place])
    }

    /// `places` are those of all pages.
    pub fn of_places<T: Serialize + 'static>(
        &self,
        latest: Arc<Published>,
        places: impl ExactSizeIterator<Item = usize>,
        item: impl Fn(&View, usize) -> &T + Send + 'static,
    ) -> Response {
        let total = places.len();
        let places: Vec<_> = places.skip(self.offset()).take(self.limit()).collect();
        let count = places.len();
        let pieces = places.into_iter().enumerate().map(move |(index, place)| {
            let mut piece = Vec::from_iter((index > 0).then_some(b','));
            serde_json::to_writer(&mut piece, item(&latest.view, place))?;
            Ok(piece)
        });
        self.reply(total, count, stream::iter(pieces))
    }

    pub fn of_log(&self, log: &LogCopy) -> Response {
        let (count, bytes) = log.page(self.offset(), self.limit());
        let total = log.length();
        let end = bytes.end;
        let log = log.clone();
        let pieces = stream::iter(bytes.step_by(LOG_PIECE_BYTES as usize)).then(move |start| {
            let log = log.clone();
            let read = move || log.read(start..end.min(start + LOG_PIECE_BYTES));
            async move { tokio::task::spawn_blocking(read).await? }
        });
        self.reply(total, count, pieces)
    }

    /// A piece that fails ends the connection, so the client does not take the page for whole.
    fn reply(
        &self,
        total: usize,
        count: usize,
        items: impl Stream<Item = io::Result<Vec<u8>>> + Send + 'static,
    ) -> Response {
        let next = serde_json::json!(Some(self.offset() + count).filter(|&next| next < total));
        let text = |text: String| stream::iter([Ok(text.into_bytes())]);
        let start = text(format!(r#"{{"total":{total},"next":{next},"items":["#));
        let body = Body::from_stream(start.chain(items).chain(text("]}".into())));
        ([(header::CONTENT_TYPE, "application/json")], body).into_response()
    }
}
