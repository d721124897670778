//! An honest history of both tracks, for the tests that forge one.

use reax_rules::ModelRef;
use reax_rules::owner::{Act, Verdict};

use super::fake::Flaw;
use super::fake_engines::{Conduct, Engine};
use super::world::*;
use crate::support::model_ref;

/// UID 1 wins on Monday. UIDs 2 and 3 tie on Thursday, 4 loses and leaves, and 5 cannot be run.
/// Engine 10 wins on Tuesday, 11 is its child, 12 fails a gate, and 13 meets faults.
pub fn honest_week() -> World {
    let mut world = World::with_settings(&["a"], |site| {
        with_engine_track(site);
        site.set_rule("disclosure", "after_crowning", true);
        site.set_rule("disclosure", "items", 10);
    });
    world.poll = hours(2);
    world.enter(1, GOOD);
    let scripted = |script: &[Conduct]| Engine {
        script: script.iter().copied().collect(),
        ..Engine::sound(1.0)
    };
    world.enter_engine(10, Engine::sound(2.0));
    let parent = Some(10);
    world.enter_engine(
        11,
        Engine {
            parent,
            ..Engine::sound(2.04)
        },
    );
    world.enter_engine(12, scripted(&[Conduct::FailsGate]));
    world.enter_engine(13, scripted(&[Conduct::IsKilled, Conduct::DoesNotStart]));
    world.run_for(hours(4));
    for uid in 10..=13 {
        world.rule_on_engine(uid, Verdict::Clear);
    }
    world.run_until(time(TUESDAY) + hours(2));
    world.order(Act::CheckSource(world.engine_entry(10).unwrap().id));
    world.enter(2, 1.0);
    // Of two entries of one Hub account, only the better one would stay in the slot.
    world.publish("uid3", 3, "base", 1.0, None);
    let rival: ModelRef = format!("rival/uid3@{}", "ab".repeat(20)).parse().unwrap();
    let mut models = world.machine.models.borrow_mut();
    let model = models.remove(&model_ref("uid3")).unwrap();
    models.insert(rival.clone(), model);
    drop(models);
    world.site.commit(3, &rival.commitment_text());
    world.enter(4, WEAK);
    world.enter_on(5, "base", WEAK, Some(Flaw::RunHangs));
    world.run_for(hours(12));
    world.site.withdraw(4);
    world.run_until(time(THURSDAY) + hours(4));
    let titles = [(time(MONDAY), vec![1]), (time(THURSDAY), vec![2, 3])];
    assert_eq!(world.titles(), titles);
    assert!(world.state().engine.champion().is_some());
    world
}
