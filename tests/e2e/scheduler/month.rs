//! A month of both tracks, in which the owner acts only on the worker's messages.

use std::collections::BTreeSet;
use std::fs;

use jiff::tz::Offset;
use reax_rules::approval::{ApprovalFile, Approvals};
use reax_rules::owner::{Awaiting, Matter};
use reax_worker::config::parse_key;
use serde_json::{Value, json};

use super::fake_engines::Engine;
use super::world::*;
use crate::support::mock_webhook::MockWebhook;
use crate::support::model_ref;

const DAYS: u8 = 30;
const POLL_HOURS: i64 = 2;
/// In UTC. Messages wait for the rest of the day.
const WAKING_HOURS: std::ops::Range<i8> = 9..21;
const POOL_FILES: [&str; 3] = [
    "v51.T.jsonl",
    "v51.N.jsonl",
    "generalist/sealed/sealed.jsonl",
];

struct Owner {
    webhook: MockWebhook,
    /// The pool's first rows, which each top-up varies.
    rows: Vec<Value>,
    top_ups: usize,
    reviewed: BTreeSet<(String, String)>,
}

impl Owner {
    /// Runs what each message names. No other message may come.
    fn read_messages(&mut self, world: &mut World) {
        for message in self.webhook.take_texts() {
            if message.contains("`reax-worker pool add`") {
                self.top_up(world);
            } else if message.contains("`reax-worker review") {
                self.review(world);
            } else {
                assert!(message.contains("has lost the"), "{message}");
            }
        }
    }

    fn top_up(&mut self, world: &mut World) {
        self.top_ups += 1;
        let fresh = |row: &Value| {
            let mut row = row.clone();
            row["state"] = json!([row["state"], row["id"], self.top_ups]);
            row["id"] = format!("{}-{}", self.top_ups, row["id"].as_str().unwrap()).into();
            format!("{row}\n")
        };
        fs::write(
            world.site.path("new.jsonl"),
            String::from_iter(self.rows.iter().map(fresh)),
        )
        .unwrap();
        world.command("pool add new.jsonl");
    }

    /// The owner never signs: `approve auto` has the key.
    fn review(&mut self, world: &mut World) {
        let cases: Vec<Value> = serde_json::from_str(&world.command("review --json")).unwrap();
        for case in cases {
            let uid = &case["uid"];
            let review = &case["review"];
            let [track, matter] =
                ["track", "matter"].map(|field| review[field].as_str().unwrap().to_owned());
            if review["status"] == "source_unchecked" {
                world.command(&format!("review source-checked {uid} --reason complete"));
            }
            world.command(&format!("review clear {uid} --reason fine"));
            self.reviewed.insert((track, matter));
        }
    }
}

fn awaiting(world: &World) -> Vec<Awaiting> {
    let config = world.context().config();
    let text = fs::read_to_string(&config.remote.approvals);
    let file = text.map_or_else(
        |_| ApprovalFile::default(),
        |text| ApprovalFile::parse(&text).unwrap(),
    );
    let approvals = Approvals::of(&file, &parse_key(&config.remote.approval_key).unwrap());
    world
        .state()
        .awaiting(&approvals, config.rulebook.at(world.now()), world.now())
}

/// A better model and a faster engine come each week, and weak ones of both between them.
fn miners_commit(world: &mut World, day: u8) {
    let week = f64::from(day / 7);
    match day % 7 {
        0 if day < 28 => {
            world.enter(1 + day, 0.46 + 0.18 * week);
            world.enter_engine(100 + day, Engine::sound(1.3 + 0.3 * week));
        }
        3 => world.enter_engine(100 + day, Engine::sound(1.0)),
        _ => world.enter(1 + day, WEAK),
    }
}

#[test]
fn no_review_is_overdue_the_pool_never_runs_dry_and_every_title_is_paid() {
    let webhook = MockWebhook::start();
    let mut world = World::with_settings(&["a"], |site| {
        with_engine_track(site);
        site.make_owner_key();
        site.set("notify", "webhook_url", webhook.url.clone());
        site.set("models", "official_base", model_ref("base").to_string());
        site.set("models", "min_free_gib", 0);
        site.set_rule("draw", "v5_use_limit", 1);
        site.set_rule("score", "gap_floor", 100.0);
    });
    world.poll = hours(POLL_HOURS);
    let text =
        POOL_FILES.map(|name| fs::read_to_string(world.site.path("pools").join(name)).unwrap());
    let rows = text
        .iter()
        .flat_map(|text| text.lines())
        .map(|line| serde_json::from_str(line).unwrap());
    let mut owner = Owner {
        webhook,
        rows: rows.collect(),
        top_ups: 0,
        reviewed: BTreeSet::new(),
    };

    for day in 0..DAYS {
        miners_commit(&mut world, day);
        for hour in (0..24).step_by(POLL_HOURS as usize) {
            world.run_until(time(START) + hours(24 * i64::from(day) + hour + POLL_HOURS));
            let now = world.now();
            assert_eq!(world.abstentions, [""; 0], "at {now}");
            let reviews = awaiting(&world);
            assert!(
                reviews.iter().all(|review| review.deadline >= Some(now)),
                "at {now}: {reviews:?}"
            );
            // It runs all the time, and has nothing to do at any other.
            if reviews.iter().any(|review| review.matter == Matter::Award) {
                world.command("approve auto --once --key owner.pem");
            }
            world.flush_notices();
            if WAKING_HOURS.contains(&Offset::UTC.to_datetime(now).hour()) {
                owner.read_messages(&mut world);
            }
        }
    }

    assert!(owner.top_ups >= 1, "the first pool alone has lasted");
    let by_hand = Vec::from_iter(
        owner
            .reviewed
            .iter()
            .map(|(track, matter)| format!("{track} {matter}")),
    );
    assert_eq!(by_hand, ["engine award", "engine first_run"]);
    let history = world.site.store().share_history().unwrap();
    let shares = history
        .iter()
        .flat_map(|period| period.shares.iter().flatten());
    let paid = BTreeSet::from_iter(
        shares
            .filter(|share| share.reason == "champion")
            .map(|share| share.uid),
    );
    assert_eq!(Vec::from_iter(paid), [1, 8, 15, 22, 100, 107, 114, 121]);
    assert_eq!(world.state().title_history.tenures.len(), 8);
    world.audit();
}
