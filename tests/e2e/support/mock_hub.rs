//! A Hub on loopback that serves repos from folders, one file per page of a listing.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use futures_util::{StreamExt, stream};
use reax_rules::ModelRef;
use serde_json::json;
use sha1::Sha1;
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

/// What the Hub holds, and how it treats every repo.
#[derive(Default)]
pub struct Repos {
    models: Vec<(ModelRef, PathBuf)>,
    /// The commit that any known revision resolves to instead.
    pub head: Option<String>,
    /// Answers every request with this status instead.
    pub refusal: Option<StatusCode>,
    /// Answers this many more requests with 429.
    pub throttled: usize,
    /// The repo's `gated` and `private`, as a token that opens it would see them.
    pub gated: bool,
    pub private: bool,
    /// Lists the files but answers 403 for them.
    pub denies_files: bool,
    /// Lists every file at this size instead.
    pub false_size: Option<u64>,
    pub hides_sizes: bool,
    /// Changes the last byte of the weights.
    pub corrupts: bool,
    /// Answers a request for part of a file with all of it.
    pub ignores_ranges: bool,
    /// Ends each download of weights after this many bytes.
    pub cuts_after: Option<usize>,
    /// Keeps a download that was cut open for ever.
    pub stalls: bool,
    /// A request for part of a file has its range after its path.
    pub requests: Vec<String>,
    /// The requests for a file's content.
    pub downloads: Vec<String>,
    url: String,
}

pub struct MockHub {
    pub url: String,
    pub repo: Arc<Mutex<Repos>>,
    _runtime: tokio::runtime::Runtime,
}

impl MockHub {
    pub fn serving(model: ModelRef, dir: PathBuf) -> Self {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let listener = runtime
            .block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))
            .unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let repos = Repos {
            models: vec![(model, dir)],
            url: url.clone(),
            ..Repos::default()
        };
        let repo = Arc::new(Mutex::new(repos));
        let router = Router::new().fallback(respond).with_state(repo.clone());
        runtime.spawn(axum::serve(listener, router).into_future());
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

async fn respond(
    State(repos): State<Arc<Mutex<Repos>>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
) -> Response {
    let mut repos = repos.lock().unwrap();
    let path = uri.path();
    let range = headers
        .get(header::RANGE)
        .map(|range| range.to_str().unwrap());
    let request = format!("{path} {}", range.unwrap_or_default())
        .trim()
        .to_owned();
    repos.requests.push(request.clone());
    if let Some(status) = repos.refusal {
        return status.into_response();
    }
    if let Some(left) = repos.throttled.checked_sub(1) {
        repos.throttled = left;
        return StatusCode::TOO_MANY_REQUESTS.into_response();
    }
    let is_named = |(model, _): &&(ModelRef, _)| path.contains(&format!("/{}/", model.repo));
    // The Hub does not tell a stranger whether a repo is private or missing.
    let Some((model, dir)) = repos.models.iter().find(is_named).cloned() else {
        return StatusCode::UNAUTHORIZED.into_response();
    };
    let name = &model.repo;
    let revision = model.revision.as_str();
    if let Some(file) = path.strip_prefix(&format!("/{name}/resolve/{revision}/")) {
        repos
            .downloads
            .extend((method == Method::GET).then_some(request));
        repos.file(&dir.join(file), range)
    } else if path == format!("/api/models/{name}/tree/{revision}") {
        repos.page(&dir, &uri)
    } else if path.ends_with("/revision/main") || path.ends_with(&format!("/revision/{revision}")) {
        let gated = if repos.gated {
            json!("manual")
        } else {
            json!(false)
        };
        let sha = repos.head.as_deref().unwrap_or(revision);
        let private = repos.private;
        let mut info =
            json!({ "id": name.to_string(), "sha": sha, "gated": gated, "private": private });
        if uri.query().is_some_and(|query| query.contains("config")) {
            let config = std::fs::read(dir.join("config.json")).unwrap_or_default();
            info["config"] = serde_json::from_slice(&config).unwrap_or_default();
        }
        Json(info).into_response()
    } else {
        (
            StatusCode::NOT_FOUND,
            [("x-error-code", "RevisionNotFound")],
        )
            .into_response()
    }
}

fn is_weights(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| extension == "safetensors")
}

impl Repos {
    fn file(&self, path: &Path, range: Option<&str>) -> Response {
        if self.denies_files {
            return StatusCode::FORBIDDEN.into_response();
        }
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
        let next = format!(
            "<{}{}?page={}>; rel=\"next\"",
            self.url,
            uri.path(),
            page + 1
        );
        ([(header::LINK, next)], Json(json!([row]))).into_response()
    }
}
