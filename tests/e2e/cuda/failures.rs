//! A card that fails during a competition shows its cause, and costs no miner anything.

use reax_rules::model::{DrawNumber, SandboxKind};
use std::fs;

use jiff::{SignedDuration, Timestamp};

use super::*;

/// UID 1 has entered, and the card can be made to fail under its model.
struct Competition {
    site: Site,
    driver: Driver,
    now: Timestamp,
}

impl Competition {
    fn new() -> Self {
        let mut site = Site::new(SandboxKind::Process);
        let driver = Driver::of(&mut site);
        site.misbehave("card-fails.sh");
        site.set("canary", "every_cycles", 100);
        fs::write(site.enter(1, "expert").join("fails.json"), "{}").unwrap();
        Self {
            site,
            driver,
            now: Timestamp::now(),
        }
    }

    /// A cycle, once any wait after a failure is over.
    fn next_cycle(&mut self) -> Ran {
        self.now += SignedDuration::from_mins(20);
        self.site.set_time(self.now);
        run_once(&self.site, &self.driver)
    }

    fn cycle_with(&mut self, fault: Fault) -> Ran {
        fs::write(self.site.path("fault.conf"), fault.setting).unwrap();
        let ran = self.next_cycle();
        fs::remove_file(self.site.path("fault.conf")).unwrap();
        self.assert_nothing_is_charged();
        ran
    }

    /// Keeps the entry from its draw by hiding the pool.
    fn admit(&mut self) {
        fs::rename(self.site.path("pools"), self.site.path("away")).unwrap();
        self.next_cycle().expect(3, "v51.");
        fs::rename(self.site.path("away"), self.site.path("pools")).unwrap();
    }

    #[track_caller]
    fn assert_nothing_is_charged(&self) {
        let state = self.site.store().state().unwrap();
        let entry = state.model.entries.values().next().unwrap();
        assert!(entry.runs.is_empty() && entry.hold.is_none(), "{entry:?}");
        assert_eq!(self.site.entry(1)["status"], "queued");
    }
}

#[track_caller]
fn assert_blames_the_host_for(ran: Ran, Fault { cause, .. }: Fault) {
    let log = ran.expect(0, "").stderr;
    let line = log
        .lines()
        .find(|line| line.contains("uid1@") && line.contains("failed:"));
    assert!(
        line.is_some_and(|line| line.contains("Host") && line.contains(cause)),
        "{log}"
    );
}

#[test]
fn a_card_that_fails_under_one_model_costs_it_nothing_and_uses_up_one_draw_at_most() {
    let mut competition = Competition::new();
    // As many failures as would hold the entry for review, were their cause unknown.
    for fault in [FULL, LOST, WRONG] {
        assert_blames_the_host_for(competition.cycle_with(fault), fault);
    }
    assert_eq!(competition.site.status()["draws"], 0);

    competition.admit();
    for fault in [FULL, LOST, WRONG] {
        assert_blames_the_host_for(competition.cycle_with(fault), fault);
        assert_eq!(
            competition.site.item_uses() as usize,
            competition.site.items_of(1).len()
        );
    }
    competition.next_cycle().expect(0, "repeats draw 1");
    assert!(competition.site.entry(1)["score"].is_number());
}

#[test]
fn a_card_that_fails_for_every_model_keeps_the_draw_open_and_is_sent_no_more_items() {
    let mut competition = Competition::new();
    competition.admit();
    fs::write(competition.site.path("fault-lasts"), "").unwrap();
    competition
        .cycle_with(WRONG)
        .expect(3, WRONG.cause)
        .expect(3, "host fault");
    let tries = |site: &Site| site.store().shown_to(DrawNumber(1)).unwrap().len();
    let before = tries(&competition.site);
    for Fault { setting, cause } in [WRONG, FULL, LOST, GONE] {
        competition.driver.configure(setting);
        competition.next_cycle().expect(3, cause);
        competition.site.owner("status", "").says(cause);
        competition.assert_nothing_is_charged();
    }
    assert_eq!(tries(&competition.site), before);

    competition.driver.configure("");
    competition.next_cycle().expect(0, "resuming draw 1");
    assert!(competition.site.entry(1)["score"].is_number());
    assert_eq!(competition.site.status()["draws"], 1);
}
