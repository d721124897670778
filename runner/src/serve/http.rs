//! The contract's two routes.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::{Arc, OnceLock};

use axum::body::Bytes;
use axum::extract::{self, DefaultBodyLimit, FromRequest, State};
use axum::http::{HeaderMap, StatusCode};
use axum::routing::{get, post};
use axum::{Json, Router};
use reax_protocol::engine::{DECIDE_PATH, HEALTH_PATH, QUESTION_KEY, TOKEN_HEADER};
use serde_json::{Value, json};
use subtle::ConstantTimeEq;
use tokio::sync::{mpsc, oneshot};

use super::error::ServeError;
use super::queue::Job;
use super::refusal::Refusal;
use super::reply;
use super::request::Request;
use crate::package::Package;

/// Room for the contract's largest picture in base64, which must be refused as a picture.
const MAX_BODY_BYTES: usize = 6 << 20;
const MAX_TOKEN_FILE_BYTES: u16 = 1024;

pub struct Service {
    pub token: Token,
    pub model_id: String,
    pub temperature: f64,
    /// Set once the engine is ready.
    pub package: Arc<OnceLock<Arc<Package>>>,
    pub queue: mpsc::Sender<Job>,
}

pub struct Token(String);

impl Token {
    pub fn read(path: &Path) -> Result<Self, ServeError> {
        let text = File::open(path)
            .and_then(|file| io::read_to_string(file.take(u64::from(MAX_TOKEN_FILE_BYTES) + 1)))
            .map_err(|cause| ServeError::TokenFile {
                path: path.into(),
                cause,
            })?;
        if text.trim().is_empty() || text.len() > MAX_TOKEN_FILE_BYTES.into() {
            return Err(ServeError::TokenSize {
                path: path.into(),
                max_bytes: MAX_TOKEN_FILE_BYTES,
            });
        }
        Ok(Self(text.trim().into()))
    }

    fn is_in(&self, headers: &HeaderMap) -> bool {
        headers
            .get(TOKEN_HEADER)
            .is_some_and(|token| token.as_bytes().ct_eq(self.0.as_bytes()).into())
    }
}

pub fn router(service: Service) -> Router {
    Router::new()
        .route(HEALTH_PATH, get(health))
        .route(DECIDE_PATH, post(decide))
        .fallback(async || Refusal::NotFound)
        .method_not_allowed_fallback(async || Refusal::NotFound)
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .with_state(Arc::new(service))
}

async fn health(State(service): State<Arc<Service>>) -> Result<Json<Value>, Refusal> {
    service.package.get().ok_or(Refusal::WarmingUp)?;
    Ok(Json(json!({"ok": true, "model": service.model_id})))
}

/// hyper drops this future when the client hangs up, and the queue sees its channel close.
async fn decide(
    State(service): State<Arc<Service>>,
    message: extract::Request,
) -> Result<Json<Value>, Refusal> {
    if !service.token.is_in(message.headers()) {
        return Err(Refusal::Unauthorized);
    }
    let package = service.package.get().ok_or(Refusal::WarmingUp)?;
    // Taken before the body is read, so that the queue's length also bounds the bodies in memory.
    let place = service.queue.try_reserve().or(Err(Refusal::Busy))?;
    let request = Request::parse(&read_body(message).await?)?;
    let tokens = package.tokenizer.encode_prompt(&request.prompt)?;
    let usage = json!({"input_tokens": tokens.len(), "output_tokens": 0});

    let (outcome, logits) = oneshot::channel();
    place.send(Job {
        tokens,
        deadline_unix_ms: request.deadline_unix_ms,
        outcome,
    });
    let logits = logits.await.unwrap_or(Err(Refusal::Compute))?;
    let answer = reply::answer(&request, &logits, service.temperature)?;
    Ok(Json(
        json!({"model": service.model_id, "answers": {QUESTION_KEY: answer}, "usage": usage}),
    ))
}

async fn read_body(message: extract::Request) -> Result<Bytes, Refusal> {
    Bytes::from_request(message, &())
        .await
        .map_err(|cause| match cause.status() {
            StatusCode::PAYLOAD_TOO_LARGE => Refusal::TooLong {
                part: "the body",
                limit_bytes: MAX_BODY_BYTES,
            },
            _ => Refusal::Malformed("the body is incomplete"),
        })
}
