//! Engines beside the model track, and what their miners and the owner are told while they wait.

use reax_rules::owner::Verdict;

use super::fake::Flaw;
use super::fake_engines::{Conduct, Engine, FETCH, RUN, Supply};
use super::world::*;

fn without_review(site: &mut crate::support::Site) {
    with_engine_track(site);
    site.set_rule(
        "engine",
        "title",
        toml::toml! { track = "duo" requires_review = false },
    );
}

#[test]
fn slow_admissions_and_a_dead_registry_keep_no_engine_from_its_screen_and_its_sessions() {
    let mut world = World::with_settings(&["a"], without_review);
    for uid in 1..=5 {
        world.enter_on(uid, "base", WEAK, Some(Flaw::DownloadHangs));
    }
    world.enter_engine(10, Engine::sound(2.0));
    for uid in 11..=17 {
        let supply = Supply::RegistryDown;
        world.enter_engine(
            uid,
            Engine {
                supply,
                ..Engine::sound(1.0)
            },
        );
    }
    world.run_for(FETCH + minutes(1));
    assert!(world.engine_entry(10).unwrap().screened.is_some());
    world.run_for(hours(6));
    assert!(world.state().engine.confirmed().is_some());
    world.audit();
}

#[test]
fn a_child_is_told_that_it_waits_for_its_parent_and_the_owner_is_too() {
    let mut world = World::with_settings(&["a"], with_engine_track);
    world.enter_engine(1, Engine::sound(2.0));
    let parent = Some(1);
    world.enter_engine(
        2,
        Engine {
            parent,
            ..Engine::sound(3.0)
        },
    );
    world.run_for(hours(1));
    world.rule_on_engine(2, Verdict::Clear);
    world.run_for(hours(1));
    assert!(world.review().contains("UID 2 waits for its score"));
    let status = world.site.status();
    let entries = status["engine"]["entries"].as_array().unwrap();
    let child = entries.iter().find(|entry| entry["uid"] == 2).unwrap();
    assert!(
        child["next"]
            .as_str()
            .unwrap()
            .contains("once its parent has a score"),
        "{child}"
    );
}

#[test]
fn a_rejection_ends_the_images_run_at_once() {
    let mut world = World::with_settings(&["a"], without_review);
    world.enter_engine(1, Engine::sound(2.0));
    world.run_for(minutes(21) + FETCH + RUN / 2);
    assert!(world.docker.has_containers.get());
    world.rule_on_engine(1, Verdict::Reject);
    world.run_for(RUN);
    assert_eq!(world.docker.with(1, |engine| engine.runs), 0);
}

#[test]
fn a_change_of_the_track_that_waits_for_the_owner_shows_in_review() {
    let mut world = World::with_settings(&["a"], without_review);
    world.enter_engine(1, Engine::sound(2.0));
    world.poll = hours(3);
    world.run_until(time(THURSDAY));
    world.kill();
    world
        .site
        .set_rule("engine", "title", toml::toml! { track = "s1-fast" });
    world.run_for(hours(1));
    assert!(world.review().contains("`confirm rulebook`"));
}

#[test]
fn the_queue_expects_no_session_while_the_open_one_waits_after_a_host_fault() {
    let mut world = World::with_settings(&["a"], without_review);
    world.poll = minutes(1);
    let script = [Conduct::IsKilled].into();
    world.enter_engine(
        1,
        Engine {
            script,
            ..Engine::sound(2.0)
        },
    );
    world.enter_engine(2, Engine::sound(1.0));
    world.start();
    let retry_at = (0..120).find_map(|_| {
        world.run_for(minutes(1));
        world.engine_entry(1)?.retry_at
    });
    world.site.set_time(world.now());
    let status = world.site.status();
    let next = |uid: usize| {
        status["engine"]["entries"][uid - 1]["next"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    let minute = retry_at.unwrap().strftime("%H:%M").to_string();
    assert!(next(2).contains(&minute), "{status:#}");
}
