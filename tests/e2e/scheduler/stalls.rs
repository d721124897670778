//! One entry that cannot be had or run, and what the others wait for it.

use std::fs;

use reax_rules::Fault;
use reax_rules::model::{Hold, Stage};

use super::fake::{DOWNLOAD, Flaw, TIME_LIMIT};
use super::world::*;

/// UID 1 has the title since Monday.
fn with_champion(kinds: &[&'static str]) -> World {
    let mut world = World::new(kinds);
    world.enter(1, GOOD);
    world.poll = hours(2);
    world.run_until(time(MONDAY) + hours(2));
    assert_eq!(world.entry(1).stage, Stage::Champion);
    world.poll = minutes(20);
    world
}

/// The entries are confirmed, and their slot is a minute away.
fn before_the_slot(skills: &[f64]) -> World {
    let mut world = World::new(&["a"]);
    for (uid, skill) in (1..).zip(skills) {
        world.enter(uid, *skill);
    }
    world.poll = hours(2);
    world.run_until(time(MONDAY) - minutes(1));
    world.poll = minutes(20);
    world
}

#[test]
fn downloads_that_hang_keep_no_other_entry_from_its_draw_and_add_up() {
    let mut world = World::new(&["a"]);
    for uid in 1..=3 {
        world.enter_on(uid, "base", WEAK, Some(Flaw::DownloadHangs));
    }
    world.enter(4, GOOD);
    world.run_for(TIME_LIMIT / 2);
    assert_eq!(world.entry(4).results.len(), 1);
    world.run_for(hours(7));
    for uid in 1..=3 {
        assert_eq!(world.entry(uid).hold, Some(Hold::Failures));
    }
}

#[test]
fn a_base_that_hangs_is_waited_for_once_and_counts_against_each_entry_that_declares_it() {
    let mut world = World::new(&["a"]);
    world.publish("hangs", 0, "base", WEAK, Some(Flaw::InspectionHangs));
    for uid in 1..=8 {
        world.enter_on(uid, "hangs", WEAK, None);
    }
    world.enter(9, GOOD);
    world.run_for(hours(1));
    assert_eq!(world.entry(9).results.len(), 1);
    world.run_for(hours(4));
    for uid in 1..=8 {
        assert_eq!(world.entry(uid).hold, Some(Hold::Failures));
        assert_eq!(world.reads(&format!("uid{uid}")), ["inspect"]);
    }
    assert!(
        world.reads("hangs").len() <= 4,
        "{:?}",
        world.reads("hangs")
    );
}

#[test]
fn an_entry_that_cannot_be_fetched_opens_no_draw_and_its_cohort_goes_on() {
    let mut world = World::new(&["a"]);
    world.enter(1, GOOD);
    world.enter(2, GOOD);
    world.run_for(hours(1));
    world.lose(1, Flaw::DownloadHangs);
    world.run_for(hours(12));
    assert!(matches!(world.entry(2).stage, Stage::Confirmed { .. }));
    world.run_for(hours(5));
    assert_eq!(world.entry(1).hold, Some(Hold::Failures));
    assert_eq!(world.state().model.draws_opened, 2);
}

#[test]
fn an_entry_is_crowned_only_once_it_is_seen_to_run() {
    let mut world = before_the_slot(&[GOOD]);
    world.set_flaw(1, Some(Flaw::Crashes));
    world.run_for(minutes(25));
    assert_eq!(world.titles(), []);
    assert_eq!(world.entry(1).runs.last(), Some(&Some(Fault::Unknown)));
    world.set_flaw(1, None);
    world.run_for(minutes(40));
    assert_eq!(world.titles(), [(time(MONDAY), vec![1])]);
    world.audit();
}

#[test]
fn a_slot_goes_on_without_a_member_that_cannot_be_fetched_once_its_grace_is_over() {
    let mut world = before_the_slot(&[GOOD, BEST]);
    world.lose(2, Flaw::CannotBeStored);
    world.run_for(hours(11));
    assert_eq!(world.titles(), []);
    let told = "UID 2 cannot be run, so its slot waits for it";
    assert!(
        world.abstentions[0].contains(told),
        "{:?}",
        world.abstentions
    );
    assert!(world.review().contains(told));
    assert_eq!(world.state().model.draws_opened, 2);

    world.run_for(hours(2));
    assert_eq!(world.titles(), [(time(MONDAY), vec![1])]);
    assert_eq!(world.entry(2).stage, Stage::Queued);
    assert_eq!(world.abstentions, [""; 0]);
    world.audit();
}

#[test]
fn a_slot_whose_members_all_fail_by_the_hosts_fault_waits_past_its_grace() {
    let mut world = before_the_slot(&[GOOD, BEST]);
    world.lose(1, Flaw::CannotBeStored);
    world.lose(2, Flaw::CannotBeStored);
    world.run_for(hours(14));
    world.set_flaw(1, None);
    world.set_flaw(2, None);
    world.run_for(hours(1));
    assert_eq!(world.titles(), [(time(MONDAY), vec![2])]);
}

#[test]
fn challengers_wait_at_no_cost_for_a_holder_that_hangs_until_its_pay_is_suspended() {
    let mut world = with_champion(&["a", "a"]);
    let last_result = world.entry(1).results.last().unwrap().at;
    let uses = world.site.item_uses();
    world.set_flaw(1, Some(Flaw::RunHangs));
    world.enter(2, GOOD);
    world.poll = hours(1);
    world.run_until(last_result + hours(71));
    let challenger = world.entry(2);
    assert!(challenger.results.is_empty() && challenger.runs.is_empty());
    // The second card had begun with the challenger, but only on the first of these draws.
    assert_eq!(world.site.item_uses(), uses + 100);
    let told = "UID 1 cannot be run, so every challenge waits for this holder";
    assert!(
        world.abstentions[0].contains(told),
        "{:?}",
        world.abstentions
    );
    assert!(world.review().contains(told));

    world.run_for(hours(6));
    assert_eq!(world.abstentions, [""; 0]);
    assert!(world.review().contains("it is no bar"));
    world.poll = hours(3);
    world.run_until(time(THURSDAY) + hours(3));
    assert_eq!(world.titles()[1..], [(time(THURSDAY), vec![2])]);
    world.audit();
}

#[test]
fn a_holder_that_runs_again_is_a_bar_again() {
    let mut world = with_champion(&["a"]);
    let last_result = world.entry(1).results.last().unwrap().at;
    world.set_flaw(1, Some(Flaw::Crashes));
    world.poll = hours(6);
    world.run_until(last_result + hours(73));
    world.poll = minutes(20);
    world.enter(2, GOOD - 0.1);
    world.run_for(hours(2));
    assert!(matches!(world.entry(2).stage, Stage::PendingConfirm { .. }));
    world.set_flaw(1, None);
    world.run_for(hours(6));
    assert!(matches!(world.entry(2).stage, Stage::NotBetter { .. }));
    assert_eq!(world.entry(1).runs.last(), Some(&None));
    world.audit();
}

#[test]
fn weights_are_read_once_in_a_draw_and_hashed_again_only_after_a_change_or_a_week() {
    let mut world = with_champion(&["a"]);
    let of_champion = ["inspect", "fingerprint", "answer", "answer", "answer"];
    assert_eq!(world.reads("uid1"), of_champion);
    world.machine.reads.take();
    world.kill();
    world.enter(2, WEAK);
    world.run_for(DOWNLOAD + minutes(20));
    assert_eq!(world.reads("uid2"), ["inspect", "fingerprint", "answer"]);
    assert_eq!([world.reads("base"), world.reads("uid1")], [["answer"]; 2]);

    world.machine.reads.take();
    fs::write(world.site.model_dir("base").join("weights"), "sound").unwrap();
    world.enter(3, WEAK);
    world.run_for(DOWNLOAD + minutes(20));
    assert_eq!(world.reads("base"), ["inspect", "answer"]);

    world.machine.reads.take();
    world.poll = hours(12);
    world.run_for(hours(7 * 24));
    assert_eq!(world.reads("uid1"), ["inspect"]);
}

#[test]
fn a_holder_that_only_the_host_keeps_from_running_is_charged_nothing_and_no_bar_after_as_long() {
    let mut world = with_champion(&["a"]);
    world.lose(1, Flaw::CannotBeStored);
    world.enter(2, GOOD);
    world.poll = hours(2);
    world.run_for(hours(71));
    assert_eq!(world.entry(2).results.len(), 0);
    world.run_for(hours(6));
    assert_eq!(world.entry(2).results.len(), 1);
    assert_eq!(world.entry(1).runs.last(), Some(&None));
}

#[test]
fn a_holder_that_leaves_during_a_draw_is_no_bar_on_it() {
    let mut world = with_champion(&["a"]);
    world.enter(2, GOOD);
    world.poll = minutes(1);
    world.machine.reads.take();
    while world.reads("base").is_empty() {
        assert!(world.now() < time(MONDAY) + hours(3), "no draw opens");
        world.run_for(minutes(1));
    }
    world.site.withdraw(1);
    world.run_for(minutes(10));
    assert!(matches!(world.entry(2).stage, Stage::PendingConfirm { .. }));
}
