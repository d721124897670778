//! Scores, gains and gaps on whole draws.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use sealed_pools::Evaluation::{V4, V5};
use sealed_pools::*;
use serde_json::{Value, json};

use crate::support::*;

fn full_draw(evaluation: Evaluation) -> Draw {
    let pool = load(&generated(70, 1500), evaluation).unwrap();
    draw(&pool, &DrawRules::default(), &Usage::new(), 0).unwrap()
}

fn model(draw: &Draw, accuracy: f64, seed: u64) -> Answers {
    let mut dice = ChaCha8Rng::seed_from_u64(seed);
    answers(draw.items(), |_| dice.random_bool(accuracy))
}

#[test]
fn right_answers_score_100_and_failed_ones_0() {
    for (evaluation, areas) in [(V5, 5), (V4, 10)] {
        let draw = full_draw(evaluation);
        let perfect = draw.score(&model(&draw, 1.0, 0));
        near(perfect.total, 100.0);
        assert_eq!(perfect.areas.len(), areas);
        assert_eq!(perfect.public.is_some(), evaluation == V5);
        assert_eq!(perfect.non_procedural.is_some(), evaluation == V4);
        for failed in [None, Some(vec![f64::NAN; 4]), Some(Vec::new())] {
            near(draw.score(&vec![failed; 2000]).total, 0.0);
        }
    }
}

#[test]
fn a_gain_is_the_paired_difference_of_the_totals() {
    for evaluation in [V5, V4] {
        let draw = full_draw(evaluation);
        let entry = model(&draw, 0.8, 1);
        let reference = model(&draw, 0.78, 1);
        let gain = draw.gain(&entry, &reference);
        near(
            gain.gain,
            draw.score(&entry).total - draw.score(&reference).total,
        );
        assert_eq!(draw.gain(&entry, &entry), Gain { gain: 0.0, se: 0.0 });
        let unrelated = draw.gain(&entry, &model(&draw, 0.78, 2));
        assert!(
            gain.se > 0.0 && gain.se < unrelated.se / 2.0,
            "{gain:?} {unrelated:?}"
        );
    }
}

#[test]
fn the_standard_error_matches_the_spread_between_equal_models() {
    for evaluation in [V5, V4] {
        let draw = full_draw(evaluation);
        let totals: Vec<_> = (0..400)
            .map(|seed| draw.score(&model(&draw, 0.8, seed)).total)
            .collect();
        let squares: f64 = totals.windows(2).map(|two| (two[0] - two[1]).powi(2)).sum();
        let spread = (squares / 399.0).sqrt();
        let se = draw.gain(&model(&draw, 0.8, 1), &model(&draw, 0.8, 2)).se;
        assert!((se / spread - 1.0).abs() < 0.15, "{se} against {spread}");
    }
}

#[test]
fn the_gap_check_flags_a_gain_on_public_items_alone() {
    let draw = full_draw(V5);
    let base = model(&draw, 0.6, 1);
    let mut dice = ChaCha8Rng::seed_from_u64(1);
    let leaky = answers(draw.items(), |item| {
        dice.random_bool(0.6) || item.id.starts_with("v4-")
    });
    let check = draw.gap_check(&leaky, &base).unwrap();
    near(check.g, 100.0 - draw.score(&base).public.unwrap());
    near(check.allowance, 2.0 * check.se);
    assert_eq!(check.flag, Some(true));
    assert_eq!(
        draw.gap_check(&model(&draw, 0.9, 1), &base).unwrap().flag,
        Some(false)
    );
    assert_eq!(draw.v4_gap(&base), None);
}

#[test]
fn knowing_the_public_items_adds_no_competence_and_no_right_answers() {
    let draw = full_draw(V5);
    let parent = model(&draw, 0.6, 1);
    let mut dice = ChaCha8Rng::seed_from_u64(1);
    let child = answers(draw.items(), |item| {
        dice.random_bool(0.6) || item.id.starts_with("v4-")
    });
    assert!(draw.score(&child).public > draw.score(&parent).public);
    assert_eq!(draw.competence_gain(&child, &parent).gain, 0.0);
    assert_eq!(draw.top_hits(&child), draw.top_hits(&parent));
}

#[test]
fn the_v4_gap_compares_other_rows_with_cross_author_rows() {
    let dir = generated(1, 1500);
    let draw = draw(
        &load(&dir, V4).unwrap(),
        &DrawRules::default(),
        &Usage::new(),
        0,
    )
    .unwrap();
    let rows = read(dir.path(), V4_FILE);
    let failing = |tier| {
        let in_tier = |item: &Item| rows.iter().any(|r| r["id"] == item.id && r["tier"] == tier);
        let right = model(&draw, 1.0, 0).into_iter().zip(draw.items());
        right
            .map(|(answer, item)| answer.filter(|_| !in_tier(item)))
            .collect::<Answers>()
    };
    assert_eq!(
        draw.v4_gap(&failing("cross_author")),
        Some(Gain {
            gain: 100.0,
            se: 0.0
        })
    );
    let score = draw.score(&failing("proc_sealed"));
    assert!(score.total < 90.0 && score.non_procedural == Some(100.0));
    assert_eq!(draw.gap_check(&Vec::new(), &Vec::new()), None);
}

#[test]
fn a_tied_choice_goes_to_the_first_label_in_v4_and_is_shared_in_v5() {
    let dir = small_pool(&two_way_rows("t", "T", 10));
    let row = v4_row("x", "choice", json!({"x-2": 1, "x-10": 2, "z": 3}), "x-10");
    write(dir.path(), V4_FILE, &[row]);
    let part = json!({"mean": 0, "sd": 1});
    write(
        dir.path(),
        "v51.panel.json",
        &[json!({"pool_version": "v0.1", "T": part, "N": part})],
    );
    let score = |evaluation| {
        let pool = load(&dir, evaluation).unwrap();
        let draw = pool
            .rebuild(&["x".into()], DrawSeed::from_number(0))
            .unwrap();
        draw.score(&vec![Some(vec![0.5, 0.5, 0.0])])
    };
    near(score(V4).total, 0.75 * 100.0 + 0.25 * 25.0);
    near(score(V5).public, 0.75 * 25.0 + 0.25 * 25.0);
}

#[test]
fn the_v4_penalty_is_half_the_excess_gap_and_at_most_ten() {
    let penalty = |gaps: &[(f64, f64)]| {
        let gaps: Vec<_> = gaps.iter().map(|&(gain, se)| Gain { gain, se }).collect();
        v4_penalty(&gaps, &ScoreRules::default())
    };
    near(penalty(&[]), 0.0);
    near(penalty(&[(22.0, 1.0)]), 0.0);
    near(penalty(&[(30.84, 1.0)]), 4.0);
    near(penalty(&[(28.84, 1.0), (32.84, 7.0)]), 3.0);
    near(penalty(&[(90.0, 1.0)]), 10.0);
}

#[test]
fn response_lines_score_offline_as_the_answers_do_live() {
    let dir = generated(20, 0);
    let rows = [
        read(dir.path(), "v51.T.jsonl"),
        read(dir.path(), "v51.N.jsonl"),
    ]
    .concat();
    let mut scorer = Scorer::new(rows.into_iter().map(|row| (row, Value::Null)));
    let items = read_items(&scorer.options.items[0]).unwrap();
    let seed = DrawSeed::from_number(0);
    let knows = |item: &Item| item.id.ends_with(char::is_numeric);
    let line = |item: &Item| {
        let served = [item.capped(&seed)];
        item.response_line(&served[0], &answers(&served, knows)) + "\n"
    };
    std::fs::write(
        &scorer.options.responses,
        items.iter().map(line).collect::<String>(),
    )
    .unwrap();
    scorer.options.rules.w_n = 0.4;

    let ids: Vec<_> = items.iter().map(|item| item.id.clone()).collect();
    let draw = load(&dir, V5).unwrap().rebuild(&ids, seed).unwrap();
    let live = draw.score(&answers(draw.items(), knows));
    near(scorer.get("/N"), live.n_eq.unwrap());
    near(
        scorer.get("/detail/internal/areas_T/language"),
        live.areas["language"],
    );
    assert!(live.total > 10.0 && scorer.get("/detail/internal/types_T/locker_lookup") != 0.0);
}
