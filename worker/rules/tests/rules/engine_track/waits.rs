//! An entry that cannot be fetched or measured delays the others by a bounded time.

use jiff::SignedDuration;
use reax_rules::engine::{Review, Task};
use reax_rules::owner::Matter;
use reax_rules::{Blamed, plan};

use super::arena::*;

fn outage() -> Blamed {
    Blamed::host("the registry is out of reach")
}

impl Arena {
    /// It passes its screen and its review, and its registry then dies.
    fn enter_dead(&mut self, uid: u8) {
        self.image(uid.into()).script = vec![Err(outage()); 1000].into();
        self.enter(uid, 1.0);
    }

    /// Each task but a step of the rules takes this long, as a download that hangs does.
    fn work_slowly(&mut self, task_time: SignedDuration, hours: i64) {
        let end = self.now + SignedDuration::from_hours(hours);
        while self.now < end {
            self.read_chain();
            let task = self.step();
            self.now += match task {
                Some(Task::Screen { .. } | Task::Measure { .. }) | None => task_time,
                _ => SignedDuration::ZERO,
            };
        }
    }
}

#[test]
fn screens_that_are_always_due_stop_neither_a_measurement_nor_a_new_entrys_screen() {
    let mut arena = Arena::new(r#"{"title": {"track": "s1-fast", "requires_review": false}}"#);
    for uid in 1..=7 {
        arena.image(uid.into()).screen_failures = vec![outage(); 1000].into();
        arena.commit(uid, uid.into());
    }
    let task_time = SignedDuration::from_mins(12);
    arena.work_slowly(task_time, 3);
    arena.image(8).speed = 2.0;
    arena.commit(8, 8);
    arena.work_slowly(task_time, 2);
    assert_eq!(arena.confirmed(), Some(8));
}

#[test]
fn a_screen_has_its_turn_between_two_runs_and_takes_no_turn_on_the_gpu() {
    let mut arena = Arena::new("{}");
    arena.enter(1, 2.0);
    arena.skip_to_check();
    arena.step_runs(1);
    for uid in 2..=3 {
        arena.image(uid.into());
        arena.commit(uid, uid.into());
    }
    arena.read_chain();
    arena.state.is_engines_turn = true;
    assert!(matches!(arena.step(), Some(Task::Screen { .. })));
    assert!(arena.state.is_engines_turn);
    assert!(matches!(arena.step(), Some(Task::CheckCopies { .. })));
    assert_eq!(plan(&arena.state, &arena.rulebook, arena.now).len(), 1);
    assert!(matches!(arena.step(), Some(Task::Measure { .. })));
    assert!(matches!(arena.step(), Some(Task::Screen { .. })));
}

#[test]
fn an_entry_whose_registry_is_down_has_the_champion_measured_once_and_shows_in_review() {
    let mut arena = Arena::with_champion(SINGLE, 2.0);
    arena.enter_dead(2);
    arena.pass_hours(20);
    let runs = arena.take_runs();
    let count = |image| runs.iter().filter(|&&run| run == image).count();
    assert_eq!(count(1), 1);
    assert!((10..=23).contains(&count(2)), "{} tries", count(2));
    assert_eq!(arena.matters(2), [Matter::Stall]);

    arena.image(2).script.clear();
    arena.pass_hours(2);
    assert_eq!(arena.entry(2).measurements.len(), 1);
    assert_eq!(arena.matters(2), []);
}

#[test]
fn entries_whose_registry_is_down_fill_no_batch() {
    let mut arena = Arena::new(SINGLE);
    (1..=7).for_each(|uid| arena.enter_dead(uid));
    arena.pass_hours(4);
    arena.enter(8, 2.0);
    arena.pass_hours(1);
    assert_eq!(arena.confirmed(), Some(8));
}

#[test]
fn a_parent_that_cannot_be_measured_holds_its_child_back_for_a_day_at_most() {
    for (failure, hours) in [(Blamed::unknown("it is gone"), 2), (outage(), 26)] {
        let mut arena = Arena::new(SINGLE);
        arena.image(1).script = vec![Err(failure); 1000].into();
        arena.enter(1, 1.0);
        arena.image(2).facts.parents = vec![parent(1, 1, &["/app/"])];
        arena.enter(2, 2.0);
        arena.until("2027-01-04T08:31:00Z");
        assert!(arena.entry(2).awaits_measurement());
        arena.pass_hours(hours);
        assert_eq!(arena.confirmed(), Some(2));
    }
}

#[test]
fn a_parent_whose_registry_stays_down_leaves_its_stored_line_in_the_second_session() {
    let mut arena = Arena::new(SINGLE);
    arena.enter(1, 2.0);
    arena.pass_hours(1);
    arena.withdraw(1);
    arena.image(1).script = vec![Err(outage()); 1000].into();
    arena.image(2).facts.parents = vec![parent(1, 1, &["/app/"])];
    arena.enter(2, 2.1);
    arena.pass_hours(6);
    assert_eq!(arena.confirmed(), Some(2));
    assert_eq!(arena.entry(2).measurements[0].parent_runs[0].score, None);
}

#[test]
fn a_challenger_that_cannot_be_measured_for_a_day_lets_a_slower_one_win() {
    for was_confirmed in [false, true] {
        let mut arena = Arena::new(SINGLE);
        let script = &mut arena.image(1).script;
        script.push_back(Ok(3.0));
        if was_confirmed {
            script.extend([Ok(3.0), Err(Blamed::unknown("it is gone"))]);
        }
        script.extend(vec![Err(outage()); 1000]);
        arena.enter(1, 3.0);
        arena.pass_hours(1);
        arena.enter(2, 2.0);
        arena.until(TUESDAY);
        assert_eq!(arena.champion(), Some(2));
        assert!(arena.entry(1).stage.is_challenging());
    }
}

#[test]
fn the_images_of_the_champion_the_challenger_and_every_likely_parent_are_kept() {
    let mut arena = Arena::with_champion(SINGLE, 2.0);
    for (uid, speed) in [(2, 1.5), (3, 1.6), (4, 2.01), (5, 2.02), (6, 2.5)] {
        arena.enter(uid, speed);
        arena.pass_hours(1);
    }
    arena.withdraw(4);
    arena.review(5, Review::Reject("weights in a library".into()));
    arena.image(7).facts.parents = vec![parent(2, 2, &["/app/"])];
    arena.commit(7, 7);
    arena.cycle();
    let rules = &arena.rulebook.at(arena.now).engine;
    let kept = (arena.engine()).kept_images(&rules.title, rules.live_track().unwrap());
    assert_eq!(kept, [1, 2, 4, 6].map(digest).into());
}
