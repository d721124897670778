//! A node's rate limits are obeyed.

use std::time::{Duration, Instant};

use super::*;

fn counts(node: &MockNode) -> (usize, usize) {
    let node = node.node.lock().unwrap();
    (node.connections, node.refusals)
}

#[test]
fn a_call_is_made_again_on_its_connection_after_a_short_wait() {
    let node = MockNode::with_uids(3);
    node.change(|node| node.limited_until = Some(Instant::now() + Duration::from_secs(3)));
    read(&settings(&[&node.url])).unwrap();
    assert!(matches!(counts(&node), (1, 0 | 1)));
}

#[test]
fn a_node_that_asks_for_a_long_wait_is_left_out_until_then() {
    let busy = MockNode::with_uids(2);
    let spare = MockNode::with_uids(3);
    busy.change(|node| node.limited_until = Some(Instant::now() + Duration::from_secs(900)));
    let chain = open_chain(&settings(&[&busy.url, &spare.url]));
    let runtime = tokio::runtime::Runtime::new().unwrap();
    for _ in 0..2 {
        let snapshot = runtime.block_on(chain.snapshot()).unwrap();
        assert_eq!(snapshot.commitments.len(), 3);
    }
    assert_eq!(counts(&busy), (1, 1));
}

#[test]
fn a_refused_connection_is_not_tried_again_before_its_retry_after() {
    let gateway = mock_site::MockSite::start();
    let refusal = "HTTP/1.1 429 X\r\nretry-after: 900\r\ncontent-length: 0\r\n\r\n";
    gateway.put("/", refusal.into());
    let error = read(&settings(&[&gateway.url.replace("http:", "ws:")])).unwrap_err();
    assert!(error.contains("limits the rate"), "{error}");
    assert_eq!(gateway.requests.lock().unwrap().len(), 1);
}

#[test]
fn reads_that_overlap_share_one_pace_and_their_waits_are_no_timeout() {
    let node = MockNode::with_uids(3);
    node.change(|node| node.window = Some(Duration::from_millis(250)));
    let chain = open_chain(&ChainSettings {
        request_gap_ms: Some(250),
        timeout_s: 3.try_into().unwrap(),
        ..settings(&[&node.url])
    });
    let both = async { tokio::try_join!(chain.snapshot(), chain.seed_block()) };
    let runtime = tokio::runtime::Runtime::new().unwrap();
    runtime.block_on(both).unwrap();
    assert_eq!(counts(&node), (2, 0));
}
