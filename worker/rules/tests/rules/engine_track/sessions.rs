//! A session of the composite: one model at a time.

use reax_rules::Blamed;
use reax_rules::engine::{Estimate, Stage, Task, Verdict};

use super::arena::*;

fn models(arena: &Arena) -> Vec<&str> {
    arena
        .runs
        .iter()
        .map(|(_, run)| run.model.as_str())
        .collect()
}

#[test]
fn the_first_champions_five_speed_ups_give_about_2_14() {
    let mut arena = Arena::new("{}");
    arena.script(1, &[3.74, 3.06, 1.41, 1.99, 1.34]);
    arena.enter(1, 1.0);
    arena.pass_hours(1);
    assert_eq!(
        models(&arena)[..5],
        ["blink", "vision", "reax1", "jeffan", "mammoth"]
    );
    assert!((arena.entry(1).measurements[0].score().unwrap() - 2.14).abs() < 0.01);
}

#[test]
fn a_model_that_is_not_declared_is_not_run_and_counts_as_one() {
    let mut arena = Arena::new("{}");
    arena.image(1).facts.declared = vec!["mammoth".into()];
    arena.enter(1, 2.0);
    arena.pass_hours(1);
    assert_eq!(models(&arena), ["mammoth"; 2]);
    assert_near(arena.entry(1).held_score(), 2f64.powf(0.37));
}

#[test]
fn the_first_model_that_fails_ends_the_session_and_the_entry() {
    let mut arena = Arena::new("{}");
    arena
        .image(1)
        .script
        .extend([Ok(9.0), Err(Blamed::miner("x".repeat(5000)))]);
    arena.enter(1, 9.0);
    arena.until(TUESDAY);
    assert_eq!(models(&arena), ["blink", "vision"]);
    assert_eq!(arena.entry(1).measurements[0].verdict, Verdict::Invalid);
    assert_eq!(
        *arena.stage(1),
        Stage::Invalid {
            reason: "x".repeat(1000)
        }
    );
}

#[test]
fn near_a_bar_the_noisiest_model_gets_one_more_run() {
    let mut arena = Arena::new("{}");
    arena.image(1).noise = 0.05;
    arena.script(1, &[1.04, 1.04, 1.04, 1.04, 1.04, 0.9]);
    arena.enter(1, 1.0);
    arena.pass_hours(1);
    assert_eq!(models(&arena)[4..], ["mammoth"; 2]);
    assert!(arena.runs[5].1.is_repeat);
    let session = &arena.entry(1).measurements[0];
    assert_eq!(
        (session.verdict, session.parts[4].ratios.0.len()),
        (Verdict::NoGain, 8)
    );
    let Estimate { score, .. } = session.estimate.unwrap();
    assert_near(Some(score), 1.04 * (0.9f64 / 1.04).powf(0.37 / 2.0));
}

#[test]
fn each_run_yields_the_gpu_and_says_how_long_it_may_hold_it() {
    let mut arena = Arena::new("{}");
    arena.enter(1, 2.0);
    arena.skip_to_check();
    for budget_s in [1200, 1500] {
        let mut tasks = std::iter::from_fn(|| {
            arena.state.is_engines_turn = true;
            arena.step()
        });
        let run = tasks
            .find(|task| matches!(task, Task::Measure { .. }))
            .unwrap();
        assert_eq!(run.gpu_s(), Some(4 * budget_s + 2 * (900 + 300)));
        assert!(!arena.state.is_engines_turn);
    }
}

#[test]
fn a_withdrawal_ends_a_session_half_way_without_a_result() {
    let mut arena = Arena::new("{}");
    arena.enter(1, 2.0);
    arena.skip_to_check();
    arena.step_runs(2);
    arena.withdraw(1);
    arena.cycle();
    assert_eq!((arena.runs.len(), arena.stage(1)), (2, &Stage::Withdrawn));
    assert!(arena.entry(1).measurements.is_empty() && arena.engine().batch.is_none());
}
