//! A stored commitment, plain (`p`) or revealed (`r`), and a whole read from a mock node (`n`).

use futures_util::{SinkExt, StreamExt};
use reax_rules::{State, parse_commitment};
use reax_worker::chain::{BlockHash, ChainSettings, Written, snapshot_from};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_tungstenite::tungstenite::Message;

use crate::commitments::{engine, model, take_in};
use crate::support::{block_on, input, sections, served};

/// Marks a section that the node sends as it is, in place of its whole reply.
const RAW: &[u8] = b"raw:";
/// The deposit and the block.
const PLAIN_HEAD_BYTES: usize = 12;

pub fn run(input: &[u8]) -> bool {
    match input {
        [b'p', value @ ..] => plain(value),
        [b'r', value @ ..] => revealed(value),
        [b'n', rest @ ..] => block_on(read(&sections(rest))),
        _ => false,
    }
}

fn plain(value: &[u8]) -> bool {
    let Some(Written { block, fields }) = Written::plain(value) else {
        return false;
    };
    assert_eq!(
        u32::try_from(block).unwrap().to_le_bytes(),
        value[8..PLAIN_HEAD_BYTES]
    );
    assert!(fields.0.len() < value.len());
    let is_sound = parse_commitment(&fields.0).is_ok();
    match fields.0.into_iter().collect::<Option<Vec<_>>>() {
        Some(texts) => {
            let known = &plain_value(&texts)[PLAIN_HEAD_BYTES..];
            assert!(value[PLAIN_HEAD_BYTES..].starts_with(known))
        }
        None => assert!(!is_sound),
    }
    is_sound
}

fn revealed(value: &[u8]) -> bool {
    let Some(Written { block, fields }) = Written::revealed(value) else {
        return false;
    };
    assert!(fields.0.len() <= 1);
    for text in fields.0.iter().flatten() {
        let stored = [text.as_bytes(), &block.to_le_bytes()].concat();
        assert!(value.windows(stored.len()).any(|window| window == stored));
    }
    parse_commitment(&fields.0).is_ok()
}

async fn read(sections: &[&[u8]]) -> bool {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let endpoint = format!("ws://{}", listener.local_addr().unwrap())
        .try_into()
        .unwrap();
    let settings = ChainSettings {
        genesis_hash: hash(),
        max_lag_s: u32::MAX,
        ..ChainSettings::default()
    };
    let Ok(snapshot) = served(
        snapshot_from(&endpoint, &settings),
        node(listener, sections),
    )
    .await
    else {
        return false;
    };
    for (row, uid) in snapshot.commitments.iter().zip(0..) {
        assert!(row.uid == uid && row.block <= snapshot.block, "{row:?}");
    }
    take_in(&mut State::default(), &snapshot);
    true
}

fn hash() -> BlockHash {
    BlockHash::from_bytes([7; 32])
}

/// Gives the first section as the block's number, and the next for each key. An empty one is absent.
async fn node(listener: TcpListener, mut sections: &[&[u8]]) {
    let (stream, _) = listener.accept().await.unwrap();
    // Closed connections must not linger, or they would use up the machine's ports.
    stream.set_zero_linger().unwrap();
    stream.set_nodelay(true).unwrap();
    let mut socket = tokio_tungstenite::accept_async(stream).await.unwrap();
    while let Some(Ok(Message::Text(call))) = socket.next().await {
        let call: Value = serde_json::from_str(&call).unwrap();
        let raw = sections
            .first()
            .and_then(|section| section.strip_prefix(RAW));
        let mut next = || {
            sections
                .split_off_first()
                .copied()
                .filter(|section| !section.is_empty())
        };
        let reply = if let Some(raw) = raw {
            next();
            raw.to_vec()
        } else {
            let result = match call["method"].as_str().unwrap() {
                "chain_getHeader" => json!({"number": next().map(String::from_utf8_lossy)}),
                "state_queryStorageAt" => {
                    let change =
                        |key| (key, next().map(|bytes| format!("0x{}", hex::encode(bytes))));
                    let keys = call["params"][0].as_array().unwrap().iter();
                    json!([{"block": hash(), "changes": keys.map(change).collect::<Vec<_>>()}])
                }
                _ => json!(hash()),
            };
            json!({"id": call["id"], "result": result})
                .to_string()
                .into_bytes()
        };
        if socket.send(Message::binary(reply)).await.is_err() {
            break;
        }
    }
}

/// SCALE's compact form of a length under 2^14.
fn compact(length: usize) -> Vec<u8> {
    let shifted = u16::try_from(length << 2).unwrap();
    u8::try_from(shifted).map_or_else(|_| (shifted | 1).to_le_bytes().into(), |byte| vec![byte])
}

fn plain_value(texts: &[String]) -> Vec<u8> {
    let mut value = [
        &0_u64.to_le_bytes()[..],
        &900_u32.to_le_bytes(),
        &compact(texts.len()),
    ]
    .concat();
    for text in texts {
        value.push(u8::try_from(text.len() + 1).unwrap());
        value.extend(text.bytes());
    }
    value
}

fn revealed_value(texts: &[String]) -> Vec<u8> {
    let with_length = |bytes: &[u8]| [&compact(bytes.len()), bytes].concat();
    let mut value = compact(texts.len());
    for (text, block) in texts.iter().zip(900_u64..) {
        value.extend(with_length(&with_length(text.as_bytes())));
        value.extend(block.to_le_bytes());
    }
    value
}

pub fn seeds() -> Vec<Vec<u8>> {
    let plain = plain_value(&[model("a"), "reax-s1/1:s1-fast:0123456789abcdef".into()]);
    let revealed = revealed_value(&[model("b"), engine("c")]);
    let values: [&[u8]; 15] = [
        b"0x3e8",
        &1_800_000_000_000_u64.to_le_bytes(),
        // The subnet's size, immunity and owner.
        &2_u16.to_le_bytes(),
        &7200_u16.to_le_bytes(),
        &[1; 32],
        // Of both UIDs: the hotkey, registration, coldkey, and plain and revealed commitment.
        &[1; 32],
        &[2; 32],
        &500_u64.to_le_bytes(),
        &950_u64.to_le_bytes(),
        &[3; 32],
        &[4; 32],
        &plain,
        b"",
        b"",
        &revealed,
    ];
    let raw = [
        RAW,
        json!({"id": 1, "result": hash(), "error": null})
            .to_string()
            .as_bytes(),
    ]
    .concat();
    vec![
        input(b'p', [&plain]),
        input(b'r', [&revealed]),
        input(b'n', values),
        input(b'n', [raw.as_slice()].into_iter().chain(values)),
    ]
}
