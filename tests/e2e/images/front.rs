//! A front for the loopback registry that asks for a token, as public ones do, and can misbehave.

use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{IntoResponse, Redirect, Response};
use axum::{Json, Router};

use super::*;

#[derive(Clone, Default)]
pub enum Mood {
    #[default]
    Good,
    /// To the miner's blobs, after this many of them have been sent.
    Silent(usize),
    /// To all but `/v2/`.
    Failing,
    Forging,
    Redirecting(String),
    NamingRealm(String),
}

pub struct Front {
    host: String,
    pub mood: Arc<Mutex<Mood>>,
}

impl Front {
    /// From now on the bench knows its registry only through the front.
    pub fn before(bench: &mut Bench) -> Self {
        let listener = bench
            .runtime
            .block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))
            .unwrap();
        let front = Self {
            host: listener.local_addr().unwrap().to_string(),
            mood: Arc::default(),
        };
        let hosts = [front.host.clone(), bench.registry.host.clone()];
        let mood = front.mood.clone();
        let router = Router::new().fallback(|uri, headers| respond(hosts, mood, uri, headers));
        bench
            .runtime
            .spawn(axum::serve(listener, router).into_future());
        bench.rules.registries = vec![front.host.clone()];
        for model in &mut bench.track.models {
            model.reference = front.name(&model.reference);
        }
        front
    }

    pub fn name(&self, image: &ImageRef) -> ImageRef {
        image
            .to_string()
            .replace(image.registry(), &self.host)
            .parse()
            .unwrap()
    }

    pub fn set(&self, mood: Mood) {
        *self.mood.lock().unwrap() = mood;
    }
}

async fn respond(
    [front, back]: [String; 2],
    shared_mood: Arc<Mutex<Mood>>,
    uri: Uri,
    mut headers: HeaderMap,
) -> Response {
    let mood = shared_mood.lock().unwrap().clone();
    let path = uri.path();
    let is_miners = path.contains("/miner/");
    if path == "/token" {
        return Json(json!({ "token": "granted" })).into_response();
    } else if headers
        .remove(header::AUTHORIZATION)
        .is_none_or(|credential| credential != "Bearer granted")
    {
        let realm = match mood {
            Mood::NamingRealm(realm) if is_miners => realm,
            _ => format!("http://{front}/token"),
        };
        let challenge = format!("Bearer realm=\"{realm}\",service=\"front\"");
        return (
            StatusCode::UNAUTHORIZED,
            [(header::WWW_AUTHENTICATE, challenge)],
        )
            .into_response();
    }
    match mood {
        Mood::Silent(left) if is_miners && path.contains("/blobs/") => match left.checked_sub(1) {
            Some(left) => *shared_mood.lock().unwrap() = Mood::Silent(left),
            None => {
                *shared_mood.lock().unwrap() = Mood::Good;
                std::future::pending().await
            }
        },
        Mood::Failing => return StatusCode::SERVICE_UNAVAILABLE.into_response(),
        Mood::Forging if is_miners => return "{}".into_response(),
        Mood::Redirecting(url) if is_miners => return Redirect::temporary(&url).into_response(),
        _ => {}
    }
    let client = reqwest::Client::builder()
        .no_proxy()
        .tls_certs_only([])
        .build()
        .unwrap();
    let reply = client
        .get(format!("http://{back}{uri}"))
        .headers(headers)
        .send()
        .await
        .unwrap();
    (
        reply.status(),
        reply.headers().clone(),
        reply.bytes().await.unwrap(),
    )
        .into_response()
}
