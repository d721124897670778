//! What happens between measurements must not give the title, or its pay, to the wrong entry.

use jiff::SignedDuration;
use reax_rules::Blamed;
use reax_rules::engine::{Event, Review, Stage, TrackSetup, champion_bar};
use reax_rules::owner::{Act, Correction, Matter};

use super::arena::*;

const NEXT_TUESDAY: &str = "2027-01-12T14:30:00Z";

fn gate() -> Result<f64, Blamed> {
    Err(Blamed::miner("a gate"))
}

fn hidden() -> Result<f64, Blamed> {
    Err(Blamed::unknown("it cannot be pulled"))
}

impl Arena {
    /// Image 1 has the title, and its source is checked.
    fn with_paid_champion() -> Self {
        let mut arena = Self::with_champion(SINGLE, 2.0);
        arena.order(Act::CheckSource(arena.entry(1).id)).unwrap();
        assert!(!arena.withholds_pay());
        arena
    }

    fn withholds_pay(&self) -> bool {
        !self.state.withheld(self.rulebook.at(self.now)).is_empty()
    }

    pub fn matters(&self, image: u32) -> Vec<Matter> {
        let rules = self.rulebook.at(self.now);
        let awaiting = self.state.awaiting(&Default::default(), rules, self.now);
        let own = (awaiting.iter()).filter(|review| review.subject == self.subject(image));
        own.map(|review| review.matter).collect()
    }

    fn bar(&self) -> Option<f64> {
        let track = self.rulebook.at(self.now).engine.live_track()?;
        Some(champion_bar(self.engine(), track))
    }

    /// The slot comes while the pending challenger's session of the daily batch gives this.
    fn with_slot_in_session(result: Result<f64, Blamed>) -> Self {
        let mut arena = Self::new(SINGLE);
        arena.enter(1, 2.0);
        arena.until("2027-01-05T11:59:00Z");
        arena.image(1).script.push_back(result);
        arena.skip_to_check();
        while arena.engine().session.is_none() {
            arena.step().unwrap();
        }
        arena.now = time(TUESDAY);
        arena.cycle();
        arena
    }
}

#[test]
fn the_session_that_the_slot_falls_in_decides_the_crowning() {
    for (result, champion) in [(gate(), None), (Ok(1.0), None), (Ok(2.0), Some(1))] {
        let arena = Arena::with_slot_in_session(result);
        assert_eq!(arena.champion(), champion);
        assert_eq!(arena.entry(1).measurements.len(), 4);
    }
}

#[test]
fn a_challenger_whose_latest_try_failed_is_crowned_only_after_a_valid_session() {
    let mut arena = Arena::with_slot_in_session(hidden());
    assert_eq!((arena.champion(), arena.confirmed()), (None, Some(1)));
    arena.pass_hours(1);
    assert_eq!(arena.engine().champion().unwrap().0.slot, time(TUESDAY));
}

#[test]
fn host_faults_in_the_session_that_the_slot_falls_in_only_delay_the_crowning() {
    let fault = || Err(Blamed::host("the disk is full"));
    let mut arena = Arena::with_slot_in_session(fault());
    arena.image(1).script.extend([fault(), fault()]);
    arena.pass_hours(1);
    assert_eq!(arena.champion(), Some(1));
}

#[test]
fn a_champion_that_fails_once_is_measured_again_without_a_rival() {
    let mut arena = Arena::with_paid_champion();
    arena.image(1).script.extend([gate(), gate()]);
    arena.enter(2, 1.0);
    arena.pass_hours(24);
    assert_eq!(arena.champion(), None);
}

#[test]
fn a_champion_that_fails_and_then_avoids_a_session_is_not_paid_until_it_passes_one() {
    for misses in [[gate(), hidden()], [hidden(), gate()], [hidden(), hidden()]] {
        let mut arena = Arena::with_paid_champion();
        arena.image(1).script.extend(misses);
        arena.enter(2, 1.0);
        arena.until("2027-01-06T11:59:00Z");
        assert!(!arena.withholds_pay());
        arena.until("2027-01-06T12:00:00Z");
        assert!(arena.withholds_pay());
        assert_eq!(arena.matters(1), [Matter::Stall]);
        arena.pass_hours(1);
        assert!(arena.champion() == Some(1) && !arena.withholds_pay());
    }
}

#[test]
fn a_champion_that_avoids_every_session_is_no_bar_after_three_days_and_earns_no_place() {
    let mut arena = Arena::with_paid_champion();
    arena.image(1).script.extend(vec![hidden(); 9]);
    arena.enter(2, 1.5);
    arena.pass_hours(24);
    assert!(arena.withholds_pay() && arena.matters(1).contains(&Matter::Failures));
    arena.until(FRIDAY);
    assert_eq!((arena.champion(), arena.confirmed()), (Some(1), None));
    arena.until(NEXT_TUESDAY);
    assert_eq!(arena.champion(), Some(2));
    arena.order(Act::CheckSource(arena.entry(2).id)).unwrap();
    assert!(arena.withholds_pay());
}

#[test]
fn a_champion_that_gets_its_tries_back_is_a_bar_again() {
    let mut arena = Arena::with_paid_champion();
    arena.image(1).script.extend(vec![hidden(); 3]);
    arena.enter(2, 1.5);
    arena.pass_hours(5 * 24);
    assert_eq!(arena.confirmed(), Some(2));
    arena.review(1, Review::Retry);
    arena.until(NEXT_TUESDAY);
    assert!(arena.champion() == Some(1) && !arena.withholds_pay());
}

#[test]
fn an_imported_champion_that_hides_its_image_from_the_screen_is_not_paid() {
    let refused = Blamed::miner("a weight file");
    for (failure, is_withheld) in [(hidden().unwrap_err(), true), (refused, false)] {
        let mut arena = Arena::with_paid_champion();
        let id = arena.entry(1).id;
        arena.state.engine.entries.get_mut(&id).unwrap().screened = None;
        arena.image(1).screen_failures = vec![failure; 3].into();
        for _ in 0..3 {
            arena.now += SignedDuration::from_hours(1);
            arena.cycle();
        }
        assert!(arena.entry(1).is_held);
        assert_eq!(arena.withholds_pay(), is_withheld);
    }
}

#[test]
fn a_champions_stall_ends_with_the_next_daily_batch() {
    let mut arena = Arena::with_paid_champion();
    let fault = Err(Blamed::host("Docker is down"));
    arena.image(1).script.extend(vec![fault; 3]);
    arena.enter(2, 1.0);
    arena.pass_hours(2);
    assert!(arena.matters(1).contains(&Matter::Stall));
    arena.pass_hours(24);
    assert!(!arena.matters(1).contains(&Matter::Stall));
}

#[test]
fn the_champion_holds_at_the_lowest_of_the_scores_that_confirmed_it() {
    let mut arena = Arena::new(SINGLE);
    arena.script(1, &[5.3, 5.4, 5.3, 5.2, 4.88]);
    arena.enter(1, 5.3);
    arena.until(TUESDAY);
    arena.enter(2, 5.3);
    arena.pass_hours(1);
    assert_near(arena.entry(1).lowest_score(), 4.88);
    assert_near(arena.bar(), 5.2 * 1.03);
    assert_eq!(arena.confirmed(), None);
}

#[test]
fn an_image_that_the_owner_has_rejected_is_not_run_as_a_parent() {
    for was_invalid in [false, true] {
        let mut arena = Arena::new(SINGLE);
        let second = if was_invalid { gate() } else { Ok(2.0) };
        arena.image(1).script.extend([Ok(2.0), second]);
        arena.enter(1, 2.0);
        arena.pass_hours(1);
        arena.review(1, Review::Reject("it copies the holdout".into()));
        arena.take_runs();
        arena.image(2).facts.parents = vec![parent(1, 1, &["/app/"])];
        arena.enter(2, 2.05);
        arena.pass_hours(1);
        assert_eq!(arena.take_runs(), [2]);
        assert!(arena.obstacle(2).contains("line of 2.0600"));
    }
}

#[test]
fn a_parent_that_is_rejected_between_its_models_gets_no_further_run() {
    let mut arena = Arena::with_champion("{}", 1.1);
    arena.image(2).facts.parents = vec![parent(1, 1, &["/app/"])];
    arena.enter(2, 1.2);
    arena.skip_to_check();
    arena.step_runs(11);
    assert_eq!(arena.take_runs().last(), Some(&1));
    arena.review(1, Review::Reject("it copies the holdout".into()));
    arena.pass_hours(1);
    assert!(!arena.take_runs().contains(&1));
}

#[test]
fn failures_with_valid_sessions_between_them_cost_a_challenger_nothing() {
    let mut arena = Arena::with_champion(SINGLE, 2.0);
    arena.enter(2, 2.5);
    arena.pass_hours(1);
    for _ in 0..3 {
        arena.image(2).script.extend([hidden(), Ok(2.5)]);
    }
    for uid in 3..=8 {
        arena.enter(uid, 1.0);
        arena.pass_hours(1);
    }
    arena.until(FRIDAY);
    assert!(arena.image(2).script.is_empty());
    assert_eq!(arena.champion(), Some(2));
}

#[test]
fn a_source_check_is_of_the_image_and_so_covers_a_second_crowning() {
    let mut arena = Arena::with_champion(SINGLE, 2.0);
    arena.withdraw(1);
    arena.cycle();
    arena.enter(1, 2.0);
    arena.until(NEXT_TUESDAY);
    assert_eq!((arena.champion(), arena.entry(1).id.0), (Some(1), 2));
    assert!(arena.withholds_pay());
    arena.order(Act::CheckSource(arena.entry(1).id)).unwrap();
    assert!(!arena.withholds_pay());
}

#[test]
fn the_order_of_a_tracks_models_is_no_change_of_the_track() {
    let mut reordered = version("2027-01-06T00:00:00Z", "{}");
    let mut track = reordered.engine.live_track().unwrap().clone();
    track.models.reverse();
    reordered.engine.tracks.push(track);
    let mut arena = Arena::under(vec![version("2020-01-01T00:00:00Z", "{}"), reordered]);
    arena.enter(1, 2.0);
    arena.until("2027-01-06T01:00:00Z");
    arena.enter(2, 3.0);
    arena.until(FRIDAY);
    assert_eq!(arena.champion(), Some(2));
    assert_eq!(arena.stage(1), &Stage::Measured);
    assert_eq!(arena.engine().reigns.len(), 2);
}

#[test]
fn a_title_that_another_order_of_the_models_dropped_under_version_0_1_can_be_given_back() {
    // Version 0.1 hashed the models of `dm-all` as they were listed.
    const LISTED: &str = "577185df5e1b711be0a4353179c9bd9b9da79c737c5a7eb91da9145a19865190";
    let mut arena = Arena::with_champion("{}", 2.0);
    let setup = arena.engine().setup.clone().unwrap();
    let with_hash = |hash: &str| {
        Event::SetupChanged(TrackSetup {
            hash: hash.into(),
            ..setup.clone()
        })
    };
    arena.state.engine.setup.as_mut().unwrap().hash = LISTED.into();
    for event in [with_hash("reordered"), with_hash(LISTED)] {
        (arena.state).apply(arena.now, &reax_rules::Event::Engine(event));
    }
    arena.read_chain();
    assert_eq!(arena.champion(), None);
    assert_eq!(arena.engine().setup.as_ref(), Some(&setup));
    let reinstate = Correction::Reinstate(arena.subject(1));
    arena.order(Act::Correct(reinstate)).unwrap();
    assert_eq!(arena.champion(), Some(1));
}
