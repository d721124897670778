//! JSON-RPC over one WebSocket, one call at a time.

use std::collections::HashMap;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{SinkExt, TryStreamExt};
use hyper::StatusCode;
use reax_jobs::rate_limit::asked_wait;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio::time::{Instant, timeout};
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::tungstenite::{self, Message};
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream, connect_async_with_config};

use super::endpoint::Endpoint;
use super::error::NodeError;
use super::pace::Pace;
use super::snapshot::BlockHash;

/// A batch of the largest values, ten reveals of 1 KiB each, takes a third of this.
const MAX_REPLY_BYTES: usize = 16 << 20;
/// A node could otherwise send pings, read no pong, and so fill our memory.
const MAX_UNSENT_BYTES: usize = 1 << 20;
/// The error of a gateway that has had too many requests.
const RATE_LIMIT_CODE: i64 = -32004;
/// Gateways spell it in these ways. It is in seconds.
const RETRY_KEYS: [&str; 3] = ["retry_after", "retryAfter", "retry_after_seconds"];
/// For a rate limit that names no time.
const DEFAULT_WAIT: Duration = Duration::from_secs(5);
/// How many calls of one connection are made again after a rate limit.
const MAX_REPEATS: u32 = 3;
const KEYS_PER_BATCH: usize = 256;
const MAX_QUOTED_CHARS: usize = 200;

#[derive(Deserialize)]
struct Reply {
    id: Option<u64>,
    #[serde(default)]
    result: Value,
    error: Option<Value>,
}

/// The values of some keys at one block; `None` for a key that has none.
#[derive(Deserialize)]
struct ChangeSet {
    block: BlockHash,
    changes: Vec<(String, Option<String>)>,
}

type Socket = WebSocketStream<MaybeTlsStream<TcpStream>>;

pub struct Connection {
    socket: Socket,
    pace: Pace,
    allowance: Allowance,
    calls: u64,
    repeats: u32,
}

/// The time that a node has for all its replies. Our own waits do not count.
struct Allowance {
    limit_s: u32,
    spent: Duration,
}

impl Allowance {
    async fn spend<T>(&mut self, work: impl Future<Output = T>) -> Result<T, NodeError> {
        let left = Duration::from_secs(self.limit_s.into()).saturating_sub(self.spent);
        let start = Instant::now();
        let outcome = timeout(left, work).await;
        self.spent += start.elapsed();
        outcome.or(Err(NodeError::TimedOut(self.limit_s)))
    }
}

/// The wait that a JSON-RPC error asks for, if it is a rate limit.
fn wait_in(error: &Value) -> Option<Duration> {
    let places = [&error["data"], error].into_iter();
    let mut values = places.flat_map(|place| RETRY_KEYS.map(|key| &place[key]));
    let seconds = values.find_map(|value| value.as_f64().or_else(|| value.as_str()?.parse().ok()));
    let named = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    named.or((error["code"] == RATE_LIMIT_CODE).then_some(DEFAULT_WAIT))
}

async fn exchange(socket: &mut Socket, request: &Value) -> Result<Bytes, NodeError> {
    socket.send(Message::text(request.to_string())).await?;
    loop {
        match socket.try_next().await? {
            None | Some(Message::Close(_)) => return Err(NodeError::Closed),
            Some(reply @ (Message::Text(_) | Message::Binary(_))) => return Ok(reply.into_data()),
            Some(_) => {}
        }
    }
}

impl Connection {
    pub async fn open(endpoint: &Endpoint, pace: Pace, limit_s: u32) -> Result<Self, NodeError> {
        let limits = WebSocketConfig::default()
            .max_message_size(Some(MAX_REPLY_BYTES))
            .max_frame_size(Some(MAX_REPLY_BYTES))
            .max_write_buffer_size(MAX_UNSENT_BYTES);
        let mut allowance = Allowance {
            limit_s,
            spent: Duration::ZERO,
        };
        pace.turn().await?;
        let connecting = connect_async_with_config(endpoint.url(), Some(limits), true);
        let (socket, _) = match allowance.spend(connecting).await? {
            Err(tungstenite::Error::Http(refusal))
                if refusal.status() == StatusCode::TOO_MANY_REQUESTS =>
            {
                let wait = asked_wait(refusal.headers()).unwrap_or(DEFAULT_WAIT);
                return Err(pace.pause_for(wait).into());
            }
            connected => connected?,
        };
        Ok(Self {
            socket,
            pace,
            allowance,
            calls: 0,
            repeats: 0,
        })
    }

    pub async fn call<T: DeserializeOwned>(
        &mut self,
        method: &'static str,
        params: Value,
    ) -> Result<T, NodeError> {
        loop {
            self.pace.turn().await?;
            match self.call_once(method, &params).await {
                Err(NodeError::RateLimited(_)) if self.repeats < MAX_REPEATS => self.repeats += 1,
                outcome => return outcome,
            }
        }
    }

    async fn call_once<T: DeserializeOwned>(
        &mut self,
        method: &'static str,
        params: &Value,
    ) -> Result<T, NodeError> {
        self.calls += 1;
        let id = self.calls;
        let request = json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params });
        let exchanging = exchange(&mut self.socket, &request);
        let bytes = self.allowance.spend(exchanging).await??;
        let bad = |cause: String| NodeError::Reply {
            method,
            cause: shortened(&cause),
        };
        match serde_json::from_slice(&bytes).map_err(|cause| bad(cause.to_string()))? {
            Reply {
                error: Some(error), ..
            } => Err(match wait_in(&error) {
                Some(wait) => self.pace.pause_for(wait).into(),
                None => bad(error.to_string()),
            }),
            Reply { id: answered, .. } if answered != Some(id) => {
                Err(bad("it answers another call".into()))
            }
            Reply { result, .. } => T::deserialize(result).map_err(|cause| bad(cause.to_string())),
        }
    }

    /// Each key's value at `block`. A node names every key that it was asked for, also an empty one,
    /// so a key that is left out is an error.
    pub async fn storage(
        &mut self,
        block: &BlockHash,
        keys: Vec<Vec<u8>>,
    ) -> Result<Vec<Option<Vec<u8>>>, NodeError> {
        let method = "state_queryStorageAt";
        let bad = |cause: &str| NodeError::Reply {
            method,
            cause: cause.into(),
        };
        let keys: Vec<_> = keys
            .into_iter()
            .map(|key| format!("0x{}", hex::encode(key)))
            .collect();
        let mut values = Vec::new();
        for batch in keys.chunks(KEYS_PER_BATCH) {
            let [set]: [ChangeSet; 1] = self.call(method, json!([batch, block])).await?;
            if set.block != *block {
                return Err(bad("it is of another block"));
            }
            let found: HashMap<_, _> = set.changes.into_iter().collect();
            for key in batch {
                let value = found.get(key).ok_or_else(|| bad("it leaves out a key"))?;
                let bytes = value
                    .as_deref()
                    .map(|text| hex::decode(text.trim_start_matches("0x")));
                values.push(bytes.transpose().map_err(|_| bad("a value is not hex"))?);
            }
        }
        Ok(values)
    }
}

fn shortened(text: &str) -> String {
    text.chars().take(MAX_QUOTED_CHARS).collect()
}
