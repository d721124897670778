//! The real worker and Docker, while images, snapshots and the worker itself come and go.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use jiff::SignedDuration;
use reax_jobs::model_files::path_in;
use reax_rules::ImageRef;
use reax_store::StoreError;
use serde_json::json;

use crate::support::arena::{Arena, KERNEL, TOKENIZER};
use crate::support::engines::running_engines;
use crate::support::image_builder::ImageBuilder;
use crate::support::*;

fn one_model() -> Option<Arena> {
    Arena::with(None, &["one"], "honest 25")
}

impl Arena {
    /// The image is committed, screened and reviewed.
    fn enter(&mut self, uid: u8, image: &ImageBuilder) -> ImageRef {
        let image = image.push(&self.registry, "e");
        self.commit(uid, &image);
        self.mark("REVIEWED", image.digest.as_str(), "");
        self.site.cycle(&self.clock);
        self.site.cycle(&self.clock);
        image
    }

    /// Gives what the worker abstains from.
    fn next_batch(&self) -> String {
        self.clock
            .skip_to(self.clock.now() + SignedDuration::from_hours(1));
        self.abstentions()
    }

    fn crown(&self) {
        let (_, slot) = (self.site.store().state().unwrap().engine.confirmed()).unwrap();
        self.clock.skip_to(slot);
        self.site.cycle(&self.clock);
    }

    fn owner(&self, line: &str) -> String {
        self.site.set_time(self.clock.now());
        self.site.owner(line, "").stdout
    }

    /// The log and the views.
    fn public_text(&self) -> String {
        let mut text = self.view().to_string();
        let read = self.site.store().read_log(0, |line| {
            text += line;
            Ok::<_, StoreError>(())
        });
        read.unwrap();
        text
    }

    /// Thirteen long items. Those on the lines `odd` have that word.
    fn write_holdout(&mut self, odd: &[usize]) {
        let row = |line| {
            let word = if odd.contains(&line) {
                "odd-one"
            } else {
                "usual"
            };
            let state = format!("{word} {} {line}", "word ".repeat(200));
            let question = json!({"type": "noul", "instructions": "Is it long?"});
            format!(
                "{}\n",
                json!({"state": state, "questions": {"q": question}})
            )
        };
        let path = self.site.path("holdout.jsonl");
        fs::write(&path, (1..=13).map(row).collect::<String>()).unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(0o600)).unwrap();
        self.site.set("engine", "holdout", "holdout.jsonl");
    }
}

#[test]
fn a_champion_is_measured_without_its_registry_and_its_image_goes_with_its_title() {
    let Some(mut arena) = one_model() else { return };
    let weights = path_in(&arena.site.path("engines/weights"), &model_ref("weights"));
    // The engine is to crash once the snapshot has a further file, which a listing would not allow.
    fs::remove_file(weights.with_added_extension("snapshot.json")).unwrap();
    let fragile = arena.image(1, "honest 1 --slow-after /model/broken --factor -1");
    let champion = arena.enter(1, &fragile);
    assert_eq!(arena.next_batch(), "");
    arena.crown();
    assert_eq!(arena.kept.digests(), [champion.digest.as_str()]);

    arena.enter(2, &arena.image(2, "honest 25"));
    arena.registry.stop();
    fs::write(weights.join("broken"), "").unwrap();
    assert!(arena.next_batch().contains("the engine of UID 2 waits"));
    let sessions = &arena.expect(1, "champion", "")["sessions"];
    assert_eq!(
        sessions.as_array().unwrap().last().unwrap()["verdict"],
        "invalid"
    );

    for _ in 0..2 {
        arena.next_batch();
    }
    let review = arena.owner("review 2");
    assert!(
        review.contains("by the host's fault") && review.contains("out of reach"),
        "{review}"
    );
    let daily = arena
        .site
        .config()
        .rules_now()
        .engine
        .title
        .next_daily(arena.clock.now());
    arena.clock.skip_to(daily);
    arena.abstentions();
    arena.expect(1, "invalid", "2 sessions in a row");
    arena.mark("REJECTED", champion.digest.as_str(), "");
    arena.abstentions();
    assert_eq!(arena.kept.digests(), [""; 0]);
}

#[test]
fn a_snapshot_that_has_lost_or_changed_a_file_is_the_hosts_fault() {
    let Some(mut arena) = one_model() else { return };
    let weights = path_in(&arena.site.path("engines/weights"), &model_ref("weights"));
    let tokenizer = weights.join("tokenizer.json");
    let listing = weights.with_added_extension("snapshot.json");
    let image = (arena.image(1, "honest 1")).files(&[("/model/tokenizer.json", TOKENIZER)]);
    arena.commit(1, &image.push(&arena.registry, "e"));

    fs::remove_file(&tokenizer).unwrap();
    assert!(
        arena
            .next_batch()
            .contains("tokenizer.json is missing or damaged")
    );
    assert!(
        arena
            .owner("doctor")
            .contains("a file is missing or cut for one")
    );
    fs::write(&tokenizer, TOKENIZER.to_ascii_uppercase()).unwrap();
    assert!(
        arena
            .next_batch()
            .contains("tokenizer.json is missing or damaged")
    );
    let listed = fs::read(&listing).unwrap();
    fs::remove_file(&listing).unwrap();
    assert!(arena.next_batch().contains("a snapshot has no listing"));

    fs::write(&listing, listed).unwrap();
    fs::write(&tokenizer, TOKENIZER).unwrap();
    assert_eq!(arena.next_batch(), "");
    arena.expect(1, "awaiting_review", "found nothing");
}

#[test]
fn the_items_that_the_reference_refuses_are_named_and_left_out() {
    let Some(mut arena) = Arena::with(None, &["one"], "honest 25 --refuses odd-one") else {
        return;
    };
    arena.write_holdout(&[3, 11]);
    arena.enter(1, &arena.image(1, "honest 1"));
    let abstention = arena.next_batch();
    assert!(
        abstention.contains("it refuses line 3, line 11 of the holdout"),
        "{abstention}"
    );
    assert!(!abstention.contains("odd-one"));
    assert_eq!(arena.next_batch(), "");
    arena.expect(1, "confirmed", "");
    assert!(!arena.public_text().contains("line 3"));
    assert!(
        arena
            .owner("doctor")
            .contains("the reference of one refuses line 3, line 11")
    );
}

#[test]
fn an_award_has_concerns_for_a_slow_holdout_and_for_the_old_champions_owner_and_code() {
    let Some(mut arena) = one_model() else { return };
    arena.write_holdout(&[]);
    let mut crown = |arguments| {
        let image = arena
            .image(1, arguments)
            .files(&[("/app/kernel.cu", &KERNEL)]);
        let image = arena.enter(1, &image);
        assert_eq!(arena.next_batch(), "");
        arena.crown();
        arena.owner(&format!("review sha256:{}", image.digest.as_str()))
    };
    let first = crown("honest 2");
    assert!(
        first.contains("holdout        its speed-up there is"),
        "{first}"
    );
    assert!(!first.contains("old champion"), "{first}");
    let second = crown("slow-on-long-items 5");
    for concern in [
        "! holdout        its speed-up there is",
        "! old champion   UID 1 has the same owner",
        r#"! old champion   it has files of UID 1: 1, such as "/app/kernel.cu""#,
    ] {
        assert!(second.contains(concern), "{second}");
    }
    assert!(!arena.public_text().contains("speed"));
}

#[test]
fn dockers_words_on_an_image_that_cannot_start_reach_only_the_owner() {
    let Some(mut arena) = one_model() else { return };
    arena.enter(
        1,
        &arena.image(1, "honest 1").files(&[("/model", b"a file")]),
    );
    assert_eq!(arena.next_batch(), "");
    let public = arena.public_text();
    assert!(public.contains("no file at /model"), "{public}");
    let folder = arena.site.path("").display().to_string();
    assert!(
        !public.contains(&folder) && !public.contains("OCI"),
        "{public}"
    );
    let note = arena.site.store().note("1").unwrap();
    assert!(note.is_some_and(|reax_store::notes::EngineFailure(whole)| whole.contains(&folder)));
}

#[test]
fn the_engines_of_a_killed_worker_are_removed_also_with_the_track_off() {
    let Some(mut arena) = one_model() else { return };
    arena.enter(1, &arena.image(1, "never-listens 1"));
    arena.skip_to_check();
    arena.site.set_time(arena.clock.now());
    let running = arena.site.start();
    let owner = arena.kept.owner.clone();
    eventually("both engines", || running_engines(&owner).get(1).cloned());
    drop(running);
    assert_eq!(running_engines(&owner).len(), 2);

    arena.site.set("engine", "enabled", false);
    arena.site.run_once().expect(0, "");
    assert_eq!(containers(&owner), [""; 0]);
}
