//! A front for the loopback registry that asks for a token, as public ones do, and can misbehave.

use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{IntoResponse, Redirect, Response};
use axum::{Json, Router};

use super::*;
use crate::support::bad_replies::{BadReply, cut_after};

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
    /// To the next request that has this text in its path or query, and that has a token if it needs one.
    Once(&'static str, BadReply),
    /// The blobs with these digests.
    Trickling(Vec<String>),
    /// Breaks the next downloads of the blob with this digest, each after 20 bytes.
    Cutting {
        blob: String,
        times: usize,
        serves_ranges: bool,
    },
}

#[derive(Clone)]
pub struct Front {
    host: String,
    back: String,
    pub mood: Arc<Mutex<Mood>>,
    /// The ranges that it was asked for.
    pub ranges: Arc<Mutex<Vec<String>>>,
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
            back: bench.registry.host.clone(),
            mood: Arc::default(),
            ranges: Arc::default(),
        };
        let shared = front.clone();
        let router = Router::new().fallback(|uri, headers| respond(shared, uri, headers));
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

async fn respond(front: Front, uri: Uri, mut headers: HeaderMap) -> Response {
    let mood = front.mood.lock().unwrap().clone();
    let path = uri.path();
    let is_miners = path.contains("/miner/");
    let range = headers.get(header::RANGE);
    let range = range.map(|range| range.to_str().unwrap().to_owned());
    front.ranges.lock().unwrap().extend(range);
    if let Mood::Once(part, reply) = mood.clone()
        && uri.to_string().contains(part)
        && (path == "/token" || headers.contains_key(header::AUTHORIZATION))
    {
        front.set(Mood::Good);
        return reply.to(&uri).await;
    }
    if path == "/token" {
        return Json(json!({ "token": "granted" })).into_response();
    } else if headers
        .remove(header::AUTHORIZATION)
        .is_none_or(|credential| credential != "Bearer granted")
    {
        let realm = match mood {
            Mood::NamingRealm(realm) if is_miners => realm,
            _ => format!("http://{}/token", front.host),
        };
        let challenge = format!("Bearer realm=\"{realm}\",service=\"front\"");
        return (
            StatusCode::UNAUTHORIZED,
            [(header::WWW_AUTHENTICATE, challenge)],
        )
            .into_response();
    }
    let mut is_cut = false;
    match mood {
        Mood::Cutting {
            blob,
            times,
            serves_ranges,
        } if path.ends_with(&blob) => {
            is_cut = times > 0;
            if !serves_ranges {
                headers.remove(header::RANGE);
            }
            let times = times.saturating_sub(1);
            front.set(Mood::Cutting {
                blob,
                times,
                serves_ranges,
            });
        }
        Mood::Silent(left) if is_miners && path.contains("/blobs/") => match left.checked_sub(1) {
            Some(left) => front.set(Mood::Silent(left)),
            None => {
                front.set(Mood::Good);
                std::future::pending().await
            }
        },
        Mood::Trickling(blobs) if blobs.iter().any(|blob| path.ends_with(blob)) => {
            return BadReply::Trickle.to(&uri).await;
        }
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
        .get(format!("http://{}{uri}", front.back))
        .headers(headers)
        .send()
        .await
        .unwrap();
    if is_cut {
        let status = reply.status();
        return (status, cut_after(reply.bytes().await.unwrap().slice(..20))).into_response();
    }
    (
        reply.status(),
        reply.headers().clone(),
        reply.bytes().await.unwrap(),
    )
        .into_response()
}
