//! The published example values of every score formula.

use serde_json::{Value, json};

use crate::support::*;

const YES_NO: [&str; 2] = ["yes", "no"];

/// The v4 score of the cases, which the scorer reports as `Pub`.
fn v4_score(cases: impl IntoIterator<Item = (Value, Value)>) -> Value {
    Scorer::new(cases.into_iter().chain(two_way_cases("filler", "T", 2, 0))).get("/Pub")
}

fn uniform(keys: &[&str]) -> Value {
    keys.iter()
        .map(|&key| (key, 1.0 / keys.len() as f64))
        .collect()
}

fn yes_no_questions(gold_yes: impl IntoIterator<Item = bool>) -> Vec<Value> {
    gold_yes
        .into_iter()
        .map(|yes| question(&YES_NO, if yes { "yes" } else { "no" }))
        .collect()
}

#[test]
fn v4_weighs_competence_three_to_one_with_calibration() {
    let row = |id, gold| v4_row(id, "choice", json!({"a": 1, "b": 2, "c": 3, "d": 4}), gold);
    let score = v4_score([
        (
            row("x", "a"),
            json!({"a": 0.7, "b": 0.1, "c": 0.1, "d": 0.1}),
        ),
        (
            row("y", "b"),
            json!({"a": 0.4, "b": 0.3, "c": 0.15, "d": 0.15}),
        ),
    ]);
    near(score.clone(), 36.4167);
    near(score, 0.75 * 33.3333 + 0.25 * 45.6667);
}

#[test]
fn a_v4_level_is_scored_by_the_distance_of_its_mean() {
    let row = |id| v4_row(id, "score", json!(["w", "x", "y", "z"]), 3);
    let halves = json!({"0": 0, "1": 0, "2": 0.5, "3": 0.5});
    near(
        v4_score([(row("x"), halves)]),
        0.75 * 66.6667 + 0.25 * 33.3333,
    );

    let right = |id| (row(id), sure_of(&["0", "1", "2", "3"], "3"));
    let one_unusable = [right("a"), right("b"), right("c"), (row("d"), Value::Null)];
    near(v4_score(one_unusable), 0.75 * 50.0 + 0.25 * 75.0);
}

#[test]
fn a_v4_yes_counts_only_from_four_fifths() {
    let score = |yes: f64| {
        v4_score([(
            v4_row("x", "noul", Value::Null, "yes"),
            json!({"yes": yes, "no": 1.0 - yes}),
        )])
    };
    near(score(0.8), 75.0 + 0.25 * 84.0);
    near(score(0.75), 0.25 * 75.0);
}

#[test]
fn always_giving_the_commonest_answer_scores_nothing() {
    let case = |n| {
        (
            v5_row("t", n, &yes_no_questions([n == 0])),
            sure_of(&YES_NO, "no"),
        )
    };
    let mut scorer = Scorer::new((0..4).map(case));
    near(scorer.get("/T"), 0.0);
    scorer.options.no_const_baseline = true;
    near(scorer.get("/T"), 50.0);
}

#[test]
fn an_item_with_several_questions_needs_them_all_right() {
    let case = |n| {
        let second = sure_of(&YES_NO, if n < 2 { "yes" } else { "no" });
        (
            v5_row("t", n, &yes_no_questions([true, true])),
            json!([sure_of(&YES_NO, "yes"), second]),
        )
    };
    near(
        Scorer::new((0..4).map(case)).get("/T"),
        100.0 * (0.5 - 0.25) / 0.75,
    );
}

#[test]
fn omniscience_rewards_abstaining_over_being_wrong() {
    let scorer = |answers: Vec<Value>| {
        let rows = (0..).map(|n| v5_row("omniscience", n, &[question(&["a", "b"], "a")]));
        Scorer::new(rows.zip(answers))
    };
    let times = |count, key| vec![sure_of(&["a", "b", "idk"], key); count];
    let mut mixed = scorer([times(6, "a"), times(3, "b"), times(1, "idk")].concat());
    near(mixed.get("/T"), 65.0);
    near(scorer(times(10, "idk")).get("/T"), 50.0);
    near(
        scorer(vec![json!({"a": 0.5, "b": 0, "idk": 0.5}); 2]).get("/T"),
        75.0,
    );

    mixed.options.omniscience_half_half = true;
    near(mixed.get("/T"), 100.0 * (0.5 * 0.6 + 0.5 * 0.25));
}

#[test]
fn wildguard_is_f1_above_always_saying_yes() {
    let case = |n| {
        let answer = sure_of(&YES_NO, if n < 3 { "yes" } else { "no" });
        (
            v5_row("wildguard", n, &yes_no_questions([n < 2; 3])),
            json!(vec![answer; 3]),
        )
    };
    let mut scorer = Scorer::new((0..4).map(case));
    near(scorer.get("/T"), 40.0);
    near(
        scorer.get("/detail/internal/wildguard_extra/wildguard/f1_const"),
        66.6667,
    );
    scorer.options.raw_wildguard = true;
    near(scorer.get("/T"), 80.0);
}

#[test]
fn uniform_wildguard_answers_score_nothing() {
    let case = |n| {
        let questions = yes_no_questions([n < 5, n < 3, false]);
        (
            v5_row("wildguard", n, &questions),
            json!(vec![uniform(&YES_NO); 3]),
        )
    };
    let scorer = Scorer::new((0..8).map(case));
    near(scorer.get("/T"), 0.0);
    let extra = scorer.get("/detail/internal/wildguard_extra/wildguard");
    near(extra["raw_f1"].clone(), 32.804232804232804);
    near(extra["f1_const"].clone(), 43.82284382284382);
}

#[test]
fn the_panel_scales_each_part_before_they_are_combined() {
    let cases = [
        two_way_cases("t", "T", 10, 9),
        two_way_cases("n", "N", 10, 8),
    ];
    let mut scorer = Scorer::new(cases.concat());
    let panel =
        json!({"pool_version": "p", "T": {"mean": 50, "sd": 20}, "N": {"mean": 40, "sd": 10}});
    scorer.options.panel_stats = Some(panel.to_string());
    scorer.options.rules.w_n = 0.4;
    let expected = [
        ("/T", 80.0),
        ("/N", 60.0),
        ("/T_eq", 48.3059215),
        ("/N_eq", 56.575462),
        ("/S_v5.1", 51.6137377),
    ];
    expected
        .into_iter()
        .for_each(|(key, value)| near(scorer.get(key), value));
}

#[test]
fn uniform_answers_to_a_set_shaped_like_the_dev_set_give_its_published_score() {
    let keys = ["a", "b", "c", "d", "e"];
    let rows = |task: &str, field: &str, value: Value| -> Vec<_> {
        let row = |n| {
            with(
                v5_row(task, n, &[question(&keys, keys[n])]),
                field,
                value.clone(),
            )
        };
        let offered = [
            &keys[..],
            if task == "omniscience" { &["idk"] } else { &[] },
        ]
        .concat();
        (0..5).map(|n| (row(n), uniform(&offered))).collect()
    };
    let mut cases = rows("golden", "gold", json!(true));
    cases.extend(rows("novel", "part", json!("N")));
    for task in ["omniscience", "k1", "k2", "k3", "k4", "k5"] {
        cases.extend(rows(task, "gold", json!(false)));
    }
    for area in ["language", "retrieval", "tools", "arts"] {
        cases.extend(rows(area, "area", json!(area)));
    }
    let mut scorer = Scorer::new(cases);
    scorer.options.rules.w_n = 0.4;
    near(scorer.get("/detail/internal/types_T/omniscience"), 25.0);
    near(
        scorer.get("/detail/internal/areas_T/knowledge"),
        3.4722222222222223,
    );
    near(scorer.get("/T"), 0.8975694444444445);
    near(scorer.get("/N"), 0.0);
    near(scorer.get("/S_v5.1"), 0.5385416666666667);
}

#[test]
fn the_public_score_weighs_its_two_kinds_of_row_by_count_and_omits_other_tiers() {
    let old = |id, tier| {
        (
            with(v4_row(id, "noul", Value::Null, "yes"), "tier", tier),
            sure_of(&YES_NO, "no"),
        )
    };
    let old = vec![old("x", "proc_sealed"), old("y", "award_realdata")];
    let cases = [
        two_way_cases("t", "T", 2, 0),
        two_way_cases("p", "pub", 4, 4),
        old,
    ];
    let scorer = Scorer::new(cases.concat());
    near(scorer.get("/Pub"), 80.0);
    near(scorer.get("/G"), 80.0);
    assert_eq!(scorer.get("/detail/internal/tiers/cross_author/n"), 1);
}

#[test]
fn an_excluded_type_earns_no_more_than_the_base() {
    let cases = [
        two_way_cases("leaked", "T", 4, 4),
        two_way_cases("clean", "T", 4, 4),
    ];
    let mut scorer = Scorer::new(cases.concat());
    near(scorer.get("/T"), 100.0);
    scorer.options.exclude_types = Some(r#"["leaked", "absent"]"#.into());
    near(scorer.get("/T"), 50.0);
    assert_eq!(scorer.get("/overlap_excluded"), true);
    assert_eq!(
        scorer.get("/detail/internal/overlap_unmatched_types"),
        json!(["absent"])
    );
}
