//! How draws spread over the cards, and what a failed card costs.

use std::collections::BTreeSet;

use jiff::SignedDuration;
use reax_rules::model::DrawNumber;

use super::world::*;

/// The card of each model that has answered the draw.
fn cards_of(world: &World, draw: u32) -> BTreeSet<String> {
    let store = world.site.store();
    let draw = DrawNumber(draw);
    let card = |model| {
        store
            .provenance(draw, &model)
            .unwrap()
            .unwrap()
            .card
            .unwrap()
            .uuid
    };
    store
        .answered(draw)
        .unwrap()
        .into_iter()
        .map(card)
        .collect()
}

fn with_queue(kinds: &[&'static str], entries: u8) -> World {
    let mut world = World::new(kinds);
    for uid in 1..=entries {
        world.enter(uid, WEAK);
    }
    world
}

fn scored(world: &World) -> usize {
    let state = world.state();
    state
        .model
        .entries
        .values()
        .filter(|entry| !entry.results.is_empty())
        .count()
}

fn run_into_first_draw(world: &mut World) {
    world.poll = minutes(1);
    while world
        .site
        .store()
        .answered(DrawNumber(1))
        .unwrap()
        .is_empty()
    {
        assert!(world.now() < time(START) + hours(1), "no model answers");
        world.run_for(minutes(1));
    }
}

#[test]
fn a_full_queue_keeps_every_card_busy() {
    for kinds in [&["a"][..], &["a", "a"]] {
        let mut world = with_queue(kinds, 60);
        let busy = |world: &World| -> Vec<_> {
            world
                .machine
                .cards
                .iter()
                .map(|card| card.busy.get())
                .collect()
        };
        world.run_for(minutes(20));
        let before = busy(&world);
        world.run_for(hours(1));
        assert!(scored(&world) < 60, "the queue has run out");
        for (before, after) in before.into_iter().zip(busy(&world)) {
            let busy: SignedDuration = after - before;
            assert!(busy >= minutes(54), "{kinds:?}: {busy:#} of an hour");
        }
    }
}

#[test]
fn a_draw_spreads_over_the_cards_of_one_kind() {
    let mut world = with_queue(&["a", "b", "b"], 4);
    world.run_for(hours(1));
    assert_eq!(scored(&world), 4);
    assert_eq!(
        cards_of(&world, 1),
        ["GPU-1", "GPU-2"].map(String::from).into()
    );
}

#[test]
fn a_card_that_fails_in_a_draw_is_left_out_at_no_cost_until_it_passes_its_check() {
    let mut world = with_queue(&["a", "a"], 4);
    run_into_first_draw(&mut world);
    world.machine.cards[1].is_broken.set(true);
    world.run_for(minutes(20));
    assert_eq!((scored(&world), world.state().model.draws_opened), (4, 1));
    assert!(
        world.abstentions[0].starts_with("the card 1 is left out"),
        "{:?}",
        world.abstentions
    );
    assert!((1..=4).all(|uid| world.entry(uid).runs == [None]));

    world.machine.cards[1].is_broken.set(false);
    world.enter(5, WEAK);
    world.enter(6, WEAK);
    world.run_for(minutes(20));
    assert_eq!(world.abstentions, [""; 0]);
    assert_eq!(cards_of(&world, 2).len(), 2);
}

#[test]
fn a_draw_is_never_finished_on_another_kind_of_card() {
    let mut world = with_queue(&["a", "b"], 2);
    run_into_first_draw(&mut world);
    world.machine.cards[0].is_broken.set(true);
    world.run_for(minutes(20));
    assert_eq!(cards_of(&world, 1), ["GPU-0".into()].into());
    assert_eq!(cards_of(&world, 2), ["GPU-1".into()].into());
    assert!((1..=2).all(|uid| world.entry(uid).results[0].draw == DrawNumber(2)));
}

#[test]
fn a_card_that_is_partly_filled_holds_up_nothing_while_another_is_free() {
    let mut world = with_queue(&["a", "a"], 2);
    world.machine.cards[0].is_filled.set(true);
    world.poll = minutes(1);
    world.run_for(minutes(40));
    assert_eq!((scored(&world), world.state().model.draws_opened), (2, 1));
    assert_eq!(cards_of(&world, 1), ["GPU-1".into()].into());
}

#[test]
fn a_card_that_computes_otherwise_than_its_kind_from_its_first_day_gets_no_model() {
    let mut world = with_queue(&["a", "a"], 2);
    world.machine.cards[1].computes_wrongly.set(true);
    world.run_for(minutes(40));
    assert!(
        world.abstentions[0].contains("drifted"),
        "{:?}",
        world.abstentions
    );
    assert_eq!(cards_of(&world, 1), ["GPU-0".into()].into());
}
