//! HTTP on an engine's socket: closed-loop batches, timed to their last byte.

use std::cell::Cell;
use std::fs::File;
use std::io::ErrorKind;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::Path;
use std::pin::pin;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::future::{Fuse, FutureExt, try_join_all};
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::client::conn::http1;
use hyper::{Request, StatusCode, header};
use hyper_util::rt::TokioIo;
use reax_protocol::engine::{DECIDE_PATH, Decision, HEALTH_PATH, MAX_REPLY_BYTES, TOKEN_HEADER};
use tokio::net::UnixStream;

use super::error::EngineError;
use super::spelling::header_spelling;

const DEADLINE_MS: i64 = 60_000;
const MAX_QUOTED_BYTES: usize = 200;
const BACKLOG_WAIT: Duration = Duration::from_millis(1);

pub struct Client<'a> {
    /// The socket itself, not its name: a link put there later cannot lead us to another server.
    socket: File,
    token: &'a str,
    timeout_s: f64,
}

pub struct Batch {
    /// In the order of the items.
    pub answers: Vec<Vec<f64>>,
    pub latencies_s: Vec<f64>,
    pub seconds: f64,
}

/// The connection is driven by whoever awaits a reply, which spares a wake-up of another task.
struct Connection {
    sender: http1::SendRequest<Full<Bytes>>,
    driver: Fuse<http1::Connection<TokioIo<UnixStream>, Full<Bytes>>>,
}

impl Batch {
    pub fn rate(&self) -> f64 {
        self.answers.len() as f64 / self.seconds
    }

    pub fn median_latency_s(&self) -> f64 {
        let mut sorted = self.latencies_s.clone();
        sorted.sort_by(f64::total_cmp);
        sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2])
    }
}

impl<'a> Client<'a> {
    pub fn open(path: &Path, token: &'a str, timeout_s: f64) -> Result<Self, EngineError> {
        let socket = File::options()
            .read(true)
            .custom_flags(libc::O_PATH | libc::O_NOFOLLOW)
            .open(path);
        match socket.and_then(|socket| Ok((socket.metadata()?.file_type(), socket))) {
            Ok((kind, socket)) if kind.is_socket() => Ok(Self {
                socket,
                token,
                timeout_s,
            }),
            Ok(_) => Err(EngineError::NotASocket),
            Err(error) if error.kind() == ErrorKind::NotFound => Err(EngineError::NoSocket),
            Err(error) => Err(EngineError::host("cannot open an engine's socket", error)),
        }
    }

    pub async fn health(&self) -> Result<(), EngineError> {
        self.exchange(&mut None, || Request::get(HEALTH_PATH), Bytes::new())
            .await
            .map(drop)
    }

    /// Keeps `concurrency` requests in flight. A failure comes with the index of its item.
    pub async fn ask(
        &self,
        items: &[Decision],
        concurrency: usize,
    ) -> Result<Batch, (usize, EngineError)> {
        let prepared: Vec<String> = items
            .iter()
            .map(|item| item.to_json().to_string())
            .collect();
        let next = Cell::new(0);
        let lane = async || {
            let mut connection = None;
            let mut done = Vec::new();
            while let index = next.replace(next.get() + 1)
                && let Some(fields) = prepared.get(index)
            {
                let sent = Instant::now();
                let reply = self
                    .decide(&mut connection, fields)
                    .await
                    .map_err(|error| (index, error))?;
                let latency_s = sent.elapsed().as_secs_f64();
                let answer = items[index].question.read_answer(&reply);
                done.push((
                    index,
                    answer.map_err(|defect| (index, EngineError::Malformed(defect)))?,
                    latency_s,
                ));
            }
            Ok(done)
        };
        let start = Instant::now();
        let lanes = try_join_all((0..concurrency).map(|_| lane())).await?;
        let seconds = start.elapsed().as_secs_f64();
        let mut done: Vec<_> = lanes.into_iter().flatten().collect();
        done.sort_by_key(|(index, ..)| *index);
        let (answers, latencies_s) = done.into_iter().map(|(_, answer, s)| (answer, s)).unzip();
        Ok(Batch {
            answers,
            latencies_s,
            seconds,
        })
    }

    /// `fields` is a JSON object, which the two fields that depend on the moment are put before.
    async fn decide(
        &self,
        connection: &mut Option<Connection>,
        fields: &str,
    ) -> Result<Bytes, EngineError> {
        let id = hex::encode(rand::random::<[u8; 12]>());
        let deadline = jiff::Timestamp::now().as_millisecond() + DEADLINE_MS;
        let body = format!(
            r#"{{"request_id":"{id}","deadline_unix_ms":{deadline},{}"#,
            &fields[1..]
        );
        let head = || {
            let request = Request::post(DECIDE_PATH).header(TOKEN_HEADER, self.token);
            request.header(header::CONTENT_TYPE, "application/json")
        };
        self.exchange(connection, head, body.into()).await
    }

    /// The body of a 200 reply. Tries once more if the connection broke before a reply began.
    async fn exchange(
        &self,
        connection: &mut Option<Connection>,
        head: impl Fn() -> hyper::http::request::Builder,
        body: Bytes,
    ) -> Result<Bytes, EngineError> {
        let spelling = header_spelling()
            .await
            .map_err(|error| EngineError::Host(error.to_string()))?;
        let tries = async {
            for _ in 0..2 {
                let request = head()
                    .header(header::HOST, "engine")
                    .body(Full::new(body.clone()));
                let mut request =
                    request.map_err(|error| EngineError::host("cannot make a request", error))?;
                request.extensions_mut().extend(spelling.clone());
                let mut open = match connection.take().filter(|open| !open.sender.is_closed()) {
                    Some(open) => open,
                    None => self.connect().await?,
                };
                if let Some(reply) = open.send(request).await? {
                    *connection = Some(open);
                    return Ok(reply);
                }
            }
            Err(EngineError::Broken)
        };
        let limited = tokio::time::timeout(Duration::from_secs_f64(self.timeout_s), tries);
        limited
            .await
            .unwrap_or(Err(EngineError::TimedOut(self.timeout_s)))
    }

    async fn connect(&self) -> Result<Connection, EngineError> {
        let stream = loop {
            match UnixStream::connect(format!("/proc/self/fd/{}", self.socket.as_raw_fd())).await {
                Ok(stream) => break stream,
                // A Unix socket says so at once when its queue of new connections is full.
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    tokio::time::sleep(BACKLOG_WAIT).await
                }
                Err(error) if matches!(error.raw_os_error(), Some(libc::EMFILE | libc::ENFILE)) => {
                    return Err(EngineError::host("cannot connect to an engine", error));
                }
                Err(error) => return Err(EngineError::Refused(error.kind())),
            }
        };
        let handshake = http1::Builder::new()
            .title_case_headers(true)
            .handshake(TokioIo::new(stream));
        let (sender, driver) = handshake.await.or(Err(EngineError::Broken))?;
        Ok(Connection {
            sender,
            driver: driver.fuse(),
        })
    }
}

impl Connection {
    /// `None` if the connection broke before a reply began.
    async fn send(&mut self, request: Request<Full<Bytes>>) -> Result<Option<Bytes>, EngineError> {
        let Self { sender, driver } = self;
        let mut reply = pin!(async {
            let response = match async {
                sender.ready().await?;
                sender.send_request(request).await
            }
            .await
            {
                Ok(response) => response,
                Err(error) if error.is_parse() => return Err(EngineError::Broken),
                Err(_) => return Ok(None),
            };
            let status = response.status();
            let body = Limited::new(response.into_body(), MAX_REPLY_BYTES)
                .collect()
                .await;
            let too_large =
                |error: Box<dyn std::error::Error + Send + Sync>| error.is::<LengthLimitError>();
            let body = body.map_err(|error| {
                if too_large(error) {
                    EngineError::TooLarge
                } else {
                    EngineError::Broken
                }
            })?;
            let mut body = body.to_bytes();
            if status != StatusCode::OK {
                body.truncate(MAX_QUOTED_BYTES);
                let body = String::from_utf8_lossy(&body).into_owned();
                return Err(EngineError::Status {
                    status: status.as_u16(),
                    body,
                });
            }
            Ok(Some(body))
        });
        loop {
            // Once the driver has ended it stays pending, and the reply fails or ends by itself.
            tokio::select! {
                biased;
                reply = &mut reply => return reply,
                _ = &mut *driver => {}
            }
        }
    }
}
