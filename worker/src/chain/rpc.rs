//! JSON-RPC over one WebSocket, one call at a time.

use std::collections::HashMap;

use futures_util::{SinkExt, TryStreamExt};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream, connect_async_with_config};

use super::endpoint::Endpoint;
use super::error::NodeError;
use super::snapshot::BlockHash;

/// A batch of the largest values, ten reveals of 1 KiB each, takes a third of this.
const MAX_REPLY_BYTES: usize = 16 << 20;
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

pub struct Connection {
    socket: WebSocketStream<MaybeTlsStream<TcpStream>>,
    calls: u64,
}

impl Connection {
    pub async fn open(endpoint: &Endpoint) -> Result<Self, NodeError> {
        let limits = WebSocketConfig::default()
            .max_message_size(Some(MAX_REPLY_BYTES))
            .max_frame_size(Some(MAX_REPLY_BYTES));
        let (socket, _) = connect_async_with_config(endpoint.url(), Some(limits), true).await?;
        Ok(Self { socket, calls: 0 })
    }

    pub async fn call<T: DeserializeOwned>(
        &mut self,
        method: &'static str,
        params: Value,
    ) -> Result<T, NodeError> {
        self.calls += 1;
        let id = self.calls;
        let request = json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params });
        self.socket.send(Message::text(request.to_string())).await?;
        let bytes = loop {
            match self.socket.try_next().await? {
                None | Some(Message::Close(_)) => return Err(NodeError::Closed),
                Some(reply @ (Message::Text(_) | Message::Binary(_))) => break reply.into_data(),
                Some(_) => {}
            }
        };
        let bad = |cause: String| NodeError::Reply {
            method,
            cause: shortened(&cause),
        };
        match serde_json::from_slice(&bytes).map_err(|cause| bad(cause.to_string()))? {
            Reply {
                error: Some(error), ..
            } => Err(bad(error.to_string())),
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
