//! `audit --chain`: what a log says of the chain, against a node.

use reax_rules::model::SandboxKind;
use serde_json::{Value, json};

use crate::support::forger::{Forger, log_entries};
use crate::support::mock_node::{BLOCK, MockNode, hash_of, raw};
use crate::support::*;

#[test]
fn a_node_shows_a_false_commitment_hash_or_time_and_an_entry_that_was_left_out() {
    let mut site = Site::new(SandboxKind::Process);
    let node = MockNode::with_uids(3);
    Site::package(1, "expert", &site.model_dir("entry"));
    let commit = |uid, name| {
        node.change(|chain| chain.commit(uid, &[raw(model_ref(name).commitment_text())]))
    };
    commit(1, "entry");
    site.set("chain", "endpoints", vec![node.url.clone()]);
    let mut running = site.start();
    running.wait_for_log("draw 1: first draw");
    node.change(|chain| chain.advanced = 1);
    running.wait_for_log("is pending_confirm");
    node.change(|chain| chain.advanced = 12);
    site.owner("disclose 1 --to disclosure.json", "")
        .expect(0, "");
    drop(running);

    let forger = Forger::of(&site);
    let honest = log_entries(&site);
    let audit = |entries: &[Value], flags: &[&str]| {
        forger.serve(entries);
        forger.audit(&[]).expect(0, "");
        forger.audit(&[&["--json", "--chain", &node.url], flags].concat())
    };
    let report = |flags| audit(&honest, flags).expect(0, "").json()["chain"].take();
    assert_eq!(
        report(&[]),
        json!({"snapshots": 1, "blocks": 2, "not_taken_in": []})
    );

    let edited = |from: &str, to: &str| {
        let text = json!(honest).to_string();
        assert!(text.contains(from), "{from}");
        serde_json::from_str::<Vec<Value>>(&text.replace(from, to)).unwrap()
    };
    let [seed, sample] = [BLOCK + 1, BLOCK + 12];
    for (entries, defect) in [
        (
            edited("miner/entry", "miner/other"),
            "another commitment of UID 1",
        ),
        (edited(&hash_of(seed), &hash_of(7)), "has another hash"),
        (edited(&hash_of(sample), &hash_of(7)), "has another hash"),
        (
            edited(&format!(":{sample}"), ":9999999"),
            "no final block 9999999",
        ),
    ] {
        audit(&entries, &[]).expect(1, defect);
    }
    audit(&honest, &["--netuid", "93"]).expect(3, "93");

    commit(2, "hidden");
    audit(&honest, &[]).expect(1, "another commitment of UID 2");
    node.change(|chain| chain.advanced = 1000);
    let later = ["--since", "2100-01-01T00:00Z"];
    assert_eq!(
        report(&later),
        json!({"snapshots": 0, "blocks": 0, "not_taken_in": [2]})
    );

    node.change(|chain| chain.set_age(300));
    let without_snapshot = ["--since", honest[2]["at"].as_str().unwrap()];
    audit(&honest, &without_snapshot).expect(1, "was made before the log named it");
    node.change(|chain| chain.has_pruned = true);
    audit(&honest, &[]).expect(3, "archive node");
}

#[test]
fn an_engines_batch_names_its_block_before_that_is_made_and_waits_for_it() {
    let Some(mut arena) = arena::Arena::open() else {
        return;
    };
    let image = arena.push(1, "/app/kernel.cu");
    arena.mark("REVIEWED", image.digest.as_str(), "");
    let node = MockNode::with_uids(2);
    node.change(|chain| chain.commit(1, &[raw(image.commitment_text("cpu").unwrap())]));
    let site = &mut arena.site;
    site.set("chain", "endpoints", vec![node.url.clone()]);
    site.set_rule("engine", "title", toml::toml! { track = "cpu" check_s = 1 });
    let running = site.start();
    let batch = || site.store().state().unwrap().engine.batch;
    let named = eventually("a block to be named", || batch()?.seed_block);
    assert_eq!(named, reax_rules::SeedBlock::Future(u64::from(BLOCK) + 1));
    eventually("that to be published", || {
        running.text("/v1/log").contains("seed_named").then_some(())
    });
    assert_eq!(batch().unwrap().block_hash, None);
    node.change(|chain| chain.advanced = 1);
    running.wait_for_status(1, "confirmed");
    let tally = site.verify(&running);
    assert_eq!(
        [&tally["batches"], &tally["batches_on_known_blocks"]],
        [1, 0]
    );
    assert!(running.text("/v1/log").contains(&hash_of(BLOCK + 1)));
}
