//! The history of shares, and the losses that a correction states from it.

use serde_json::Value;

use super::world::*;
use crate::support::Site;

/// UID 1 has won Monday's slot, and is approved.
fn with_paid_champion() -> World {
    let mut world = World::with_settings(&["a"], Site::make_owner_key);
    world.poll = hours(1);
    world.enter(1, GOOD);
    world.run_until(time(MONDAY) + hours(1));
    world.command("review clear 1 --key owner.pem --reason fine");
    world.run_for(hours(2));
    world
}

fn json(world: &mut World, line: &str) -> Value {
    serde_json::from_str(&world.command(line)).unwrap()
}

fn champions_share(world: &mut World, uid: u8) -> f64 {
    let history = json(world, &format!("shares --uid {uid} --json"));
    let mut shares = history
        .as_array()
        .unwrap()
        .iter()
        .map(|period| &period["shares"][0]);
    shares.rfind(|share| share["reason"] == "champion").unwrap()["amount"]
        .as_f64()
        .unwrap()
}

#[track_caller]
fn assert_lost(report: &Value, uid: u8, emission_days: f64) {
    let losses = report["losses"].as_array().unwrap();
    let stated = losses[0]["emission_days"].as_f64().unwrap();
    let is_right =
        losses.len() == 1 && losses[0]["uid"] == uid && (stated / emission_days - 1.0).abs() < 0.01;
    assert!(
        is_right && report["is_estimated"] == false,
        "not {emission_days}: {report:#}"
    );
}

#[test]
fn a_champion_that_was_rejected_for_36_hours_has_lost_its_share_of_them() {
    let mut world = with_paid_champion();
    assert!(world.command("correct losses").contains("no correction"));
    let share = champions_share(&mut world, 1);
    world.command("review reject 1 --reason mistaken");
    world.run_for(hours(36));
    let said = world.command("correct reinstate 1 --reason upheld");
    assert!(said.contains("Measured loss from 2030-01-07"), "{said}");
    world.run_for(hours(5));
    assert_lost(
        &json(&mut world, "correct losses --json")[0],
        1,
        share * 1.5,
    );

    let history = world.command("shares --uid 1");
    let last: Vec<_> = history
        .lines()
        .rev()
        .take(3)
        .map(|line| line.ends_with("(champion)"))
        .collect();
    assert_eq!(last, [true, false, true], "{history}");
}

#[test]
fn the_winner_of_a_slot_that_is_decided_again_has_lost_its_share_since_that_slot() {
    let mut world = World::with_settings(&["a"], Site::make_owner_key);
    world.poll = hours(1);
    world.enter(1, GOOD);
    world.enter(2, BEST);
    world.run_for(hours(3));
    world.command("review hold 2 --reason mistaken");
    world.run_until(time(MONDAY) + hours(24));
    assert_eq!(world.titles(), [(time(MONDAY), vec![1])]);
    world.command("review clear 2 --reason fine");
    let said = world.command("correct redecide generalist --with 2 --reason upheld");
    assert!(said.contains("once the slot is decided again"), "{said}");
    world.run_for(hours(3));
    world.command("review clear 2 --key owner.pem --reason fine");
    world.run_for(hours(1));

    let share = champions_share(&mut world, 2);
    let report = json(&mut world, "correct losses --json")[0].take();
    let until: jiff::Timestamp = report["until"].as_str().unwrap().parse().unwrap();
    assert_lost(
        &report,
        2,
        share
            * until
                .duration_since(time(MONDAY))
                .div_duration_f64(hours(24)),
    );
}

#[test]
fn a_champion_that_was_beaten_while_it_was_out_has_lost_a_champions_share_until_then() {
    let mut world = with_paid_champion();
    let share = champions_share(&mut world, 1);
    world.enter(2, BEST);
    world.run_until(time(THURSDAY) - hours(12));
    world.command("review reject 1 --reason mistaken");
    world.run_until(time(THURSDAY) + hours(1));
    world.command("review clear 2 --key owner.pem --reason fine");
    world.run_until(time(THURSDAY) + hours(24));
    world.command("correct reinstate 1 --reason upheld");
    let second_place = share * 17.0 / 75.0;
    let report = json(&mut world, "correct losses --json")[0].take();
    let stated = report["losses"][0]["emission_days"].as_f64().unwrap();
    // UID 2's keep-alive comes out of the track's share, and the crowning waits for a cycle.
    assert!(
        (stated / (0.5 * share + second_place) - 1.0).abs() < 0.06,
        "{report:#}"
    );
}

#[test]
fn a_new_attempt_is_no_loss() {
    let mut world = World::new(&["a"]);
    world.enter(1, WEAK);
    world.run_for(hours(30));
    assert!(
        world
            .command("correct requeue 1 --reason upheld")
            .contains("Nobody has lost")
    );
}

#[test]
fn the_rounds_of_a_slot_that_is_decided_again_are_no_longer_shown_as_its_gain() {
    let mut world = World::new(&["a"]);
    world.poll = hours(2);
    world.enter(1, GOOD);
    world.enter(2, BEST);
    world.run_until(time(MONDAY) + hours(2));
    world.command("correct redecide generalist --reason upheld");
    world.run_for(hours(2));
    let entries = json(&mut world, "status --json")["entries"].take();
    let score = |place: usize| entries[place]["score"].as_f64().unwrap();
    assert_eq!(
        entries[0]["decided_by"]["gain"],
        score(0) - score(1),
        "{entries:#}"
    );
}
