//! The snapshot file.

use serde_json::{Value, json};

use super::*;

fn read_file(snapshot: &Value) -> Result<Snapshot, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, snapshot.to_string()).unwrap();
    read(&ChainSettings {
        snapshot: file.path().into(),
        ..ChainSettings::default()
    })
}

fn snapshot(commitments: &[Value]) -> Value {
    let rows = commitments.iter().zip(0..).map(|(commitment, uid)| {
        let key = Hotkey::from_account(&account(uid));
        json!({ "uid": uid, "hotkey": key, "coldkey": key, "block": 5, "commitment": commitment })
    });
    json!({ "block": 9, "block_hash": HEAD, "commitments": rows.collect::<Vec<_>>() })
}

#[test]
fn by_default_there_is_no_endpoint_and_only_a_websocket_can_be_one() {
    assert_eq!(ChainSettings::default().endpoints, []);
    let error = toml::from_str::<ChainSettings>("endpoints = ['127.0.0.1:1']").unwrap_err();
    assert!(error.to_string().contains("ws:// or wss://"), "{error}");
}

#[test]
fn a_commitment_is_one_text_or_a_list_of_fields() {
    let engine = format!("reax-eng/1:dm-all:example.org/e@sha256:{}", "b".repeat(64));
    let dual = json!(["reax-s1/1:s1-pro:0123456789abcdef", engine]);
    let file = snapshot(&[
        text("one").into(),
        dual,
        json!([]),
        json!([text("two"), null]),
    ]);
    let (metagraph, ignored) = read_file(&file).unwrap().metagraph();
    assert_eq!(entered(&metagraph), [(0, "one".into())]);
    let submission = &metagraph.neurons[1].submission;
    assert!(matches!(submission, Some(Submission::Engine { track, .. }) if track == "dm-all"));
    assert_eq!(ignored, [(3, "a field is not plain UTF-8 text".into())]);
    assert_eq!(
        (
            metagraph.immunity_blocks,
            metagraph.neurons[0].registered_block
        ),
        (7200, None)
    );
}

#[test]
fn a_file_can_say_all_that_a_node_does() {
    let node = MockNode::with_uids(3);
    node.change(|node| node.set(subnet_key("SubnetOwnerHotkey", &[]), account(2)));
    let from_node = read(&settings(&[&node.url])).unwrap();
    let file = json!(from_node);
    assert_eq!(file["immunity_blocks"], 4096);
    assert_eq!(file["owner_hotkey"], file["commitments"][2]["hotkey"]);
    assert_eq!(file["commitments"][2]["registered_block"], 2);
    assert_eq!(read_file(&file), Ok(from_node));
}

#[test]
fn a_row_without_a_commitment_is_an_error_and_no_withdrawal() {
    let mut file = snapshot(&[Value::Null]);
    assert!(
        read_file(&file)
            .unwrap_err()
            .contains("a string or a list of strings")
    );
    file["commitments"][0]
        .as_object_mut()
        .unwrap()
        .remove("commitment");
    assert!(
        read_file(&file)
            .unwrap_err()
            .contains("missing field `commitment`")
    );
}
