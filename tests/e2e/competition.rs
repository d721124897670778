//! The main job: from a commitment to the title, with the worker restarted before every cycle.

use std::collections::HashSet;

use reax_common::clock::Clock;
use reax_jobs::model::samples;
use reax_jobs::model_files::path_in;
use reax_rules::ModelRef;
use reax_rules::model::{DrawNumber, SandboxKind};

use crate::support::*;

#[test]
fn the_skilled_entry_passes_confirms_and_is_crowned() {
    for kind in sandbox_kinds() {
        let mut site = Site::new(kind);
        let clock = Clock::default();
        site.cycle(&clock);
        assert_eq!(site.status()["draws"], 0, "nothing due, nothing drawn");

        let manifest = site.enter(1, "novice").join("reax-specialist.json");
        samples::write("expert", &site.model_dir("strong")).unwrap();
        let text = std::fs::read_to_string(&manifest).unwrap();
        std::fs::write(manifest, text.replace("miner/base@", "miner/strong@")).unwrap();
        site.enter(2, "expert");
        site.cycle(&clock);
        site.cycle(&clock);
        assert_eq!(site.status()["draws"], 1, "new entries share one draw");
        assert_eq!(site.entry(1)["status"], "not_better");
        assert!(
            site.entry(1)["evidence"]["gain"].as_f64().unwrap() < 0.0,
            "its base is better"
        );
        assert_eq!(site.entry(2)["status"], "pending_confirm");

        site.cycle_when_due(&clock);
        assert_eq!(site.entry(2)["status"], "confirmed");
        assert!(site.status()["champion"].is_null());
        let both: HashSet<_> = [site.items_of(1), site.items_of(2)]
            .concat()
            .into_iter()
            .collect();
        assert_eq!(both.len(), 200, "the confirmation is disjoint");

        site.cycle_when_due(&clock);
        assert_eq!(site.status()["champion"]["holders"][0]["uid"], 2);
        let usage = site.store().usage().unwrap();
        assert!(usage.len() == 200 && usage.values().all(|item| item.count == 1));

        let run = site
            .store()
            .provenance(DrawNumber(1), &model_ref("uid2"))
            .unwrap()
            .unwrap();
        assert_eq!(
            (run.sandbox, run.image.is_some()),
            (kind, kind == SandboxKind::Docker)
        );
        assert!(run.file_sha256.contains_key("model.safetensors"));
    }
}

#[test]
fn a_challenger_that_beats_its_base_must_also_beat_the_holder() {
    let mut site = Site::new(SandboxKind::Process);
    let clock = Clock::default();
    site.enter(1, "expert");
    site.crown(&clock);
    site.enter(2, "expert");
    site.cycle(&clock);
    let challenger = site.entry(2);
    assert_eq!(challenger["status"], "not_better");
    assert_eq!(challenger["evidence"]["over"], "holder");
    assert_eq!(
        site.entry(1)["score"],
        challenger["score"],
        "the holder answered the same draw"
    );
}

#[test]
fn two_equal_entries_play_three_rounds_and_share_the_title() {
    let mut site = Site::new(SandboxKind::Process);
    let clock = Clock::default();
    site.enter(1, "expert");
    // Two repos of one Hub account would be one holder's.
    let rival: ModelRef = format!("rival/model@{}", "cd".repeat(20)).parse().unwrap();
    Site::package(2, "expert", &path_in(&site.path("models"), &rival));
    site.commit(2, &rival.commitment_text());
    site.crown(&clock);
    assert_eq!(site.status()["draws"], 5);
    assert_eq!(
        [1, 2].map(|uid| site.entry(uid)["status"].clone()),
        ["champion", "champion"]
    );
}

#[test]
fn admission_refuses_a_package_for_each_thing_it_lacks() {
    let mut site = Site::new(SandboxKind::Process);
    std::fs::remove_file(site.enter(1, "expert").join("LICENSE")).unwrap();
    std::fs::remove_file(site.enter(2, "expert").join("reax-specialist.json")).unwrap();
    Site::package(9, "expert", &site.enter(3, "expert"));
    std::fs::write(site.enter(4, "expert").join("model.safetensors"), "torn").unwrap();
    site.commit(5, "reax-spec/1:generalist:miner/unpinned@main");
    site.run_once()
        .expect(0, "ignoring the commitment of UID 5");

    let causes = [
        "licence file",
        "reax-specialist.json",
        "hotkey must be",
        "model.safetensors",
    ];
    for (uid, cause) in (1..).zip(causes) {
        let entry = site.entry(uid);
        assert_eq!(entry["status"], "rejected");
        let detail = entry["detail"].as_str().unwrap();
        assert!(
            detail.contains(cause) && !detail.contains("/models/"),
            "{detail}"
        );
    }
    assert_eq!(site.status()["draws"], 0);
}
