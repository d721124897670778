//! Holders and challengers that leave, return, or are rejected and reinstated.

use reax_rules::audit::LOGIC_VERSION;
use reax_rules::model::{DrawKind, EntryId, RunResult, Stage};
use reax_rules::owner::{Act, Correction, OrderError, Subject, Verdict};
use reax_rules::*;

use crate::validator::read_models;
use crate::world::*;

impl World {
    /// Takes in a snapshot that lacks this UID's row.
    pub fn read_chain_without(&mut self, uid: u16) {
        self.read_changed_chain(|chain| chain.neurons.retain(|neuron| neuron.uid != uid));
    }

    fn read_changed_chain(&mut self, change: impl FnOnce(&mut Metagraph)) {
        let mut chain = self.metagraph();
        change(&mut chain);
        self.report(Outcome::Snapshot(chain));
    }

    fn reinstate(&mut self, id: u32) -> Result<(), OrderError> {
        let subject = Subject::Model(EntryId(id));
        self.order(Act::Correct(Correction::Reinstate(subject)))
    }

    /// Entries 1 and 2 share the title, and entry 3 has passed its first draw.
    fn with_two_holders() -> Self {
        let mut world = Self::at_slot(2);
        for _ in 0..3 {
            world.round(&[50.0, 50.0], 1.0);
        }
        world.end_slot();
        world.enter(3);
        world.all_win();
        world
    }

    fn confirm_all(&mut self) {
        self.all_win();
        self.pass_hours(12);
        self.all_win();
    }

    fn active(&self) -> Vec<u32> {
        let active = self.state.model.all_active();
        active.map(|entry| entry.id.0).collect()
    }

    fn former_holders(&self) -> Vec<Vec<EntryId>> {
        let titles = self.state.model.former_titles.iter();
        titles.map(|title| title.holders.clone()).collect()
    }

    fn assert_audited(&self) {
        assert!(self.public_log.audit(LOGIC_VERSION).unwrap().state == self.state);
    }
}

#[test]
fn a_snapshot_that_lacks_any_rows_changes_nothing_once_they_are_back() {
    for missing in 1..8 {
        let mut world = World::with_two_holders();
        let before = world.state.model.clone();
        world.read_changed_chain(|chain| {
            chain
                .neurons
                .retain(|neuron| missing >> (neuron.uid - 1) & 1 == 0)
        });
        assert_ne!(world.state.model.entries, before.entries);
        world.read_chain();
        assert_eq!(world.state.model.entries, before.entries, "{missing:b}");
        assert_eq!(world.state.model.title, before.title, "{missing:b}");
        world.assert_audited();
    }
}

#[test]
fn a_commitment_that_was_written_again_has_left_for_good() {
    let mut world = World::with_champion();
    world.read_chain_without(1);
    world.chain[0].block += 1;
    world.read_chain();
    assert_eq!((world.holders(), world.stage(3)), (vec![], Stage::Queued));
}

#[test]
fn a_holder_keeps_its_title_whatever_was_wrong_in_its_row() {
    let slips: [fn(&mut Neuron); 6] = [
        |row| row.uid = 40,
        |row| row.hotkey = commitment(40).hotkey,
        |row| (row.submission, row.commitment_block) = (None, 900),
        |row| (row.submission, row.commitment_block) = (Some(Submission::Void), 900),
        |row| (row.uid, row.registered_block) = (40, Some(900)),
        |row| {
            row.submission = Some(Submission::Model(commitment(40).model));
            row.commitment_block = 900;
        },
    ];
    for (number, slip) in slips.into_iter().enumerate() {
        let mut world = World::with_champion();
        for _ in 0..2 {
            world.read_changed_chain(|chain| slip(&mut chain.neurons[0]));
            assert_eq!(world.holders(), [0; 0], "slip {number}");
            world.read_chain();
            assert_eq!(world.active(), [1, 2], "slip {number}");
            assert_eq!(world.holders(), [1], "slip {number}");
            let file = upstream::models_file(&world.state, world.rulebook.at(world.now));
            let (paid, _) = &read_models(&serde_json::json!(file)).ranks[0];
            assert!(
                paid.len() == 1 && paid.iter().all(|key| key.ends_with('0')),
                "{paid:?}"
            );
        }
        world.assert_audited();
    }
}

#[test]
fn an_entry_that_a_wrong_block_has_made_gives_way_to_the_holder() {
    let mut world = World::with_champion();
    world.read_chain_without(1);
    world.read_changed_chain(|chain| chain.neurons[0].commitment_block = 900);
    assert_eq!(world.active(), [2, 3]);
    world.read_chain();
    world.read_changed_chain(|chain| chain.neurons[0].commitment_block = 900);
    assert_eq!((world.holders(), world.active()), (vec![1], vec![1, 2]));
}

#[test]
fn a_holder_that_really_commits_its_model_again_starts_anew() {
    let mut world = World::with_champion();
    world.chain[0].model = commitment(40).model;
    world.chain[0].block = 900;
    world.read_chain();
    world.chain[0].model = commitment(1).model;
    world.chain[0].block = 901;
    world.read_chain();
    world.read_chain_without(1);
    world.read_chain();
    assert_eq!((world.holders(), world.active()), (vec![], vec![2, 4]));
    assert_eq!(world.reinstate(1), Err(OrderError::NotCommitted));
}

#[test]
fn a_rejected_holder_is_reinstated_only_while_it_is_committed() {
    let mut world = World::with_champion();
    world.rule(1, Verdict::Reject).unwrap();
    world.read_chain_without(1);
    assert_eq!(world.reinstate(1), Err(OrderError::NotCommitted));
    world.read_changed_chain(|chain| {
        chain.neurons[0].submission = Some(Submission::Model(commitment(40).model))
    });
    assert_eq!(world.reinstate(1), Err(OrderError::NotCommitted));
    world.read_chain();
    world.reinstate(1).unwrap();
    assert_eq!(world.holders(), [1]);
    world.assert_audited();
}

#[test]
fn a_holder_that_is_rejected_while_its_row_is_missing_returns_only_by_order() {
    let mut world = World::with_champion();
    world.read_chain_without(1);
    world.rule(1, Verdict::Reject).unwrap();
    assert_eq!(world.reinstate(1), Err(OrderError::NotCommitted));
    world.read_chain();
    assert_eq!((world.holders(), world.active()), (vec![], vec![2]));
    world.reinstate(1).unwrap();
    assert_eq!(world.holders(), [1]);
    world.assert_audited();
}

#[test]
fn an_entry_that_is_held_while_its_row_is_missing_returns_held() {
    let mut world = World::with_champion();
    world.read_changed_chain(|chain| chain.neurons.clear());
    for id in [1, 2] {
        world.rule(id, Verdict::Hold).unwrap();
    }
    world.read_chain();
    let withheld = |world: &World| world.state.withheld(world.rulebook.at(world.now)).len();
    assert_eq!((world.holders(), withheld(&world)), (vec![1], 1));
    assert!(world.entry(2).hold.is_some());
    world.rule(1, Verdict::Clear).unwrap();
    assert_eq!(withheld(&world), 0);
    world.assert_audited();
}

#[test]
fn a_holder_returns_also_after_an_edit_of_its_inference_field() {
    let mut world = World::with_champion();
    world.chain[0].block = world.block();
    world.read_chain();
    world.read_chain_without(1);
    world.read_chain();
    assert_eq!(
        (world.holders(), world.entry(1).commitment.block),
        (vec![1], 0)
    );
}

#[test]
fn a_commitment_that_cannot_be_decoded_withdraws_nobody() {
    let mut world = World::with_champion();
    let before = world.state.clone();
    world.read_changed_chain(|chain| {
        for neuron in &mut chain.neurons {
            neuron.submission = Some(Submission::Void);
            neuron.commitment_block = 0;
        }
    });
    assert!(world.state == before);
}

#[test]
fn a_confirmation_that_the_holder_was_absent_from_is_drawn_again() {
    let mut world = World::with_champion();
    world.all_win();
    world.pass_hours(12);
    world.read_chain_without(1);
    world.all_win();
    world.read_chain();
    let group = world.open();
    assert_eq!(
        (group.kind, group.holders),
        (DrawKind::Confirmation, vec![EntryId(1)])
    );
}

#[test]
fn a_draw_that_lacks_a_holder_who_has_returned_counts_for_nobody() {
    let mut world = World::with_champion();
    world.read_chain_without(1);
    world.open();
    world.read_chain();
    world.close([(2, over_base(9.0, 1.0))]);
    assert_eq!(
        (world.stage(2), world.entry(2).results.len()),
        (Stage::Queued, 0)
    );
}

#[test]
fn a_crowning_on_a_title_that_only_seemed_vacant_is_undone() {
    let mut world = World::with_champion();
    world.read_chain_without(1);
    world.confirm_all();
    world.now = time(MONDAY);
    world.end_slot();
    assert_eq!(world.holders(), [2]);
    world.read_chain();
    assert_eq!((world.holders(), world.stage(2)), (vec![1], Stage::Queued));
    assert_eq!(world.former_holders().len(), 0);
    world.assert_audited();
}

#[test]
fn a_holder_that_was_beaten_and_absent_at_the_slot_returns_to_a_former_place() {
    let mut world = World::with_champion();
    world.confirm_all();
    world.now = time(MONDAY);
    world.read_chain_without(1);
    world.end_slot();
    world.read_chain();
    assert_eq!(
        (world.holders(), world.stage(1)),
        (vec![2], Stage::FormerChampion)
    );
    assert_eq!(world.former_holders(), [[EntryId(1)]]);
}

#[test]
fn a_confirmed_entry_that_was_absent_from_its_slot_can_have_it_decided_again() {
    let mut world = World::at_slot(2);
    world.read_chain_without(2);
    world.end_slot();
    world.read_chain();
    assert_eq!(world.stage(2), Stage::Queued);
    world.redecide(THURSDAY, Some(2)).unwrap();
    world.round(&[50.0, 60.0], 1.0);
    world.end_slot();
    assert_eq!(world.holders(), [2]);
    world.assert_audited();
}

#[test]
fn an_entry_starts_again_when_a_co_champion_leaves_between_its_draws() {
    let leave: [fn(&mut World); 2] = [
        |world| world.read_chain_without(2),
        |world| world.rule(2, Verdict::Reject).unwrap(),
    ];
    for leave in leave {
        let mut world = World::with_two_holders();
        leave(&mut world);
        assert_eq!(
            (world.holders(), world.entry(3).evidence().count()),
            (vec![1], 0)
        );
        assert_eq!(world.open().kind, DrawKind::First);
    }
}

#[test]
fn a_confirmation_is_not_judged_alone_if_a_co_champion_leaves_while_it_is_open() {
    let mut world = World::with_two_holders();
    world.pass_hours(12);
    world.open();
    world.read_chain_without(2);
    world.close([(3, over_both((2.5, 1.0), (9.0, 1.0)))]);
    assert_eq!(world.stage(3), Stage::Queued);
}

#[test]
fn a_confirmed_entry_keeps_its_slot_when_a_co_champion_leaves() {
    let mut world = World::with_two_holders();
    world.pass_hours(12);
    world.all_win();
    world.read_chain_without(2);
    assert_eq!(world.stage(3), Stage::Confirmed { slot: time(MONDAY) });
}

#[test]
fn reinstating_undoes_the_rejection_of_a_holder_a_former_champion_and_a_challenger() {
    for id in [1, 2, 4] {
        let mut world = World::after_two_slots();
        world.enter(4);
        world.all_win();
        let before = world.state.model.clone();
        assert_eq!(world.reinstate(id), Err(OrderError::NothingToUndo));
        world.rule(id, Verdict::Reject).unwrap();
        world.reinstate(id).unwrap();
        assert_eq!(world.state.model, before, "entry {id}");
        world.assert_audited();
    }
}

#[test]
fn lifting_the_strike_that_ended_a_title_gives_the_title_back() {
    let mut world = World::with_champion();
    for _ in 0..3 {
        world.run_draw([(1, RunResult::Failed(Fault::Miner))]);
        world.pass_hours(1);
    }
    assert_eq!(world.holders(), [0; 0]);
    let lift = Correction::LiftStrike(Subject::Model(EntryId(1)));
    world.order(Act::Correct(lift)).unwrap();
    assert_eq!(world.holders(), [1]);
}
