//! What the worker posts to `notify.webhook_url`, and when.

use std::fs;
use std::time::Duration;

use jiff::SignedDuration;
use reax_common::clock::Clock;
use reax_rules::model::SandboxKind;
use reax_worker::scheduler::Scheduler;
use serde_json::json;

use crate::support::mock_site::response;
use crate::support::mock_webhook::{MockWebhook, TOKEN};
use crate::support::*;

fn notifying() -> (Site, MockWebhook) {
    let mut site = Site::new(SandboxKind::Process);
    let webhook = MockWebhook::start();
    site.set("notify", "webhook_url", webhook.url.clone());
    (site, webhook)
}

/// The messages of one cycle of a newly started worker.
fn cycle(site: &Site, webhook: &MockWebhook, clock: &Clock) -> Vec<String> {
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let mut worker = Scheduler::open(site.config(), clock.clone()).await.unwrap();
        worker.cycle().await;
        worker.flush_notices().await.unwrap();
    });
    webhook.take_texts()
}

#[track_caller]
fn assert_told(texts: Vec<String>, expected: &[&str]) {
    assert_eq!(texts.len(), expected.len(), "{texts:#?}");
    for (text, expected) in texts.iter().zip(expected) {
        assert!(
            text.contains(expected) && text.contains("`reax-worker "),
            "{text}"
        );
        assert!(!text.contains(['@', '<', '/']), "{text}");
    }
}

#[test]
fn a_title_its_review_the_deadline_and_its_loss_are_each_told_once() {
    let (mut site, webhook) = notifying();
    let clock = Clock::default();
    site.enter(1, "expert");
    let mut before_slot = cycle(&site, &webhook, &clock);
    site.skip_until_due(&clock);
    before_slot.extend(cycle(&site, &webhook, &clock));
    assert_told(before_slot, &[]);

    site.skip_until_due(&clock);
    let award = "UID 1 of the generalist track has an award that waits for your approval, due by";
    assert_told(
        cycle(&site, &webhook, &clock),
        &[award, "UID 1 holds the generalist title"],
    );
    assert_told(cycle(&site, &webhook, &clock), &[]);

    let state = site.store().state().unwrap();
    let config = site.config();
    let awaiting = state.awaiting(
        &Default::default(),
        config.rulebook.at(clock.now()),
        clock.now(),
    );
    clock.skip_to(awaiting[0].deadline.unwrap() - SignedDuration::from_mins(50));
    assert_told(
        cycle(&site, &webhook, &clock),
        &[&format!("Urgent: {award}")],
    );

    site.set_time(clock.now());
    site.owner("review reject 1", "a leak").expect(0, "");
    assert_told(
        cycle(&site, &webhook, &clock),
        &["UID 1 has lost the generalist title"],
    );
}

#[test]
fn an_abstention_is_told_only_if_it_lasts_and_then_its_end_too() {
    let (mut site, webhook) = notifying();
    let clock = Clock::default();
    site.enter(1, "novice");
    let [snapshot, aside] = ["commitments.json", "aside"].map(|name| site.path(name));
    fs::rename(&snapshot, &aside).unwrap();
    let after = |minutes| {
        clock.skip_to(clock.now() + SignedDuration::from_mins(minutes));
        cycle(&site, &webhook, &clock)
    };
    assert_told(after(0), &[]);
    assert_told(after(10), &[]);
    assert_told(after(6), &["has left work undone since"]);
    assert_told(after(60), &[]);
    fs::rename(&aside, &snapshot).unwrap();
    assert_told(after(1), &["leaves nothing undone any more"]);
}

#[test]
fn a_failed_canary_and_a_low_disk_are_told_at_once() {
    let (mut site, webhook) = notifying();
    site.misbehave("moody.sh");
    site.set("canary", "every_cycles", 1);
    site.enter(1, "novice");
    site.run_once().expect(0, "");
    assert_told(webhook.take_texts(), &[]);

    fs::write(site.path("host-drifts"), "").unwrap();
    site.enter(2, "adept");
    site.run_once().expect(3, "drifted");
    assert_told(webhook.take_texts(), &["The canary has failed"]);

    site.set("models", "hub", true);
    site.set("models", "min_free_gib", 1_000_000);
    site.run_once().expect(3, "");
    assert_told(webhook.take_texts(), &["nearly full"]);
}

#[test]
fn a_refused_message_outlasts_a_kill_and_the_receivers_limits_are_kept() {
    let (mut site, webhook) = notifying();
    site.set("models", "hub", true);
    site.set("models", "min_free_gib", 1_000_000);
    let outage = vec![response(500, &[], b""); 100];
    *webhook.replies.lock().unwrap() = outage.into();
    let mut running = site.start();
    let log = running.wait_for_log("cannot post to notify.webhook_url");
    eventually("the message to be stored", || {
        site.store()
            .note::<reax_store::notes::Notified>("")
            .unwrap()
    });
    assert!(log.contains("500") && !running.log().contains(TOKEN));
    drop(running);

    // Only the stored message can say this now.
    site.set("models", "hub", false);
    site.set_rule("draw", "v5_use_limit", 1);
    site.set_rule("draw", "n_items", 72);
    site.enter(1, "expert");
    webhook.take_texts();
    let used_up = [
        ("x-ratelimit-remaining", "0".into()),
        ("x-ratelimit-reset-after", "2.5".into()),
    ];
    *webhook.replies.lock().unwrap() = [
        response(429, &[("retry-after", "3".into())], b""),
        response(204, &used_up, b""),
    ]
    .into();
    site.run_once().expect(0, "");
    let posts = webhook.posts.lock().unwrap().clone();
    let message = &posts[0].1["text"];
    assert!(
        message.as_str().unwrap().contains("nearly full"),
        "{message}"
    );
    let body = json!({"text": message, "content": message, "allowed_mentions": {"parse": []}});
    assert_eq!([&posts[0].1, &posts[1].1], [&body; 2]);
    assert!(posts[1].0 - posts[0].0 >= Duration::from_secs(3));
    assert!(posts[2].0 - posts[1].0 >= Duration::from_millis(2500));
    assert_told(
        webhook.take_texts()[2..3].into(),
        &["The pool will be used up within a week"],
    );

    site.run_once().expect(0, "");
    assert_eq!(webhook.take_texts(), [""; 0]);
}

#[test]
fn no_error_quotes_the_address() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("worker.toml");
    for line in [
        format!("webhook_url = 'example.org/{TOKEN}'"),
        format!("webhook_url = https://example.org/{TOKEN}"),
        format!("webhook = 'https://example.org/{TOKEN}'"),
        format!("url = 'https://example.org/webhooks/{TOKEN}'"),
    ] {
        fs::write(&path, format!("[notify]\n{line}\n")).unwrap();
        let ran = run(worker().args(["status", "--config"]).arg(&path)).expect(2, "webhook_url");
        assert!(!ran.stderr.contains(TOKEN), "{}", ran.stderr);
    }

    let mut site = Site::new(SandboxKind::Process);
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/{TOKEN}", closed.local_addr().unwrap());
    std::thread::spawn(move || closed.incoming().for_each(drop));
    site.set("notify", "webhook_url", url);
    site.set("models", "hub", true);
    site.set("models", "min_free_gib", 1_000_000);
    let mut running = site.start();
    running.wait_for_log("cannot post to notify.webhook_url");
    assert!(!running.log().contains(TOKEN));
}
