//! A slip of the snapshot, of a review or of the rulebook costs no engine its title.

use reax_rules::engine::{Review, Stage};
use reax_rules::owner::{Act, Correction, OrderError, Verdict};
use reax_rules::upstream::engines_file;
use reax_rules::{Blamed, Neuron, Rulebook, Submission};

use super::arena::*;

const OTHER_TRACK: &str = r#"{"title": {"track": "dm-all"}}"#;

impl Arena {
    fn reinstate(&mut self, image: u32) -> Result<(), OrderError> {
        self.order(Act::Correct(Correction::Reinstate(self.subject(image))))
    }

    /// UID 1 is missing from the snapshots for as long as `meanwhile` runs.
    fn without_first_row(&mut self, meanwhile: impl FnOnce(&mut Self)) {
        let row = self.chain.neurons.remove(0);
        self.read_chain();
        assert_eq!(self.champion(), None);
        meanwhile(self);
        self.chain.neurons.insert(0, row);
        self.cycle();
    }

    /// Takes in one snapshot in which the first row is changed.
    fn misread(&mut self, slip: fn(&mut Neuron)) {
        let right = self.chain.clone();
        slip(&mut self.chain.neurons[0]);
        self.read_chain();
        self.chain = right;
    }

    fn rule(&mut self, image: u32, verdict: Verdict) {
        let act = Act::Rule {
            subject: self.subject(image),
            matter: None,
            since: None,
            verdict,
        };
        self.order(act).unwrap();
    }

    fn is_waiting_for_confirmation(&self) -> bool {
        self.rulebook.unconfirmed(self.engine(), self.now).is_some()
    }

    fn edit_rules(&mut self, edit: impl FnOnce(&mut reax_rules::engine::EngineRules)) {
        let mut rules = self.rulebook.at(self.now).clone();
        edit(&mut rules.engine);
        self.now += jiff::SignedDuration::from_secs(1);
        let edited = Rulebook::try_from(vec![rules]).unwrap();
        self.rulebook = self.rulebook.amended(&edited, self.now);
    }

    fn change_track(&mut self, settings: &str) {
        self.edit_rules(|rules| *rules = serde_json::from_str(settings).unwrap());
    }

    pub fn confirm_rulebook(&mut self) {
        let track = self.rulebook.unconfirmed(self.engine(), self.now).unwrap();
        self.order(Act::ConfirmRulebook(track.confirmation()))
            .unwrap();
    }

    fn with_challenger() -> Self {
        let mut arena = Self::with_champion(SINGLE, 1.2);
        arena.enter(2, 1.4);
        arena.pass_hours(2);
        assert_eq!(arena.confirmed(), Some(2));
        arena
    }
}

#[test]
fn an_empty_snapshot_changes_nothing_once_the_rows_are_back() {
    let mut arena = Arena::with_challenger();
    let before = arena.engine().clone();
    let rows = std::mem::take(&mut arena.chain.neurons);
    arena.cycle();
    assert_eq!((arena.champion(), arena.confirmed()), (None, None));
    arena.chain.neurons = rows;
    arena.cycle();
    assert_eq!(*arena.engine(), before);
}

#[test]
fn a_commitment_that_cannot_be_decoded_withdraws_nobody() {
    let mut arena = Arena::with_challenger();
    let before = arena.engine().clone();
    for neuron in &mut arena.chain.neurons {
        neuron.submission = Some(Submission::Void);
        neuron.commitment_block = 0;
    }
    arena.cycle();
    assert_eq!(*arena.engine(), before);
}

#[test]
fn a_crowning_in_the_champions_absence_stands_only_if_it_was_over_its_bar() {
    for (speed, champion, former) in [(1.21, 1, 0), (1.4, 2, 1)] {
        let mut arena = Arena::with_champion(SINGLE, 1.2);
        arena.without_first_row(|arena| {
            arena.enter(2, speed);
            arena.until(FRIDAY);
            assert_eq!(arena.champion(), Some(2));
        });
        let formers = arena.engine().former_champions().count();
        assert_eq!((arena.champion(), formers), (Some(champion), former));
    }
}

#[test]
fn reinstating_undoes_a_rejection_and_a_copy_strike() {
    for review in [Review::Reject, Review::Copy] {
        for image in [1, 2] {
            let mut arena = Arena::with_challenger();
            let before = arena.engine().clone();
            assert_eq!(arena.reinstate(image), Err(OrderError::NothingToUndo));
            arena.review(image, review("a slip".into()));
            arena.cycle();
            arena.reinstate(image).unwrap();
            arena.cycle();
            assert_eq!(*arena.engine(), before);
        }
    }
}

#[test]
fn a_title_that_failed_sessions_ended_comes_back_once_they_are_void() {
    let mut arena = Arena::with_champion(SINGLE, 1.2);
    for uid in [2, 3] {
        let failure = Err(Blamed::miner("a gate"));
        arena.image(1).script.push_back(failure);
        arena.enter(uid, 1.0);
        arena.pass_hours(1);
    }
    assert_eq!(arena.reinstate(1), Err(OrderError::StillNotValid));
    arena.void_latest(1);
    arena.reinstate(1).unwrap();
    arena.cycle();
    assert_eq!(arena.champion(), Some(1));
}

#[test]
fn a_change_of_the_track_waits_for_the_owner_and_can_be_undone_even_then() {
    let mut arena = Arena::with_challenger();
    arena.change_track(OTHER_TRACK);
    arena.pass_hours(1);
    assert_eq!((arena.champion(), arena.confirmed()), (Some(1), Some(2)));

    arena.confirm_rulebook();
    arena.cycle();
    assert_eq!(
        (arena.champion(), arena.stage(1)),
        (None, &Stage::Withdrawn)
    );

    arena.change_track(SINGLE);
    arena.cycle();
    assert_eq!(arena.champion(), Some(1));
}

#[test]
fn a_title_that_a_new_reference_has_ended_can_be_reinstated_under_the_old_one() {
    let mut arena = Arena::with_champion(SINGLE, 1.2);
    arena.edit_rules(|rules| {
        let mut track = rules.live_track().unwrap().clone();
        track.models[0].reference.digest = digest(99);
        rules.tracks.push(track);
    });
    arena.confirm_rulebook();
    arena.read_chain();
    assert_eq!(arena.reinstate(1), Err(OrderError::NothingToUndo));

    arena.change_track(SINGLE);
    arena.read_chain();
    arena.reinstate(1).unwrap();
    arena.cycle();
    assert_eq!(arena.champion(), Some(1));
    assert_near(arena.entry(1).held_score(), 1.2);
}

#[test]
fn a_minimum_gain_over_the_champions_score_waits_for_the_owner() {
    let mut arena = Arena::with_champion(SINGLE, 1.2);
    arena.enter(2, 1.0);
    arena.edit_rules(|rules| {
        let mut track = rules.live_track().unwrap().clone();
        track.models[0].params.min_gain = 0.3;
        rules.tracks.push(track);
    });
    arena.pass_hours(1);
    assert_eq!(arena.take_runs(), [0; 0]);
    arena.confirm_rulebook();
    arena.pass_hours(1);
    assert_eq!(arena.take_runs(), [1, 2]);
}

#[test]
fn a_lower_limit_of_failed_sessions_ends_no_title_by_itself() {
    let mut arena = Arena::with_champion(SINGLE, 1.2);
    let failure = Err(Blamed::miner("a gate"));
    arena.image(1).script.push_back(failure);
    arena.enter(2, 1.0);
    arena.pass_hours(1);
    arena.edit_rules(|rules| rules.title.vacate_after = 1);
    arena.pass_hours(1);
    assert_eq!(arena.champion(), Some(1));
}

#[test]
fn a_champion_keeps_its_title_whatever_was_wrong_in_its_row() {
    let slips: [fn(&mut Neuron); 4] = [
        |row| row.uid = 40,
        |row| row.hotkey = hotkey(40),
        |row| (row.submission, row.commitment_block) = (None, 2000),
        |row| (row.submission, row.commitment_block) = (Some(Submission::Void), 2000),
    ];
    for (number, slip) in slips.into_iter().enumerate() {
        let mut arena = Arena::with_champion(SINGLE, 1.2);
        let reigns = arena.engine().reigns.clone();
        arena.misread(slip);
        arena.read_chain();
        assert_eq!(arena.engine().reigns, reigns, "slip {number}");
    }
}

#[test]
fn an_entry_that_a_wrong_block_has_made_gives_way_to_the_champion() {
    let mut arena = Arena::with_champion(SINGLE, 1.2);
    let reigns = arena.engine().reigns.clone();
    let published =
        |arena: &Arena| serde_json::json!(engines_file(&arena.state, arena.rulebook.at(arena.now)));
    let before = published(&arena);
    for _ in 0..2 {
        arena.misread(|row| row.submission = None);
        arena.misread(|row| row.commitment_block = 2000);
        assert_eq!((arena.champion(), arena.stage(1)), (None, &Stage::Queued));
        arena.read_chain();
        assert_eq!(arena.engine().reigns, reigns);
        assert_eq!(arena.engine().committed.len(), 1);
        assert_eq!(published(&arena), before);
    }
}

#[test]
fn a_champion_that_really_commits_its_image_again_starts_anew() {
    let mut arena = Arena::with_champion(SINGLE, 1.2);
    for image in [2, 1] {
        arena.commit(1, image);
        arena.read_chain();
    }
    arena.without_first_row(|_| {});
    assert_eq!((arena.champion(), arena.stage(1)), (None, &Stage::Queued));
}

#[test]
fn a_champion_that_is_rejected_while_its_row_is_missing_returns_only_by_order() {
    let mut arena = Arena::with_champion(SINGLE, 1.2);
    arena.without_first_row(|arena| arena.rule(1, Verdict::Reject));
    assert_eq!(arena.champion(), None);
    arena.reinstate(1).unwrap();
    assert_eq!(arena.champion(), Some(1));
}

#[test]
fn a_champion_that_is_held_while_its_row_is_missing_returns_unpaid() {
    let mut arena = Arena::with_champion(SINGLE, 1.2);
    arena.order(Act::CheckSource(arena.entry(1).id)).unwrap();
    let withheld = |arena: &Arena| arena.state.withheld(arena.rulebook.at(arena.now)).len();
    assert_eq!(withheld(&arena), 0);
    arena.without_first_row(|arena| arena.rule(1, Verdict::Hold));
    assert_eq!((arena.champion(), withheld(&arena)), (Some(1), 1));
}

#[test]
fn a_change_of_the_track_waits_also_for_a_champion_that_is_missing_or_rejected() {
    let mistype = |arena: &mut Arena| {
        arena.change_track(OTHER_TRACK);
        arena.pass_hours(1);
        assert!(arena.is_waiting_for_confirmation());
        arena.change_track(SINGLE);
    };
    let mut arena = Arena::with_champion(SINGLE, 1.2);
    arena.without_first_row(mistype);
    assert_eq!(arena.champion(), Some(1));

    arena.rule(1, Verdict::Reject);
    mistype(&mut arena);
    arena.reinstate(1).unwrap();
    assert_eq!(arena.champion(), Some(1));
}

#[test]
fn a_missing_champion_stops_no_change_of_the_track_for_good_and_can_still_return() {
    let end_wait: [fn(&mut Arena); 2] = [Arena::confirm_rulebook, |arena| arena.pass_hours(7 * 24)];
    for end_wait in end_wait {
        let mut arena = Arena::with_champion(SINGLE, 1.2);
        arena.without_first_row(|arena| {
            arena.change_track(OTHER_TRACK);
            end_wait(arena);
            arena.cycle();
            assert_eq!(arena.engine().setup.as_ref().unwrap().track, "dm-all");
            arena.change_track(SINGLE);
            arena.cycle();
        });
        assert_eq!(arena.champion(), Some(1));
        assert_near(arena.entry(1).held_score(), 1.2);
    }
}
