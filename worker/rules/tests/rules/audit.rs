//! The log outlives the rules' code: versions of the logic, codes, and wording.

use reax_rules::audit::{AuditError, Counts, LOGIC_VERSION, Record};
use reax_rules::model::{CopyFindings, EntryId, Measured, Review, RunResult, Stage};
use reax_rules::owner::{Act, Correction, Order, Subject};
use reax_rules::*;
use sealed_pools::Gain;
use serde_json::{Value, json};

use crate::engine_track::arena::{Arena, FRIDAY, SINGLE};
use crate::log::Log;
use crate::world::*;

/// The others' gains of 9 imply this score of the base.
fn as_good_as_base() -> RunResult {
    RunResult::Answered(Measured {
        over_base: Some(Gain { gain: 0.0, se: 1.0 }),
        ..scoring(41.0)
    })
}

/// Entry 1 passes, 2 is not better, 3 is struck out, 4 is flagged, and the base of 5 fails.
fn models() -> World {
    let mut world = World::with(5);
    let copies = CopyFindings {
        flags: vec!["a merge".into()],
        ..CopyFindings::default()
    };
    world.report(Outcome::Model(model::Outcome::Review(
        EntryId(4),
        Review::Copies(copies),
    )));
    let strike = || (3, RunResult::Failed(Fault::Miner));
    world.run_draw([
        (1, over_base(9.0, 1.0)),
        (2, as_good_as_base()),
        strike(),
        (4, over_base(9.0, 1.0)),
        (5, RunResult::BaseFailed(Fault::Host)),
    ]);
    for _ in 0..2 {
        world.pass_hours(1);
        world.run_draw([strike()]);
    }
    world
}

fn lift_strike(world: &mut World, id: u32) {
    let act = Act::Correct(Correction::LiftStrike(Subject::Model(EntryId(id))));
    let order = Order {
        act,
        reason: "our fault".into(),
    };
    world.report(Outcome::Order { order, block: 0 });
}

/// Image 2 is dropped, 3 is invalid, 4 fails for an unknown cause, and 5 is a copy.
fn engines() -> Log {
    let mut arena = Arena::with_champion(SINGLE, 2.0);
    arena.script(2, &[3.0, 2.05]);
    arena
        .image(3)
        .script
        .push_back(Err(Blamed::miner("a gate")));
    arena
        .image(4)
        .script
        .push_back(Err(Blamed::unknown("it hung")));
    for uid in 2..=5 {
        arena.enter(uid, 1.0);
    }
    arena.review(5, engine::Review::Copy("copied".into()));
    arena.until(FRIDAY);
    arena.public_log
}

/// As the released version wrote it.
fn without_logic_and_codes(log: &Log) -> Log {
    log.edited(|object| object.retain(|key, _| key != "logic" && key != "code"))
}

fn with_logic(log: &Log, mut next: impl FnMut() -> u32) -> Log {
    log.edited(|object| {
        if let Some(logic) = object.get_mut("logic") {
            *logic = next().into();
        }
    })
}

fn with_field(log: &Log, event: &str, field: &str, new: Value) -> Log {
    log.edited(|object| {
        if let Some(fields) = object.get_mut(event).and_then(Value::as_object_mut) {
            fields.insert(field.into(), new.clone());
        }
    })
}

fn count_of_decisions(log: &Log) -> usize {
    let kinds = ["intake", "decision", "draw", "finding"];
    log.records
        .iter()
        .filter(|(_, record)| kinds.iter().any(|kind| record.get(kind).is_some()))
        .count()
}

#[test]
fn the_released_log_passes_and_leads_to_its_two_titles() {
    let log = Log::released();
    let auditor = log.audit(LOGIC_VERSION).unwrap();
    let tally = &auditor.counts;
    assert_eq!(
        [tally.decisions, tally.older_logic, tally.draws],
        [0, count_of_decisions(&log), 3]
    );
    assert!(auditor.state.model.title.is_some() && auditor.state.engine.champion().is_some());
}

#[test]
fn each_released_record_is_written_again_as_it_was_read() {
    for (_, json) in Log::released().records {
        let record: Record = serde_json::from_value(json.clone()).unwrap();
        assert_eq!(json!(record).to_string(), json.to_string());
    }
}

#[test]
fn every_decision_names_its_logic() {
    for log in [models().public_log, engines()] {
        let bodies = log
            .records
            .iter()
            .flat_map(|(_, record)| record.as_object().unwrap().values());
        let named = bodies.filter(|body| body["logic"] == LOGIC_VERSION).count();
        assert_eq!(named, count_of_decisions(&log));
    }
}

#[test]
fn a_reworded_log_passes() {
    let mut world = models();
    lift_strike(&mut world, 3);
    assert_eq!(world.stage(3), Stage::Queued);
    for log in [world.public_log, engines()] {
        let tally = log.audit(LOGIC_VERSION).unwrap().counts;
        assert_eq!(log.reworded().audit(LOGIC_VERSION).unwrap().counts, tally);
    }
}

#[test]
fn a_changed_kind_entry_figure_time_or_code_fails() {
    let models = models().public_log;
    let engines = engines();
    let other_kind = models.edited(|object| {
        if let Some(fields) = object.remove("not_better") {
            object.insert("rejected".into(), fields);
        }
    });
    let time = json!("2030-01-01T00:00:00Z");
    for (what, log) in [
        ("kind", other_kind),
        (
            "entry",
            with_field(&models, "not_better", "entry", json!(1)),
        ),
        (
            "figure",
            with_field(&models, "draw_closed", "runs", json!(99)),
        ),
        (
            "time",
            with_field(&models, "passed", "confirm_after", time.clone()),
        ),
        (
            "code",
            with_field(&models, "rejected", "code", json!("by_owner")),
        ),
        (
            "missing code",
            with_field(&models, "not_better", "code", Value::Null),
        ),
        (
            "engine's entry",
            with_field(&engines, "dropped", "entry", json!(1)),
        ),
        (
            "engine's figure",
            with_field(&engines, "crowned", "score", json!(9.0)),
        ),
        (
            "engine's time",
            with_field(&engines, "failed", "retry_at", time),
        ),
        (
            "engine's code",
            with_field(&engines, "dropped", "code", json!("paused")),
        ),
    ] {
        let defect = log.audit(LOGIC_VERSION).err().expect(what);
        assert!(
            matches!(defect, AuditError::OtherDecision { .. }),
            "{what}: {defect}"
        );
    }
}

#[test]
fn records_without_logic_and_codes_count_as_version_1_and_fold_to_the_same_state() {
    let mut world = models();
    lift_strike(&mut world, 3);
    for log in [models().public_log, world.public_log, engines()] {
        let named = log.audit(LOGIC_VERSION).unwrap();
        let released = without_logic_and_codes(&log).audit(LOGIC_VERSION).unwrap();
        assert_eq!(released.counts.older_logic, count_of_decisions(&log));
        assert!(released.state == named.state);
    }
}

#[test]
fn lifting_a_strike_does_not_undo_a_rejection_that_only_reads_like_a_strike() {
    let mut world = World::with(1);
    world.run_draw([(1, RunResult::Failed(Fault::Miner))]);
    world.report(Outcome::Model(model::Outcome::Review(
        EntryId(1),
        Review::Reject("the model could not be run".into()),
    )));
    lift_strike(&mut world, 1);
    assert!(matches!(world.stage(1), Stage::Rejected { .. }));
}

#[test]
fn an_old_log_passes_under_a_later_logic_that_decides_otherwise() {
    // The old logic set another time for the confirmation than this code does.
    let due = "2027-01-06T08:00:00Z";
    let log = with_field(&models().public_log, "passed", "confirm_after", json!(due));
    assert!(log.audit(LOGIC_VERSION).is_err());

    let auditor = log.audit(LOGIC_VERSION + 1).unwrap();
    let Counts {
        decisions,
        older_logic,
        newer_logic,
        ..
    } = auditor.counts;
    assert_eq!(
        [decisions, older_logic, newer_logic],
        [0, count_of_decisions(&log), 0]
    );
    assert_eq!(
        auditor.state.model.entries[&EntryId(1)].stage,
        Stage::PendingConfirm { due: time(due) }
    );
}

#[test]
fn records_of_a_newer_logic_are_counted_even_with_a_code_that_is_not_known_yet() {
    let log = with_field(
        &models().public_log,
        "not_better",
        "code",
        json!("a_new_rule"),
    );
    let mut versions = [LOGIC_VERSION; 2].into_iter();
    let log = with_logic(&log, || versions.next().unwrap_or(LOGIC_VERSION + 1));
    let Counts {
        decisions,
        older_logic,
        newer_logic,
        ..
    } = log.audit(LOGIC_VERSION).unwrap().counts;
    assert_eq!(
        [decisions, older_logic, newer_logic],
        [2, 0, count_of_decisions(&log) - 2]
    );
}

#[test]
fn the_order_of_draws_is_checked_under_any_logic() {
    let log = with_field(&models().public_log, "seeded", "block", json!(2));
    assert_eq!(
        log.audit(LOGIC_VERSION + 1).err(),
        Some(AuditError::OtherSeedBlock)
    );
}

#[test]
fn a_logic_version_never_goes_down_and_never_is_0() {
    let log = models().public_log;
    for [from, to] in [[2, 1], [1, 0]] {
        let mut versions = [from, to].into_iter();
        let log = with_logic(&log, || versions.next().unwrap_or(2));
        assert_eq!(
            log.audit(LOGIC_VERSION).err(),
            Some(AuditError::LogicGoesDown { from, to })
        );
    }
}
