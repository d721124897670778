//! The routes. Each is declared once, for the router and for the OpenAPI document.

use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use utoipa::openapi::{Info, OpenApiBuilder};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::feed::Feed;
use super::pages::{Page, Paging};
use super::reply::{Latest, Problem, has_etag, json, typed};
use crate::engine::MeasurementRow;
use crate::model::ResultRow;
use crate::reviews::{OrderView, ReviewView};
use crate::schedule::{QueueRow, SlotView};
use crate::shares::SharesView;
use crate::titles::TenureView;
use crate::view::{Entry, Ignored, RulesView, StateView, View};
use crate::{metrics, page};

const MAX_QUERY_BYTES: usize = 256;
/// The page needs its style sheet and its form, and can run no script.
const POLICY: &str = "default-src 'none'; style-src 'self'; img-src data:; form-action 'self'; frame-ancestors 'none'";

pub fn router() -> Router<Feed> {
    let info = Info::new("REAX competition worker", env!("CARGO_PKG_VERSION"));
    let (router, document) = OpenApiRouter::with_openapi(OpenApiBuilder::new().info(info).build())
        .routes(routes!(live_page))
        .routes(routes!(rules_page))
        .routes(routes!(health))
        .routes(routes!(prometheus))
        .routes(routes!(state))
        .routes(routes!(entries))
        .routes(routes!(entry))
        .routes(routes!(queue))
        .routes(routes!(results))
        .routes(routes!(slots))
        .routes(routes!(titles))
        .routes(routes!(measurements))
        .routes(routes!(reviews))
        .routes(routes!(orders))
        .routes(routes!(rulebook))
        .routes(routes!(ignored))
        .routes(routes!(shares))
        .routes(routes!(log))
        .routes(routes!(remote))
        .split_for_parts();
    let document = Bytes::from(serde_json::json!(document).to_string());
    router
        .route("/openapi.json", get(async move || json(document.clone())))
        .route("/page.css", get(async || typed("text/css", page::STYLE)))
        .fallback(async || Problem::new(StatusCode::NOT_FOUND, "no such route; see /openapi.json"))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Search {
    /// A UID, hotkey, repo, `REPO@REVISION`, image or digest.
    q: Option<String>,
}

fn query(search: Result<Query<Search>, QueryRejection>) -> Result<Option<String>, Problem> {
    let query = search
        .ok()
        .map(|search| search.0.q.unwrap_or_default())
        .filter(|query| query.len() <= MAX_QUERY_BYTES);
    let query = query.ok_or(Problem::new(
        StatusCode::BAD_REQUEST,
        "give q once, with 256 bytes at most",
    ))?;
    Ok(Some(query.trim().to_owned()).filter(|query| !query.is_empty()))
}

/// The live page
#[utoipa::path(get, path = "/", params(Search), responses((status = OK, content_type = "text/html", body = String), (status = BAD_REQUEST, body = Problem)))]
async fn live_page(
    Latest(latest): Latest,
    search: Result<Query<Search>, QueryRejection>,
) -> Result<Response, Problem> {
    Ok(html(page::live(&latest.view, query(search)?.as_deref())))
}

/// The rules in force, as a page
#[utoipa::path(get, path = "/rules", responses((status = OK, content_type = "text/html", body = String)))]
async fn rules_page(Latest(latest): Latest) -> Response {
    html(page::rules(&latest.view))
}

fn html(page: String) -> Response {
    (
        [(header::CONTENT_SECURITY_POLICY, POLICY)],
        typed("text/html; charset=utf-8", page),
    )
        .into_response()
}

/// Whether the process answers; it needs no token
#[utoipa::path(get, path = "/healthz", responses((status = OK, body = Object)))]
async fn health() -> Response {
    json("{\"status\":\"ok\"}")
}

/// Prometheus metrics
#[utoipa::path(get, path = "/metrics", responses((status = OK, content_type = "text/plain", body = String)))]
async fn prometheus(
    axum::extract::State(feed): axum::extract::State<Feed>,
    Latest(latest): Latest,
) -> Response {
    typed(
        "text/plain; version=0.0.4",
        metrics::metrics(&latest.view, latest.log.length(), &feed.meters),
    )
}

/// The titles, and what the worker is doing
#[utoipa::path(get, path = "/v1/state", responses((status = OK, body = StateView)))]
async fn state(Latest(latest): Latest) -> Response {
    json(latest.state.clone())
}

/// Every entry of both tracks, newest first
#[utoipa::path(get, path = "/v1/entries", params(Search, Paging), responses((status = OK, body = Page<Entry>), (status = BAD_REQUEST, body = Problem)))]
async fn entries(
    Latest(latest): Latest,
    paging: Paging,
    search: Result<Query<Search>, QueryRejection>,
) -> Result<Response, Problem> {
    let entries = &latest.view.entries;
    let all = entries.places();
    let entry: fn(&View, usize) -> &Entry = |view, place| view.entries.at(place);
    let Some(query) = query(search)? else {
        return Ok(paging.of_places(latest, all, entry));
    };
    let found = Vec::from_iter(all.filter(|&place| entries.at(place).matches(&query)));
    Ok(paging.of_places(latest, found.into_iter(), entry))
}

/// A UID's newest entry
#[utoipa::path(get, path = "/v1/entries/{uid}", params(("uid" = u16, Path)), responses((status = OK, body = Entry), (status = BAD_REQUEST, body = Problem), (status = NOT_FOUND, body = Problem)))]
async fn entry(
    Latest(latest): Latest,
    uid: Result<Path<u16>, PathRejection>,
) -> Result<Response, Problem> {
    let Path(uid) = uid.or(Err(Problem::new(
        StatusCode::BAD_REQUEST,
        "a UID is a number from 0 to 65535",
    )))?;
    let entry = latest.view.entries.iter().find(|entry| entry.uid() == uid);
    Ok(
        Json(entry.ok_or(Problem::new(StatusCode::NOT_FOUND, "this UID has no entry"))?)
            .into_response(),
    )
}

/// Who waits, in order, and until about when
#[utoipa::path(get, path = "/v1/queue", params(Paging), responses((status = OK, body = Page<QueueRow>), (status = BAD_REQUEST, body = Problem)))]
async fn queue(Latest(latest): Latest, paging: Paging) -> Response {
    paging.of_list(latest, |view| &view.queue)
}

/// Models' results, newest first
#[utoipa::path(get, path = "/v1/results", params(Paging), responses((status = OK, body = Page<ResultRow>), (status = BAD_REQUEST, body = Problem)))]
async fn results(Latest(latest): Latest, paging: Paging) -> Response {
    paging.of_list(latest, |view| &view.results)
}

/// Coming and past slots, the latest first
#[utoipa::path(get, path = "/v1/slots", params(Paging), responses((status = OK, body = Page<SlotView>), (status = BAD_REQUEST, body = Problem)))]
async fn slots(Latest(latest): Latest, paging: Paging) -> Response {
    paging.of_list(latest, |view| &view.slots)
}

/// Who has held each title when, the latest first
#[utoipa::path(get, path = "/v1/titles", params(Paging), responses((status = OK, body = Page<TenureView>), (status = BAD_REQUEST, body = Problem)))]
async fn titles(Latest(latest): Latest, paging: Paging) -> Response {
    paging.of_list(latest, |view| &view.tenures)
}

/// Engines' sessions, newest first
#[utoipa::path(get, path = "/v1/measurements", params(Paging), responses((status = OK, body = Page<MeasurementRow>), (status = BAD_REQUEST, body = Problem)))]
async fn measurements(Latest(latest): Latest, paging: Paging) -> Response {
    paging.of_list(latest, |view| &view.measurements)
}

/// What awaits the owner, the longest waiting first
#[utoipa::path(get, path = "/v1/reviews", params(Paging), responses((status = OK, body = Page<ReviewView>), (status = BAD_REQUEST, body = Problem)))]
async fn reviews(Latest(latest): Latest, paging: Paging) -> Response {
    paging.of_list(latest, |view| &view.reviews.awaiting)
}

/// The owner's rulings, corrections and changes of pool, newest first
#[utoipa::path(get, path = "/v1/orders", params(Paging), responses((status = OK, body = Page<OrderView>), (status = BAD_REQUEST, body = Problem)))]
async fn orders(Latest(latest): Latest, paging: Paging) -> Response {
    paging.of_list(latest, |view| &view.reviews.orders)
}

/// The versions of the rules, the latest first
#[utoipa::path(get, path = "/v1/rulebook", params(Paging), responses((status = OK, body = Page<RulesView>), (status = BAD_REQUEST, body = Problem)))]
async fn rulebook(Latest(latest): Latest, paging: Paging) -> Response {
    paging.of_list(latest, |view| &view.rulebook)
}

/// Commitments that make no entry, and why
#[utoipa::path(get, path = "/v1/ignored", params(Paging), responses((status = OK, body = Page<Ignored>), (status = BAD_REQUEST, body = Problem)))]
async fn ignored(Latest(latest): Latest, paging: Paging) -> Response {
    paging.of_list(latest, |view| &view.ignored)
}

/// What each UID is owed by the published rules
#[utoipa::path(get, path = "/v1/shares", responses((status = OK, body = SharesView)))]
async fn shares(Latest(latest): Latest) -> Response {
    Json(&latest.view.shares).into_response()
}

#[derive(Serialize, ToSchema)]
struct LogLine {
    /// `number`, `previous`, `at` and `record`.
    #[schema(value_type = Object)]
    entry: (),
    /// Ed25519, over `reax-log/1`, a line feed and the entry's bytes.
    signature: String,
}

/// The public log, oldest first; a page ends early at 1 MiB
#[utoipa::path(get, path = "/v1/log", params(Paging), responses((status = OK, body = Page<LogLine>), (status = BAD_REQUEST, body = Problem)))]
async fn log(Latest(latest): Latest, paging: Paging) -> Response {
    paging.of_log(&latest.log)
}

/// A file for validators, with its signature in the headers
#[utoipa::path(
    get,
    path = "/v1/remote/{name}",
    params(("name" = String, Path, description = "spec-state.json, engine-competition.json or approvals.json")),
    responses(
        (status = OK, body = Object, headers(
            ("ETag" = String),
            ("X-Reax-Saved-At" = i64),
            ("X-Reax-Log-Length" = u64),
            ("X-Reax-Log-Head" = String),
            ("X-Reax-Signature" = String),
        )),
        (status = NOT_MODIFIED),
        (status = NOT_FOUND, body = Problem),
    )
)]
async fn remote(
    State(feed): State<Feed>,
    name: Result<Path<String>, PathRejection>,
    request: HeaderMap,
) -> Result<Response, Problem> {
    let file = name
        .ok()
        .and_then(|name| feed.remote.borrow().get(name.as_str()).cloned());
    let file = file.ok_or(Problem::new(
        StatusCode::NOT_FOUND,
        "this worker publishes no such file",
    ))?;
    let body = if has_etag(&request, &file.etag) {
        StatusCode::NOT_MODIFIED.into_response()
    } else {
        json(file.body.clone())
    };
    Ok((file.headers, [(header::CACHE_CONTROL, "no-cache")], body).into_response())
}
