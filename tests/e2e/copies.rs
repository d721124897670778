//! The copy checks for models, in the worker and in `compare`.

use std::fs;
use std::path::Path;

use rand::{Rng, SeedableRng};
use reax_common::clock::Clock;
use reax_jobs::model::samples;
use reax_rules::Event;
use reax_rules::model::{self, CopyFindings, EntryId, SandboxKind};
use reax_store::{Access, Journal, Private, Public};
use reax_worker::config::paths;
use serde_json::{Value, json};

use crate::support::*;

mod bases;
mod default_bases;

fn site(kind: SandboxKind) -> (Site, Clock) {
    let mut site = Site::new(kind);
    site.set_rule("copies", "by_likeness", true);
    (site, Clock::default())
}

/// Changes each weight of a sample by up to this share of itself.
fn add_noise(dir: &Path, share: f32) {
    add_seeded_noise(dir, share, 1);
}

fn add_seeded_noise(dir: &Path, share: f32, seed: u64) {
    let path = dir.join("model.safetensors");
    let mut bytes = fs::read(&path).unwrap();
    let mut rng = rand::rngs::StdRng::seed_from_u64(seed);
    let start = 8 + u64::from_le_bytes(*bytes.first_chunk().unwrap()) as usize;
    for value in bytes[start..].as_chunks_mut().0 {
        *value =
            (f32::from_le_bytes(*value) * (1.0 + rng.random_range(-share..share))).to_le_bytes();
    }
    fs::write(path, bytes).unwrap();
}

fn declare_base(dir: &Path, name: &str) {
    let path = dir.join("reax-specialist.json");
    let manifest = fs::read_to_string(&path).unwrap();
    fs::write(
        path,
        manifest.replace("miner/base@", &format!("miner/{name}@")),
    )
    .unwrap();
}

#[track_caller]
fn expect(site: &Site, uid: u8, status: &str, in_detail: &str) {
    let entry = site.entry(uid);
    assert!(
        entry["status"] == status && entry["detail"].as_str().unwrap().contains(in_detail),
        "{entry}"
    );
}

#[test]
fn the_earliest_true_commitment_owns_a_hash_and_outlives_its_files() {
    let (mut site, clock) = site(SandboxKind::Process);
    site.commit(1, &model_ref("uid2").commitment_text());
    let original = site.enter(2, "expert");
    site.cycle(&clock);
    expect(&site, 1, "rejected", "hotkey must be");
    expect(&site, 2, "pending_confirm", "");

    let copy = site.enter(3, "expert");
    fs::copy(
        original.join(Site::OWN_TENSOR),
        copy.join("renamed.safetensors"),
    )
    .unwrap();
    fs::remove_file(copy.join(Site::OWN_TENSOR)).unwrap();
    fs::remove_dir_all(original).unwrap();
    site.cycle(&clock);
    expect(&site, 3, "rejected", "exact copy of UID 2's");
    assert_eq!(site.status()["draws"], 1);
}

#[test]
fn the_champion_plus_noise_is_derived_and_near_whatever_base_it_declares() {
    for kind in sandbox_kinds() {
        let (mut site, clock) = site(kind);
        site.enter(1, "expert");
        site.crown(&clock);
        samples::write("novice", &site.model_dir("other")).unwrap();
        let copy = site.enter(2, "expert");
        add_noise(&copy, 0.01);
        declare_base(&copy, "other");
        site.enter(3, "adept");
        site.cycle(&clock);

        let state = site.store().state().unwrap();
        let measured = |id| &state.model.entries[&EntryId(id)].results[0].measured;
        assert_eq!(
            (measured(2).over_parents.len(), measured(2).over_near.len()),
            (1, 1)
        );
        assert_eq!(
            (measured(3).over_parents.len(), measured(3).over_near.len()),
            (0, 0)
        );
        expect(&site, 2, "not_better", "");
        let worker = site.start();
        let entry: Value =
            serde_json::from_str(&http(&worker.address, "GET", "/v1/entries/2").1).unwrap();
        assert_eq!(
            (&entry["parents"][0]["uid"], &entry["near"][0]["uid"]),
            (&json!(1), &json!(1))
        );

        let [base, earlier, later] =
            ["base", "uid1", "uid2"].map(|name| model_ref(name).to_string());
        let mut compare = site.command(&[
            "compare",
            "--base",
            &base,
            "--earlier",
            &earlier,
            "--later",
            &later,
        ]);
        let text = run(&mut compare).expect(0, "").stdout;
        assert!(
            text.starts_with("Relation: derived") && text.contains("layer 1 feed-forward"),
            "{text}"
        );
    }
}

#[test]
fn a_parent_that_holds_no_title_answers_the_same_draw_and_must_be_beaten() {
    let (mut site, clock) = site(SandboxKind::Process);
    site.enter(1, "expert");
    site.cycle(&clock);
    site.enter(2, "expert");
    site.cycle(&clock);
    expect(&site, 2, "not_better", "it is derived, and gains only 0.00");
}

#[test]
fn a_linked_entry_that_is_crowned_later_becomes_a_parent_on_their_first_shared_draw() {
    let (mut site, clock) = site(SandboxKind::Process);
    site.set_rule("copies", "twin_distance", 0);
    site.enter(1, "expert");
    site.crown(&clock);
    site.enter(2, "adept");
    site.admit();
    let config = site.config();
    let linked = vec![EntryId(1)];
    let checked = Event::Model(model::Event::CopiesChecked {
        entry: EntryId(2),
        copies: CopyFindings {
            linked,
            ..CopyFindings::default()
        },
    });
    let key = paths::read_signer(&config).unwrap();
    let mut journal = Journal::open(&config.store_path(), Access::Signing(key)).unwrap();
    let public = Public {
        at: clock.now(),
        rules: config.rules_now(),
        events: std::slice::from_ref(&checked),
        records: &[reax_rules::audit::Record::Finding {
            events: vec![checked.clone()],
            logic: Some(reax_rules::audit::LOGIC_VERSION),
        }],
        private: Private::Nothing,
    };
    journal.commit(public).unwrap();
    site.cycle(&clock);
    assert_eq!(
        site.store().state().unwrap().model.entries[&EntryId(2)]
            .copies
            .parents,
        [EntryId(1)]
    );
}

#[test]
fn a_declared_entry_is_a_parent_and_a_real_gain_clears_its_bar() {
    let (mut site, clock) = site(SandboxKind::Process);
    site.enter(1, "novice");
    site.cycle(&clock);
    declare_base(&site.enter(2, "expert"), "uid1");
    site.run_once().expect(0, "UID 2 derives from UID 1");
    expect(&site, 2, "pending_confirm", "");
}

#[test]
fn twins_on_a_draw_become_parents_where_the_fingerprints_showed_nothing() {
    let mut site = Site::new(SandboxKind::Process);
    let clock = Clock::default();
    site.enter(1, "expert");
    site.enter(2, "expert");
    site.admit();
    site.set_rule("copies", "by_likeness", true);
    site.cycle(&clock);
    expect(&site, 1, "pending_confirm", "");
    expect(&site, 2, "not_better", "it is derived, and gains only 0.00");
    assert_eq!(
        site.store().state().unwrap().model.entries[&EntryId(2)]
            .copies
            .parents,
        [EntryId(1)]
    );
}

#[test]
fn a_known_base_that_fails_blames_no_miner_and_a_changed_secret_is_refused() {
    let (mut site, clock) = site(SandboxKind::Process);
    site.set(
        "models",
        "known_bases",
        vec![model_ref("official").to_string()],
    );
    site.enter(1, "expert");
    site.run_once().expect(0, "of models.known_bases fails");
    expect(&site, 1, "queued", "our host failed");
    samples::write("novice", &site.model_dir("official")).unwrap();
    site.cycle_when_due(&clock);
    let state = site.store().state().unwrap();
    assert_eq!(
        state.model.entries[&EntryId(1)]
            .fingerprint()
            .unwrap()
            .nearest_base
            .model,
        model_ref("official")
    );

    fs::write(site.path("secret"), "77".repeat(32)).unwrap();
    site.run_once().expect(2, "another secret");
}

#[test]
fn compare_names_the_relation_of_any_three_folders() {
    let trained = repo_path("runner/tests/fixtures/trained/llama");
    let noisy = tempfile::tempdir().unwrap();
    samples::write("expert", &noisy.path().join("model")).unwrap();
    add_noise(&noisy.path().join("model"), 0.01);
    let compare = |models: [&Path; 3]| {
        let mut command = worker();
        command.args(["compare", "--sandbox", "process", "--json"]);
        for (flag, model) in ["--base", "--earlier", "--later"].into_iter().zip(models) {
            command.arg(flag).arg(model);
        }
        run(&mut command)
    };
    let report =
        |models| serde_json::from_str::<Value>(&compare(models).expect(0, "").stdout).unwrap();
    let [base, first, second] = ["base", "tune-00", "tune-01"].map(|name| trained.join(name));
    let [untrained, expert] = ["samples/base", "samples/expert"].map(repo_path);

    let honest = report([&base, &first, &second]);
    assert_eq!(
        (&honest["relation"], &honest["warnings"]),
        (&json!("independent"), &json!([]))
    );
    let part = &honest["weights"]["parts"][3];
    assert_eq!(
        (&part["part"], &part["layer"]),
        (&json!("mixer"), &json!(1))
    );
    assert_eq!(report([&base, &first, &first])["relation"], "copy");
    assert_eq!(honest["is_base"], false);
    assert_eq!(report([&base, &first, &base])["is_base"], true);
    let noisy_model = noisy.path().join("model");
    assert_eq!(
        report([&untrained, &expert, &noisy_model])["relation"],
        "derived"
    );
    assert!(
        report([&untrained, &first, &second])["warnings"][0]
            .as_str()
            .unwrap()
            .contains("no known base")
    );

    compare([&base, &first, noisy.path()]).expect(1, "config.json");
    compare([&base, &first, Path::new("./absent")]).expect(2, "not a folder or a Hub repo");
}
