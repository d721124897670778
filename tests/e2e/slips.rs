//! The owner's slips end no title unconfirmed, and can be undone.

use std::fs::{self, File};
use std::io::Write;
use std::os::fd::FromRawFd;
use std::ptr::{null, null_mut};

use jiff::Timestamp;
use reax_common::clock::Clock;
use reax_rules::model::{EntryId, SandboxKind};

use crate::support::*;

fn site_with_champion() -> (Site, Clock) {
    let mut site = Site::new(SandboxKind::Process);
    let clock = Clock::default();
    site.enter(1, "expert");
    site.crown(&clock);
    site.set_time(clock.now());
    (site, clock)
}

/// Runs the command with a terminal as its stdin, at which `typed` has been typed.
fn at_a_terminal(site: &Site, line: &str, typed: &str) -> Ran {
    let mut ends = [0; 2];
    let [master, slave] = &mut ends;
    // SAFETY: `openpty` writes two new descriptors, which nothing else owns.
    let [mut keyboard, terminal] = unsafe {
        assert_eq!(libc::openpty(master, slave, null_mut(), null(), null()), 0);
        ends.map(|end| File::from_raw_fd(end))
    };
    keyboard.write_all(typed.as_bytes()).unwrap();
    let words: Vec<_> = line.split(' ').collect();
    run(site.command(&words).stdin(terminal))
}

#[test]
fn a_snapshot_without_the_champions_row_costs_it_nothing() {
    let (mut site, clock) = site_with_champion();
    let before = site.status()["champion"].take();
    site.withdraw(1);
    site.cycle(&clock);
    assert!(site.status()["champion"].is_null());

    site.commit(1, &model_ref("uid1").commitment_text());
    site.cycle(&clock);
    assert_eq!(site.status()["champion"], before);
    site.verify(&site.start());
}

#[test]
fn rejecting_a_champion_shows_the_effects_asks_at_a_terminal_and_can_be_undone() {
    let (site, _) = site_with_champion();
    let before = site.status()["champion"].take();
    let effect = "UID 1 loses the generalist title";
    let reject = "review reject 1 --reason slip";
    site.owner("review reject 1 --dry-run", "a slip")
        .expect(0, "")
        .says("Would record")
        .says(effect);
    for typed in ["\n", "no\n"] {
        at_a_terminal(&site, reject, typed)
            .expect(1, effect)
            .expect(1, "nothing was changed");
    }
    assert_eq!(site.status()["champion"], before);

    let rejections: [&dyn Fn() -> Ran; 3] = [
        &|| at_a_terminal(&site, reject, "y\n"),
        &|| at_a_terminal(&site, &format!("{reject} --yes"), "no\n"),
        &|| site.owner(reject, ""),
    ];
    for rejection in rejections {
        rejection().expect(0, "").says(effect);
        assert_eq!(site.entry(1)["status"], "rejected");
        site.owner("correct reinstate 1", "it was a slip")
            .expect(0, "")
            .says("UID 1 gets the generalist title");
        assert_eq!(site.entry(1)["status"], "champion");
    }
    assert_eq!(site.status()["champion"]["crowned"], before["crowned"]);
    assert_eq!(site.verify(&site.start())["corrections"], 3);
}

#[test]
fn each_version_of_the_rulebook_inherits_from_the_one_before() {
    let site = Site::new(SandboxKind::Process);
    let path = site.path("worker.toml");
    let first = fs::read_to_string(&path).unwrap();
    let with = |later: &str| fs::write(&path, format!("{first}\n[[rulebook]]\n{later}\n")).unwrap();
    with("starts = '2020-01-01T00:00:00Z'\ndraw = { n_items = 40 }");
    let config = site.config();
    let rules = config.rules_now();
    assert_eq!(
        [
            rules.draw.n_items,
            rules.draw.t_items,
            rules.queue.runs_per_hour
        ],
        [40, 54, 100]
    );

    with("starts = '2020-01-01T00:00:00Z'\ndraw = { n_item = 40 }");
    site.run_once()
        .expect(2, "did you mean `n_items`")
        .expect(2, "at line");
    with("draw = { n_items = 40 }");
    site.run_once().expect(2, "start");
}

#[test]
fn an_edit_of_the_rules_in_force_applies_from_now_and_not_to_the_open_draw() {
    let mut site = Site::new(SandboxKind::Process);
    site.misbehave("moody.sh");
    fs::write(site.enter(1, "expert").join("wait.json"), "{}").unwrap();
    site.start().wait_for_log("answered in");
    let edited_at = Timestamp::now();
    site.set_rule("stage", "min_gain", 100);
    site.set_rule("draw", "t_items", 63);
    fs::write(site.path("go"), "").unwrap();
    site.enter(2, "expert");
    site.run_once().expect(0, "resuming draw 1");

    assert_eq!(
        [1, 2].map(|uid| site.entry(uid)["status"].clone()),
        ["pending_confirm", "not_better"]
    );
    assert_eq!([1, 2].map(|draw| site.items_of(draw).len()), [100, 109]);
    let running = site.start();
    let logged = site.store().logged_rulebook().unwrap().unwrap();
    let [_, edit] = logged.versions() else {
        panic!("{logged:?}")
    };
    assert!(edit.starts > edited_at);
    assert_eq!(site.verify(&running)["rulebooks"], 2);
    assert_eq!(
        site.store().state().unwrap().model.entries[&EntryId(1)]
            .results
            .len(),
        1
    );
}
