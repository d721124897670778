//! A read that is not whole and sound is an error, never a shorter snapshot.

use serde_json::{Value, json};

use super::*;

#[track_caller]
fn assert_fails(change: impl FnOnce(&mut Node), cause: &str) {
    let node = MockNode::with_uids(3);
    node.change(|node| node.commit(1, &[raw(text("entry"))]));
    node.change(change);
    let error = read(&settings(&[&node.url])).unwrap_err();
    assert!(error.contains(cause), "{error}");
}

#[test]
fn a_null_where_a_value_must_be_is_an_error() {
    let uid = 2_u16.encode();
    for (key, cause) in [
        (subnet_key("SubnetworkN", &[]), "subnet 92 has no UIDs"),
        (
            subnet_key("BlockAtRegistration", &uid),
            "no value for BlockAtRegistration",
        ),
        (coldkey_key(&account(2)), "no value for Owner"),
    ] {
        assert_fails(|node| drop(node.storage.remove(&key)), cause);
    }
}

#[test]
fn a_batch_that_leaves_out_one_commitment_is_an_error() {
    fn leave_out(reply: &mut Value) {
        let key = commitment_key("CommitmentOf", &account(1));
        reply["result"][0]["changes"]
            .as_array_mut()
            .unwrap()
            .retain(|change| change[0] != key);
    }
    let tampering: Tampering = ("state_queryStorageAt", leave_out);
    assert_fails(
        |node| node.tampering = Some(tampering),
        "it leaves out a key",
    );
}

#[test]
fn a_reply_that_is_not_the_one_asked_for_is_an_error() {
    let storage = "state_queryStorageAt";
    let cases: [(Tampering, &str); 5] = [
        (
            (storage, |reply| {
                reply["result"][0]["block"] = "00".repeat(32).into()
            }),
            "of another block",
        ),
        (
            (storage, |reply| reply["result"] = json!([])),
            "invalid length 0",
        ),
        (
            (storage, |reply| reply["id"] = 1.into()),
            "answers another call",
        ),
        (
            (storage, |reply| {
                reply["error"] = json!({ "message": "State discarded" })
            }),
            "State discarded",
        ),
        (
            ("chain_getHeader", |reply| reply["result"] = Value::Null),
            "chain_getHeader",
        ),
    ];
    for (tampering, cause) in cases {
        assert_fails(|node| node.tampering = Some(tampering), cause);
    }
}

#[test]
fn an_oversized_reply_is_an_error() {
    let tampering: Tampering = ("chain_getHeader", |reply| {
        reply["pad"] = " ".repeat(16 << 20).into()
    });
    assert_fails(|node| node.tampering = Some(tampering), "Message too long");
}

#[test]
fn values_that_contradict_each_other_or_their_type_are_an_error() {
    assert_fails(|node| node.register(2, account(1)), "UID 2 has another UID");
    assert_fails(
        |node| node.set(subnet_key("Keys", &[1, 0]), [1; 31]),
        "value for Keys",
    );
    assert_fails(
        |node| node.set(subnet_key("SubnetworkN", &[]), [3, 0, 0, 0]),
        "SubnetworkN",
    );
}

#[test]
fn a_runtime_that_moves_or_reshapes_the_commitments_withdraws_nobody() {
    let keys = [0, 1].map(|uid| commitment_key("CommitmentOf", &account(uid)));
    assert_fails(
        |node| node.storage.retain(|key, _| !keys.contains(key)),
        "no hotkey has",
    );
    let with_wider_block = [(0_u64, 5_u64, 4_u8).encode(), raw(text("entry"))].concat();
    let reshape = |node: &mut Node| {
        for key in keys {
            node.set(key, &with_wider_block);
        }
    };
    assert_fails(reshape, "half or more of the commitments");
}

#[test]
fn another_chain_is_refused_before_anything_else_is_asked() {
    let node = MockNode::with_uids(3);
    let genesis_hash = "22".repeat(32).try_into().unwrap();
    let error = read(&ChainSettings {
        genesis_hash,
        ..settings(&[&node.url])
    })
    .unwrap_err();
    assert!(error.contains("another chain"), "{error}");
    assert!(
        node.node
            .lock()
            .unwrap()
            .calls
            .iter()
            .all(|call| call["method"] == "chain_getBlockHash")
    );
}

#[test]
fn a_node_that_lags_or_is_down_gives_way_to_the_next() {
    assert_fails(|node| node.set_age(3600), "it lags");
    let behind = MockNode::with_uids(2);
    let current = MockNode::with_uids(3);
    behind.change(|node| node.set_age(3600));
    // The second does not speak TLS.
    let with_tls = current.url.replace("ws:", "wss:");
    let snapshot = read(&settings(&[&behind.url, &with_tls, &current.url])).unwrap();
    assert_eq!(snapshot.commitments.len(), 3);
}

#[test]
fn a_dropped_connection_is_made_again_and_the_read_starts_over() {
    let node = MockNode::with_uids(3);
    node.change(|node| node.drops = [8, 0].into());
    assert_eq!(read(&settings(&[&node.url])).unwrap().commitments.len(), 3);
    assert_eq!(node.node.lock().unwrap().connections, 3);
    assert_fails(|node| node.drops = [8; 3].into(), "connection");
}

#[test]
fn a_silent_node_times_out() {
    let node = MockNode::with_uids(3);
    node.change(|node| node.is_silent = true);
    let timeout_s = 1.try_into().unwrap();
    let error = read(&ChainSettings {
        timeout_s,
        ..settings(&[&node.url])
    })
    .unwrap_err();
    assert!(error.contains("it took over 1 s"), "{error}");
}
