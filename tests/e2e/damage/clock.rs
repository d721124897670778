//! A system clock that is a year ahead, a year behind, or a little behind.

use std::fs;

use jiff::{SignedDuration, Timestamp};
use reax_rules::model::{EntryId, SandboxKind, Stage};
use serde_json::json;

use super::{assert_doctor_fails, edit_snapshot, read_json};
use crate::support::*;

const YEAR: SignedDuration = SignedDuration::from_hours(365 * 24);

fn hours(hours: i64) -> SignedDuration {
    SignedDuration::from_hours(hours)
}

/// UID 1 is confirmed. Gives its slot, which is hours away at least.
fn confirmed() -> (Site, Timestamp, Timestamp) {
    let mut site = Site::new(SandboxKind::Process);
    let rules = site.config().rules_now().slot.clone();
    let slot = rules.next_after(Timestamp::now() + hours(48));
    site.set_time(slot - hours(40));
    site.enter(1, "expert");
    site.run_once().expect(0, "is pending_confirm");
    let now = slot - hours(24);
    site.set_time(now);
    site.run_once().expect(0, "is confirmed");
    (site, now + SignedDuration::from_mins(5), slot)
}

fn stage(site: &Site, id: u32) -> Stage {
    let state = site.store().state().unwrap();
    state.model.entries[&EntryId(id)].stage.clone()
}

#[test]
fn first_draws_go_on_after_one_start_a_year_ahead() {
    let mut site = Site::new(SandboxKind::Process);
    site.set_rule("queue", "runs_per_hour", 8);
    site.set_rule("queue", "cycle_s", 3600);
    site.set_rule("draw", "reuse_cooldown_s", 600);
    let now = Timestamp::now();
    site.set_time(now + YEAR);
    site.enter(1, "novice");
    site.run_once().expect(0, "first draw of UID 1");

    site.set_time(now + SignedDuration::from_mins(5));
    site.run_once().expect(0, "the clock was ahead");
    let end = (now + hours(1)).as_second();
    let usage = site.store().usage().unwrap();
    assert!(usage.values().all(|item| item.last_unix_s < end));
    let saved_at = read_json(&site, "state/spec-state.json")["saved_at"].as_i64();
    assert!(saved_at < Some(end));

    site.set_time(now + hours(2));
    site.enter(2, "expert");
    let running = site.start();
    running.wait_for_status(2, "pending_confirm");
    assert_eq!(site.verify(&running)["slips"], 1);
}

#[test]
fn an_early_crowning_is_undone_as_soon_as_a_running_workers_clock_is_corrected() {
    let (site, now, slot) = confirmed();
    site.set_time(now);
    fs::write(site.path("jump"), YEAR.as_secs().to_string()).unwrap();
    let running = site.start();
    running.wait_for_status(1, "champion");
    fs::remove_file(site.path("jump")).unwrap();
    running.wait_for_status(1, "confirmed");
    running.wait_for("/v1/remote/spec-state.json", |file| {
        file["saved_at"].as_i64() < Some(slot.as_second())
    });
    assert_eq!(stage(&site, 1), Stage::Confirmed { slot });
    assert_eq!(site.verify(&running)["slips"], 1);
    site.set_time(slot);
    running.wait_for_status(1, "champion");
}

#[test]
fn a_clock_that_is_behind_costs_no_title_and_only_the_owner_can_make_it_count() {
    let (mut site, _, slot) = confirmed();
    site.set_time(slot);
    site.run_once().expect(0, "crowned");
    let state = site.store().state().unwrap();
    site.set_time(slot - YEAR);
    site.enter(2, "expert");
    site.run_once().expect(3, "reax-worker confirm clock");
    assert_doctor_fails(&site, "clock", "reax-worker confirm clock");
    assert!(site.store().state().unwrap() == state);

    // A small step back stops nothing, and dates nothing before the crowning.
    site.set_time(slot - hours(2));
    site.run_once().expect(0, "first draw of UID 2");
    let state = site.store().state().unwrap();
    assert!(state.model.entries[&EntryId(2)].results[0].at > slot);
    assert_eq!(stage(&site, 1), Stage::Champion);

    site.owner("confirm clock", "").expect(0, "");
    site.run_once().expect(0, "the clock was ahead");
    assert_eq!(stage(&site, 1), Stage::Confirmed { slot });
}

#[test]
fn a_snapshots_time_keeps_a_wrong_clock_from_deciding_anything() {
    let (site, now, slot) = confirmed();
    edit_snapshot(&site, |snapshot| snapshot["time"] = json!(now));
    let logged = site.store().log_length().unwrap();
    for wrong in [now + YEAR, now - YEAR] {
        site.set_time(wrong);
        site.run_once().expect(3, "correct the clock");
    }
    site.set_time(now);
    site.run_once().expect(0, "");
    assert_eq!(site.store().log_length().unwrap(), logged);
    assert_eq!(stage(&site, 1), Stage::Confirmed { slot });
}
