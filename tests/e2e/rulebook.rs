//! Rules that need the worker's help: v4, screening and review markers.

use std::collections::HashSet;
use std::fs;

use reax_common::clock::Clock;
use reax_rules::Hotkey;
use reax_rules::model::{EntryId, SandboxKind};

use crate::support::*;

#[test]
fn under_v4_the_entry_floor_decides_a_vacant_track() {
    let stage_at = |floor: f64| {
        let mut site = Site::new(SandboxKind::Process);
        let clock = Clock::default();
        site.set_rule("draw", "v4_items_per_category", 10);
        site.set_rule("stage", "v4_entry_floor", floor);
        let path = site.path("worker.toml");
        let v4 = fs::read_to_string(&path)
            .unwrap()
            .replace("[[rulebook]]", "[[rulebook]]\nevaluation = 'v4'");
        fs::write(path, v4).unwrap();
        site.enter(1, "expert");
        site.cycle(&clock);
        let state = site.store().state().unwrap();
        assert!(
            state.model.entries[&EntryId(1)].results[0]
                .measured
                .score
                .non_procedural
                .is_some()
        );
        site.entry(1)["status"].clone()
    };
    assert_eq!(
        [0.0, 100.0].map(stage_at),
        ["pending_confirm", "not_better"]
    );
}

#[test]
fn a_screening_is_a_small_draw_that_the_first_draw_does_not_repeat() {
    let mut site = Site::new(SandboxKind::Process);
    let clock = Clock::default();
    site.set_rule("screening", "enabled", true);
    site.set_rule("screening", "share", 0.5);
    site.enter(1, "expert");
    site.cycle(&clock);
    assert_eq!([1, 2].map(|draw| site.items_of(draw).len()), [45, 100]);
    assert_eq!(
        [site.items_of(1), site.items_of(2)]
            .concat()
            .iter()
            .collect::<HashSet<_>>()
            .len(),
        145
    );
    assert_eq!(site.entry(1)["status"], "pending_confirm");
}

#[test]
fn the_owner_holds_clears_and_rejects_an_entry_by_marker_files() {
    let mut site = Site::new(SandboxKind::Process);
    let clock = Clock::default();
    site.enter(1, "expert");
    let dir = site.path("review/models");
    fs::create_dir_all(&dir).unwrap();
    let hotkey = Hotkey::from_account(&[1; 32]);
    let revision = model_ref("uid1").revision;
    let mark = |verb: &str, text: &str| {
        fs::write(
            dir.join(format!("{}@{}.{verb}", hotkey.as_str(), revision.as_str())),
            text,
        )
        .unwrap();
    };
    mark("hold", "\u{feff}looks merged\r\n");
    site.cycle(&clock);
    site.cycle_when_due(&clock);
    assert_eq!(site.entry(1)["detail"], "held for review: looks merged");
    assert_eq!(site.status()["draws"], 2);

    mark("clear", "");
    site.cycle(&clock);
    assert_eq!(site.entry(1)["status"], "confirmed");
    mark("reject", &"long ".repeat(999));
    site.run_once().expect(3, "over the limit");
    mark("reject", "no credit");
    site.cycle(&clock);
    assert_eq!(site.entry(1)["status"], "rejected");
}
