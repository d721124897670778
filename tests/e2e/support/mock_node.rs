//! A Subtensor node on loopback: JSON-RPC over a WebSocket, with one finalised block.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use blake2::digest::consts::U16;
use blake2::{Blake2b, Digest};
use futures_util::{SinkExt, StreamExt};
use parity_scale_codec::{Compact, Encode};
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};
use tokio_tungstenite::tungstenite::Message;
use twox_hash::XxHash64;

pub const BLOCK: u32 = 9_460_000;
pub const HEAD: &str = "0x1111111111111111111111111111111111111111111111111111111111111111";
const GENESIS: &str = "0x2f0555cc76fc2840a25a6ea3b9637146806f1f44b090c175ffde2a7e5ab36c03";
/// As Substrate's documentation gives it.
const TIME_KEY: &str = "0xf0c365c3cf59d671eb72da0e7a4113c49f1f0515f462cdcf84e0f1d6045dfcbb";
const NETUID: [u8; 2] = 92_u16.to_le_bytes();

/// Changes the reply to a call of this method.
pub type Tampering = (&'static str, fn(&mut Value));

#[derive(Default)]
pub struct Node {
    /// Keys and values in hex.
    pub storage: HashMap<String, String>,
    pub tampering: Option<Tampering>,
    /// For each coming connection, after how many calls it is dropped.
    pub drops: VecDeque<usize>,
    pub is_silent: bool,
    /// Whether it has only the finalised block's state.
    pub has_pruned: bool,
    /// How far the finalised block is past [`BLOCK`], and the newest past that.
    pub advanced: u32,
    pub unfinalised: u32,
    /// Until then it refuses each call, and tells how long that lasts.
    pub limited_until: Option<Instant>,
    /// It refuses a fifth call within this time.
    pub window: Option<Duration>,
    arrivals: Vec<Instant>,
    pub refusals: usize,
    pub connections: usize,
    pub calls: Vec<Value>,
}

pub struct MockNode {
    pub url: String,
    pub node: Arc<Mutex<Node>>,
    _runtime: tokio::runtime::Runtime,
}

pub fn key(pallet: &str, item: &str, arguments: &[&[u8]]) -> String {
    let halves = [(0, pallet), (1, pallet), (0, item), (1, item)];
    let prefix = halves.map(|(seed, name)| XxHash64::oneshot(seed, name.as_bytes()).to_le_bytes());
    format!(
        "0x{}{}",
        hex::encode(prefix.concat()),
        hex::encode(arguments.concat())
    )
}

pub fn subnet_key(item: &str, more: &[u8]) -> String {
    key("SubtensorModule", item, &[&NETUID, more])
}

pub fn commitment_key(item: &str, hotkey: &[u8]) -> String {
    key(
        "Commitments",
        item,
        &[&NETUID, &XxHash64::oneshot(0, hotkey).to_le_bytes(), hotkey],
    )
}

pub fn coldkey_key(hotkey: &[u8]) -> String {
    key(
        "SubtensorModule",
        "Owner",
        &[&Blake2b::<U16>::digest(hotkey), hotkey],
    )
}

/// Below 256 it is the account that `Site` gives the UID.
pub fn account(uid: u16) -> [u8; 32] {
    let [low, high] = uid.to_le_bytes();
    let mut account = [low; 32];
    account[0] ^= high;
    account
}

pub fn hash_of(block: u32) -> String {
    format!("0x{block:064x}")
}

/// A plain field.
pub fn raw(text: impl AsRef<[u8]>) -> Vec<u8> {
    [&[text.as_ref().len() as u8 + 1], text.as_ref()].concat()
}

impl Node {
    pub fn set(&mut self, key: String, bytes: impl AsRef<[u8]>) {
        self.storage
            .insert(key, format!("0x{}", hex::encode(bytes)));
    }

    pub fn set_age(&mut self, seconds: i64) {
        let time_ms = jiff::Timestamp::now().as_millisecond() - seconds * 1000;
        self.set(TIME_KEY.into(), time_ms.encode());
    }

    pub fn register(&mut self, uid: u16, hotkey: [u8; 32]) {
        self.set(subnet_key("Keys", &uid.encode()), hotkey);
        self.set(
            subnet_key("BlockAtRegistration", &uid.encode()),
            u64::from(uid).encode(),
        );
        self.set(coldkey_key(&hotkey), hotkey);
    }

    pub fn commit(&mut self, uid: u16, fields: &[Vec<u8>]) {
        let head = (0_u64, BLOCK - 10, Compact(fields.len() as u32)).encode();
        self.set(
            commitment_key("CommitmentOf", &account(uid)),
            [head, fields.concat()].concat(),
        );
    }

    /// How long the call that has just arrived should have waited.
    fn lacking_wait(&mut self) -> Option<Duration> {
        let now = Instant::now();
        self.arrivals.push(now);
        let earlier = self.arrivals.iter().nth_back(4).zip(self.window);
        let window_end = earlier.map(|(arrival, window)| *arrival + window);
        (self.limited_until.or(window_end)?).checked_duration_since(now)
    }

    /// Every block has the state of the finalised one. Those after [`BLOCK`] come half a minute apart.
    fn value(&self, key: &str, hash: &Value) -> Option<String> {
        let stored = self.storage.get(key)?;
        let later = (1..=self.advanced).find(|later| *hash == hash_of(BLOCK + later));
        let Some(later) = later.filter(|_| key == TIME_KEY) else {
            return Some(stored.clone());
        };
        let time_ms = u64::from_le_bytes(hex::FromHex::from_hex(&stored[2..]).unwrap());
        let time_ms = time_ms + 30_000 * u64::from(later);
        Some(format!("0x{}", hex::encode(time_ms.encode())))
    }

    fn reply(&mut self, call: Value) -> Value {
        if let Some(wait) = self.lacking_wait() {
            self.refusals += 1;
            let error = json!({ "code": -32004, "data": { "retry_after": wait.as_secs() + 1 } });
            return json!({ "jsonrpc": "2.0", "id": call["id"], "error": error });
        }
        let method = call["method"].as_str().unwrap();
        let params = &call["params"];
        let header = |ahead| json!({ "number": format!("{:#x}", BLOCK + self.advanced + ahead) });
        let result = match method {
            "chain_getBlockHash" if *params == json!([0]) => json!(GENESIS),
            "chain_getFinalizedHead" => json!(HEAD),
            "chain_getBlockHash" => json!(hash_of(params[0].as_u64().unwrap() as u32)),
            "chain_getHeader" if params[0] == HEAD => header(0),
            "chain_getHeader" if params[0].is_null() => header(self.unfinalised),
            "state_queryStorageAt" if params[1] == HEAD || !self.has_pruned => {
                // In another order than they were asked for, which a node is free to do.
                let keys = params[0].as_array().unwrap().iter().rev();
                let changes =
                    keys.map(|key| json!([key, self.value(key.as_str().unwrap(), &params[1])]));
                json!([{ "block": params[1], "changes": changes.collect::<Vec<_>>() }])
            }
            _ => Value::Null,
        };
        let mut reply = json!({ "jsonrpc": "2.0", "id": call["id"], "result": result });
        for tampering in self
            .tampering
            .iter()
            .filter(|tampering| tampering.0 == method)
        {
            tampering.1(&mut reply);
        }
        self.calls.push(call);
        reply
    }
}

impl MockNode {
    /// Subnet 92 with this many UIDs, of which UID 0 serves inference.
    pub fn with_uids(count: u16) -> Self {
        let mut node = Node::default();
        node.set_age(24);
        node.set(subnet_key("SubnetworkN", &[]), count.encode());
        for uid in 0..count {
            node.register(uid, account(uid));
        }
        node.commit(0, &[raw("reax-s1/1:s1-fast:0123456789abcdef")]);

        let node = Arc::new(Mutex::new(node));
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("ws://{}", listener.local_addr().unwrap());
        let shared = node.clone();
        runtime.spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(converse(stream, shared.clone()));
            }
        });
        Self {
            url,
            node,
            _runtime: runtime,
        }
    }

    pub fn change(&self, change: impl FnOnce(&mut Node)) {
        change(&mut self.node.lock().unwrap());
    }
}

async fn converse(stream: TcpStream, node: Arc<Mutex<Node>>) -> Option<()> {
    let (calls, is_silent) = {
        let mut node = node.lock().unwrap();
        node.connections += 1;
        (node.drops.pop_front().unwrap_or(usize::MAX), node.is_silent)
    };
    stream.set_nodelay(true).ok()?;
    let mut socket = tokio_tungstenite::accept_async(stream).await.ok()?;
    let mut answered = 0;
    while answered < calls {
        let Message::Text(call) = socket.next().await?.ok()? else {
            continue;
        };
        if !is_silent {
            let reply = node
                .lock()
                .unwrap()
                .reply(serde_json::from_str(&call).unwrap());
            socket.feed(Message::Ping("".into())).await.ok()?;
            socket.send(Message::text(reply.to_string())).await.ok()?;
        }
        answered += 1;
    }
    None
}
