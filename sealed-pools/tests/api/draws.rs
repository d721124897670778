//! Quotas, eligibility, repeatability and the runway.

use std::collections::{BTreeMap, HashSet};

use sealed_pools::Evaluation::{V4, V5};
use sealed_pools::{DrawError, DrawRules, DrawSeed, ItemUse, Pool, Usage};
use serde_json::Value;

use crate::support::*;

fn one_type(items: usize) -> Pool {
    load(&small_pool(&two_way_rows("t", "T", items)), V5).unwrap()
}

/// Draws until the pool refuses.
fn exhaust(pool: &Pool, rules: &DrawRules) -> (u64, Usage, DrawError) {
    let mut draws = 0;
    let mut usage = Usage::new();
    loop {
        let left = pool.runway(rules, &usage).draws_left;
        match draw(pool, rules, &usage, draws) {
            Ok(draw) => record(&mut usage, &draw),
            Err(error) => return (draws + left, usage, error),
        }
        draws += 1;
    }
}

#[test]
fn a_full_v5_draw_has_its_quotas() {
    let pool = load(&generated(70, 200), V5).unwrap();
    let draw = draw(&pool, &DrawRules::default(), &Usage::new(), 1).unwrap();
    assert_eq!(draw.items().len(), 990);
    let counts =
        ["tool_choice", "code_output", "mood", "weekday", "v4"].map(|t| count_of(&draw, t));
    assert_eq!(counts, [65, 55, 60, 60, 90]);
    assert!(ids(&draw).is_sorted_by(|a, b| a < b));
}

#[test]
fn a_draw_depends_on_the_seed_and_not_on_the_order_of_the_file() {
    let mut rows = [two_way_rows("s", "T", 30), two_way_rows("t", "T", 30)].concat();
    let rules = DrawRules {
        t_items: 11,
        ..small_rules()
    };
    let drawn = |rows: &[Value], seed| {
        draw(
            &load(&small_pool(rows), V5).unwrap(),
            &rules,
            &Usage::new(),
            seed,
        )
        .unwrap()
    };
    let first = drawn(&rows, 1);
    assert_eq!((count_of(&first, "s"), count_of(&first, "t")), (6, 5));
    rows.reverse();
    assert_eq!(ids(&first), ids(&drawn(&rows, 1)));
    assert_ne!(ids(&first), ids(&drawn(&rows, 2)));
}

#[test]
fn rebuilding_gives_the_same_capped_items_and_errors() {
    let dir = generated(70, 1000);
    for evaluation in [V5, V4] {
        let pool = load(&dir, evaluation).unwrap();
        let first = draw(&pool, &DrawRules::default(), &Usage::new(), 3).unwrap();
        let mut ids = ids(&first);
        ids.reverse();
        let again = load(&dir, evaluation)
            .unwrap()
            .rebuild(&ids, DrawSeed::from_number(3))
            .unwrap();
        assert_eq!(first.items(), again.items());
        let entry = answers(first.items(), |item| item.id.ends_with(char::is_numeric));
        assert_eq!(
            first.gain(&entry, &Vec::new()),
            again.gain(&entry, &Vec::new())
        );

        ids[0] = "gone".into();
        let error = pool.rebuild(&ids, DrawSeed::from_number(3)).unwrap_err();
        assert_eq!(error, DrawError::ItemsGone(1));
    }
}

#[test]
fn the_least_used_items_come_first() {
    let pool = one_type(30);
    let mut usage = Usage::new();
    for seed in 0..6 {
        let drawn = draw(&pool, &small_rules(), &usage, seed).unwrap();
        record(&mut usage, &drawn);
    }
    assert!((0..30).all(|n| usage[&format!("t-{n}")].count == 2));
}

#[test]
fn the_runway_is_the_number_of_draws_until_the_use_limit_stops_them() {
    for items in [10, 13, 27] {
        let pool = one_type(items);
        let runway = pool.runway(&small_rules(), &Usage::new());
        let (draws, usage, error) = exhaust(&pool, &small_rules());
        assert_eq!(
            (runway.draws_left, draws),
            (items as u64 * 12 / 10, items as u64 * 12 / 10)
        );
        assert_eq!(runway.first_out.as_deref(), Some("t"));
        assert_eq!(usage.values().map(|used| used.count).max(), Some(12));
        says(error, "task type \"t\" can supply");
    }
}

#[test]
fn public_items_last_for_24_uses() {
    let rules = DrawRules {
        public_items: 10,
        ..small_rules()
    };
    let (draws, _, error) = exhaust(&one_type(40), &rules);
    assert_eq!(
        (draws, error),
        (
            24,
            DrawError::ShortPublic {
                needed: 10,
                available: 0
            }
        )
    );
}

#[test]
fn uses_left_in_too_few_items_are_no_runway() {
    let spent = ItemUse {
        count: 12,
        last_unix_s: 0,
    };
    let usage = (0..11).map(|n| (format!("t-{n}"), spent)).collect();
    assert_eq!(one_type(20).runway(&small_rules(), &usage).draws_left, 0);
}

#[test]
fn excluded_items_are_never_drawn_and_nothing_is_borrowed() {
    let rows = [two_way_rows("few", "T", 14), two_way_rows("many", "T", 50)].concat();
    let pool = load(&small_pool(&rows), V5).unwrap();
    let mut seen = HashSet::new();
    let mut next = || {
        let draw = pool.draw(
            &small_rules(),
            &Usage::new(),
            &seen,
            0,
            DrawSeed::from_number(0),
        )?;
        Ok(ids(&draw).into_iter().all(|id| seen.insert(id)))
    };
    let short = DrawError::ShortType {
        task_type: "few".into(),
        needed: 5,
        available: 4,
    };
    assert_eq!([next(), next(), next()], [Ok(true), Ok(true), Err(short)]);
}

#[test]
fn a_cooldown_rests_an_item_until_it_has_passed() {
    let usage = Usage::from([(
        "t-0".into(),
        ItemUse {
            count: 1,
            last_unix_s: 1000,
        },
    )]);
    let possible = |reuse_cooldown_s, now| {
        let rules = DrawRules {
            reuse_cooldown_s,
            ..small_rules()
        };
        one_type(10)
            .draw(
                &rules,
                &usage,
                &HashSet::new(),
                now,
                DrawSeed::from_number(0),
            )
            .is_ok()
    };
    assert!(possible(None, 1000) && possible(Some(60), 1060));
    assert!(!possible(Some(60), 1059) && !possible(Some(u64::MAX), 1060));
}

#[test]
fn no_source_exceeds_its_share_of_a_type() {
    let rows = two_way_rows("t", "T", 100).into_iter().enumerate();
    let rows: Vec<_> = rows
        .map(|(n, row)| with(row, "source", n.min(4).to_string()))
        .collect();
    let pool = load(&small_pool(&rows), V5).unwrap();
    let rules = |share| DrawRules {
        max_source_share: Some(share),
        ..small_rules()
    };
    let drawn = ids(&draw(&pool, &rules(0.6), &Usage::new(), 0).unwrap());
    assert!((0..4).all(|n| drawn.contains(&format!("t-{n}"))));
    assert_eq!(pool.runway(&rules(0.6), &Usage::new()).draws_left, 12);
    assert_eq!(exhaust(&pool, &rules(0.6)).0, 12);
    let error = draw(&pool, &rules(0.59), &Usage::new(), 0).unwrap_err();
    assert_eq!(
        error,
        DrawError::FewSources {
            task_type: "t".into(),
            needed: 10,
            available: 9
        }
    );
}

#[test]
fn areas_and_weights_must_agree() {
    let plain = two_way_rows("t", "T", 10);
    let arts: Vec<_> = two_way_rows("u", "T", 10)
        .into_iter()
        .map(|r| with(r, "area", "arts"))
        .collect();
    let reason = |rows: &[Value]| {
        let pool = load(&small_pool(rows), V5).unwrap();
        let error = draw(&pool, &small_rules(), &Usage::new(), 0)
            .unwrap_err()
            .to_string();
        assert_eq!(
            pool.runway(&small_rules(), &Usage::new()).blocked.as_ref(),
            Some(&error)
        );
        error
    };
    says(
        reason(&arts),
        "area knowledge has a weight but no task type",
    );
    says(reason(&[plain, arts].concat()), "area arts gets 0 items");
}

#[test]
fn a_v4_draw_balances_categories_tiers_and_types() {
    let dir = generated(1, 3000);
    let draw = draw(
        &load(&dir, V4).unwrap(),
        &DrawRules::default(),
        &Usage::new(),
        0,
    )
    .unwrap();
    let rows = read(dir.path(), V4_FILE);
    let drawn = ids(&draw);
    let counts = |pointer| {
        let mut counts = BTreeMap::new();
        for row in rows
            .iter()
            .filter(|row| drawn.iter().any(|id| row["id"] == *id))
        {
            *counts
                .entry(row.pointer(pointer).unwrap().to_string())
                .or_insert(0) += 1;
        }
        counts.into_values().collect::<Vec<_>>()
    };
    assert_eq!(counts("/category"), [90; 10]);
    assert_eq!(counts("/tier"), [180, 146, 146, 135, 293]);
    assert_eq!(counts("/question/type"), [540, 180, 180]);
}

#[test]
fn a_v4_draw_fills_short_tiers_from_others_until_a_category_runs_out() {
    let pool = load(&generated(1, 200), V4).unwrap();
    let rules = DrawRules {
        v4_items_per_category: 20,
        ..DrawRules::default()
    };
    let (draws, _, error) = exhaust(&pool, &rules);
    assert_eq!(draws, 24);
    says(error, "category math_quant can supply 0 of the 20");
}

#[test]
fn rules_that_make_no_sense_are_refused_by_name() {
    let rules = DrawRules {
        max_source_share: Some(f64::NAN),
        ..small_rules()
    };
    says(
        draw(&one_type(10), &rules, &Usage::new(), 0).unwrap_err(),
        "`max_source_share`",
    );
    let rules = DrawRules {
        n_items: 1,
        ..small_rules()
    };
    says(
        draw(&one_type(10), &rules, &Usage::new(), 0).unwrap_err(),
        "2 items of part N",
    );
}
