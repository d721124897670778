//! Commitments coming and going.

use reax_rules::model::Stage;
use reax_rules::*;

use crate::world::*;

#[test]
fn nothing_is_due_without_entries_and_an_unchanged_chain_adds_nothing() {
    assert_eq!(World::with(0).plan(), []);
    let mut world = World::with(2);
    let events = world.log.len();
    world.read_chain();
    assert_eq!(world.log.len(), events);
}

#[test]
fn a_changed_commitment_gives_up_the_title_and_is_a_new_entry() {
    let mut world = World::with_champion();
    world.chain[0].model = commitment(9).model;
    world.read_chain();
    assert_eq!(
        (world.stage(1), world.stage(3)),
        (Stage::Withdrawn, Stage::Queued)
    );
    assert_eq!(world.state.model.title, None);
}

#[test]
fn committing_a_decided_model_again_buys_no_new_attempt() {
    let mut world = World::with(1);
    world.run_draw([(1, over_base(0.0, 1.0))]);
    world.chain.clear();
    world.read_chain();
    world.chain.push(commitment(1));
    world.read_chain();
    assert_eq!(world.state.model.entries.len(), 1);
}

#[test]
fn an_entry_that_withdraws_during_its_draw_is_not_judged() {
    let mut world = World::with(1);
    world.open();
    world.chain.clear();
    world.read_chain();
    assert_eq!(world.plan(), [Task::Model(model::Task::Resume)]);
    world.close([(1, over_base(9.0, 1.0))]);
    assert_eq!(world.stage(1), Stage::Withdrawn);
}
