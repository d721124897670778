//! A Hub on loopback that serves repos from folders, one file per page of a listing.
//!
//! It also has the worker's control repo, and it redirects to a CDN for weights.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{IntoResponse, Redirect, Response};
use axum::{Json, Router};
use futures_util::{StreamExt, stream};
use reax_rules::ModelRef;
use serde_json::json;
use sha1::Sha1;
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

use super::bad_replies::BadReply;

const CONTROL_REPO: &str = "/HuggingFaceTB/SmolLM2-135M/";
const CDN_PREFIX: &str = "/cdn";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Route {
    Info,
    Listing,
    File,
    Cdn,
}

/// The next `times` requests on a route get this reply.
pub struct Trouble {
    pub route: Route,
    pub reply: BadReply,
    pub hits_control: bool,
    pub times: usize,
}

/// What the Hub holds, and how it treats every repo. The control is spared unless a field says so.
#[derive(Default)]
pub struct Repos {
    models: Vec<(ModelRef, PathBuf)>,
    /// The commit that any known revision resolves to instead.
    pub head: Option<String>,
    /// Answers every request with this status instead, also the control's.
    pub refusal: Option<StatusCode>,
    /// The same, but the control is served.
    pub denial: Option<StatusCode>,
    pub trouble: Option<Trouble>,
    /// Until then it answers 429, and tells how long that lasts.
    pub limited_until: Option<Instant>,
    /// Each page of a listing has this many folders, and names another page.
    pub endless_page: Option<usize>,
    /// Answers this many more requests with 429.
    pub throttled: usize,
    /// The repo's `gated` and `private`, as a token that opens it would see them.
    pub gated: bool,
    pub private: bool,
    /// Lists the files but answers 403 for them.
    pub denies_files: bool,
    /// Lists every file at this size instead.
    pub false_size: Option<u64>,
    /// Also in the control's listing.
    pub hides_sizes: bool,
    /// Changes the last byte of the weights.
    pub corrupts: bool,
    /// Answers a request for part of a file with all of it.
    pub ignores_ranges: bool,
    /// Ends each download of weights after this many bytes.
    pub cuts_after: Option<usize>,
    /// Keeps a download that was cut open for ever.
    pub stalls: bool,
    /// Not those to the CDN or for the control. A request for part of a file has its range after its path.
    pub requests: Vec<String>,
    /// The requests for a file's content that were allowed.
    pub downloads: Vec<String>,
    pub routes_with_token: Vec<Route>,
    url: String,
    cdn_url: String,
}

pub struct MockHub {
    pub url: String,
    pub repo: Arc<Mutex<Repos>>,
    _runtime: tokio::runtime::Runtime,
}

impl MockHub {
    pub fn serving(model: ModelRef, dir: PathBuf) -> Self {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let listeners = [(); 2].map(|()| {
            let binding = tokio::net::TcpListener::bind("127.0.0.1:0");
            runtime.block_on(binding).unwrap()
        });
        let [url, cdn_url] = listeners
            .each_ref()
            .map(|listener| format!("http://{}", listener.local_addr().unwrap()));
        let repos = Repos {
            models: vec![(model, dir)],
            url: url.clone(),
            cdn_url,
            ..Repos::default()
        };
        let repo = Arc::new(Mutex::new(repos));
        for listener in listeners {
            let router = Router::new().fallback(respond).with_state(repo.clone());
            runtime.spawn(axum::serve(listener, router).into_future());
        }
        Self {
            url,
            repo,
            _runtime: runtime,
        }
    }

    pub fn add(&self, model: ModelRef, dir: PathBuf) {
        self.change(|repos| repos.models.push((model, dir)));
    }

    pub fn change(&self, change: impl FnOnce(&mut Repos)) {
        change(&mut self.repo.lock().unwrap());
    }

    pub fn requests(&self) -> Vec<String> {
        self.repo.lock().unwrap().requests.clone()
    }

    /// The range of each download of weights so far; empty for a whole file.
    pub fn weight_ranges(&self) -> Vec<String> {
        let downloads = self.repo.lock().unwrap().downloads.clone();
        let ranges = downloads
            .iter()
            .filter_map(|request| request.split_once(".safetensors"));
        ranges.map(|(_, range)| range.trim().into()).collect()
    }
}

struct Request<'a> {
    uri: &'a Uri,
    /// Without the CDN's prefix.
    path: &'a str,
    range: Option<&'a str>,
    route: Route,
    is_control: bool,
}

async fn respond(State(repos): State<Arc<Mutex<Repos>>>, uri: Uri, headers: HeaderMap) -> Response {
    let path = uri.path();
    let route = match path {
        _ if path.starts_with(CDN_PREFIX) => Route::Cdn,
        _ if path.contains("/resolve/") => Route::File,
        _ if path.contains("/tree/") => Route::Listing,
        _ => Route::Info,
    };
    let range = headers.get(header::RANGE);
    let request = Request {
        uri: &uri,
        path: path.strip_prefix(CDN_PREFIX).unwrap_or(path),
        range: range.map(|range| range.to_str().unwrap()),
        route,
        is_control: path.contains(CONTROL_REPO),
    };
    let bad_reply = {
        let mut repos = repos.lock().unwrap();
        let has_token = headers.contains_key(header::AUTHORIZATION);
        repos.routes_with_token.extend(has_token.then_some(route));
        if !request.is_control && route != Route::Cdn {
            repos.requests.push(request.line());
        }
        match repos.bad_reply(&request) {
            Some(reply) => reply,
            None => return repos.answer(&request),
        }
    };
    bad_reply.to(&uri).await
}

impl Request<'_> {
    fn line(&self) -> String {
        let line = format!("{} {}", self.path, self.range.unwrap_or_default());
        line.trim().into()
    }
}

fn is_weights(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| extension == "safetensors")
}

impl Repos {
    fn bad_reply(&mut self, request: &Request) -> Option<BadReply> {
        let denial = self.denial.filter(|_| !request.is_control);
        if let Some(status) = self.refusal.or(denial) {
            return Some(BadReply::Status(status.as_u16()));
        }
        if let Some(left) = self.throttled.checked_sub(1) {
            self.throttled = left;
            return Some(BadReply::Status(429));
        }
        let trouble = self.trouble.as_mut()?;
        if trouble.route != request.route || (request.is_control && !trouble.hits_control) {
            return None;
        }
        trouble.times = trouble.times.checked_sub(1)?;
        Some(trouble.reply.clone())
    }

    fn answer(&mut self, request: &Request) -> Response {
        let left = |end: Instant| end.checked_duration_since(Instant::now());
        if let Some(left) = self.limited_until.and_then(left) {
            let quota = format!("\"api\";r=0;t={}", left.as_secs() + 1);
            return (StatusCode::TOO_MANY_REQUESTS, [("ratelimit", quota)]).into_response();
        } else if request.is_control {
            return self.control(request);
        }
        let path = request.path;
        let is_named = |(model, _): &&(ModelRef, _)| path.contains(&format!("/{}/", model.repo));
        // The Hub does not tell a stranger whether a repo is private or missing.
        let Some((model, dir)) = self.models.iter().find(is_named).cloned() else {
            return StatusCode::UNAUTHORIZED.into_response();
        };
        let name = &model.repo;
        let revision = model.revision.as_str();
        if let Some(file) = path.strip_prefix(&format!("/{name}/resolve/{revision}/")) {
            if self.denies_files {
                return StatusCode::FORBIDDEN.into_response();
            }
            let is_at_hub = request.route == Route::File;
            self.downloads.extend(is_at_hub.then(|| request.line()));
            if is_at_hub && is_weights(file.as_ref()) {
                self.redirect_to_cdn(request)
            } else {
                self.file(&dir.join(file), request.range)
            }
        } else if path == format!("/api/models/{name}/tree/{revision}") {
            self.page(&dir, request.uri)
        } else if path.ends_with("/revision/main")
            || path.ends_with(&format!("/revision/{revision}"))
        {
            self.info(revision, &dir, request.uri)
        } else {
            let code = [("x-error-code", "RevisionNotFound")];
            (StatusCode::NOT_FOUND, code).into_response()
        }
    }

    fn redirect_to_cdn(&self, request: &Request) -> Response {
        let url = format!("{}{CDN_PREFIX}{}", self.cdn_url, request.path);
        Redirect::temporary(&url).into_response()
    }

    fn control(&self, request: &Request) -> Response {
        match request.route {
            Route::Info => Json(json!({ "sha": "ef".repeat(20) })).into_response(),
            Route::Listing => {
                let size = (!self.hides_sizes).then_some(1);
                let row = json!({ "type": "file", "path": "a", "oid": "", "size": size });
                Json([row]).into_response()
            }
            Route::File => self.redirect_to_cdn(request),
            Route::Cdn => vec![b'{'; 4 << 20].into_response(),
        }
    }

    fn info(&self, revision: &str, dir: &Path, uri: &Uri) -> Response {
        let gated = if self.gated {
            json!("manual")
        } else {
            json!(false)
        };
        let sha = self.head.as_deref().unwrap_or(revision);
        let mut info = json!({ "sha": sha, "gated": gated, "private": self.private });
        if uri.query().is_some_and(|query| query.contains("config")) {
            let config = std::fs::read(dir.join("config.json")).unwrap_or_default();
            info["config"] = serde_json::from_slice(&config).unwrap_or_default();
        }
        Json(info).into_response()
    }

    fn file(&self, path: &Path, range: Option<&str>) -> Response {
        let mut status = StatusCode::OK;
        let mut content = std::fs::read(path).unwrap();
        if self.corrupts && is_weights(path) {
            *content.last_mut().unwrap() ^= 1;
        }
        if let Some((start, _)) = range.and_then(|range| range.split_once('-'))
            && !self.ignores_ranges
        {
            content.drain(..start.trim_start_matches("bytes=").parse::<usize>().unwrap());
            status = StatusCode::PARTIAL_CONTENT;
        }
        let Some(bytes) = self.cuts_after.filter(|_| is_weights(path)) else {
            return (status, content).into_response();
        };
        content.truncate(bytes);
        let rest = stream::pending().take(usize::from(self.stalls));
        (
            status,
            Body::from_stream(stream::iter([io::Result::Ok(content)]).chain(rest)),
        )
            .into_response()
    }

    fn page(&self, dir: &Path, uri: &Uri) -> Response {
        let page = uri.query().and_then(|query| query.strip_prefix("page="));
        let page = page.map_or(0, |number| number.parse().unwrap());
        let link = format!(
            "<{}{}?page={}>; rel=\"next\"",
            self.url,
            uri.path(),
            page + 1
        );
        let next = [(header::LINK, link)];
        if let Some(count) = self.endless_page {
            return (next, Json(vec![json!({ "type": "directory" }); count])).into_response();
        }
        let walk = WalkDir::new(dir)
            .sort_by_file_name()
            .into_iter()
            .map(Result::unwrap);
        let Some(file) = walk.filter(|entry| entry.file_type().is_file()).nth(page) else {
            return Json(json!([])).into_response();
        };
        let mut blob = std::fs::read(file.path()).unwrap();
        let size = blob.len();
        let name = file.path().strip_prefix(dir).unwrap();
        let mut row = json!({ "type": "file", "path": name });
        if !self.hides_sizes {
            row["size"] = self.false_size.unwrap_or(size as u64).into();
        }
        if is_weights(name) {
            let oid = hex::encode(Sha256::digest(&blob));
            let spec = "https://git-lfs.github.com/spec/v1";
            blob = format!("version {spec}\noid sha256:{oid}\nsize {size}\n").into();
            row["lfs"] = json!({ "oid": oid, "size": size, "pointerSize": blob.len() });
        }
        let git_id = Sha1::new()
            .chain_update(format!("blob {}\0", blob.len()))
            .chain_update(blob);
        row["oid"] = hex::encode(git_id.finalize()).into();
        (next, Json(json!([row]))).into_response()
    }
}
