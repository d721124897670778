//! Items that share a passage or a `group`, and near-duplicates.

use std::collections::HashSet;

use sealed_pools::Evaluation::{V4, V5};
use sealed_pools::{Draw, DrawError, DrawRules, DrawSeed, Pool, Usage};
use serde_json::{Value, json};

use crate::support::*;

/// Type `t`, whose rows are changed in threes. `change` gets the row's number.
fn in_threes(groups: usize, change: impl Fn(Value, usize) -> Value) -> Pool {
    let rows = two_way_rows("t", "T", 3 * groups).into_iter().zip(0..);
    let rows: Vec<_> = rows.map(|(row, number)| change(row, number)).collect();
    load(&small_pool(&rows), V5).unwrap()
}

fn with_passage(row: Value, number: usize) -> Value {
    with(row, "state", format!("Passage {}", number / 3))
}

fn asking(mut row: Value, instructions: String) -> Value {
    row["questions"][0]["instructions"] = instructions.into();
    row
}

/// Which threes the draw's items of type `t` come from.
fn threes(draw: &Draw) -> HashSet<usize> {
    let ids = ids(draw);
    let numbers = ids.iter().filter_map(|id| id.strip_prefix("t-"));
    numbers.map(|n| n.parse::<usize>().unwrap() / 3).collect()
}

/// Whether none of 20 draws has two items of one three.
fn keeps_apart(pool: &Pool) -> bool {
    let draw = |seed| draw(pool, &small_rules(), &Usage::new(), seed).unwrap();
    (0..20).all(|seed| threes(&draw(seed)).len() == 10)
}

#[test]
fn a_draw_takes_one_item_of_a_passage_wherever_it_stands() {
    assert!(keeps_apart(&in_threes(12, with_passage)));
    assert!(keeps_apart(&in_threes(12, |row, n| {
        let spelling = ["A long  Story", "a long story", " A LONG STORY"][n % 3];
        with(
            row,
            "state",
            json!({"text": format!("{spelling} {}", n / 3)}),
        )
    })));
    for separator in ["\n", " "] {
        assert!(keeps_apart(&in_threes(12, |row, n| {
            let lines = [
                format!("Premise: {} people sit at a table.", n / 3),
                format!(
                    "Hypothesis: at this very moment there are {n} people who are eating their lunch."
                ),
                "How does the hypothesis relate to the premise?".into(),
            ];
            asking(row, lines.join(separator))
        })));
    }
}

#[test]
fn a_draw_takes_one_item_of_a_named_group_and_a_source_id_names_none() {
    assert!(keeps_apart(&in_threes(12, |row, n| with(
        row,
        "group",
        n / 3
    ))));
    let named = |row, n| with(with(row, "state", n), "group", format!("g{}", n / 3));
    assert!(keeps_apart(&in_threes(12, named)));
    let none = [json!(null), json!("")]
        .map(|name| in_threes(12, |row, _| with(row, "group", name.clone())));
    let sourced = in_threes(12, |row, n| with(row, "source_id", n / 3));
    for pool in none.iter().chain([&sourced]) {
        assert!(pool.group_sizes().is_empty() && !keeps_apart(pool));
    }
}

#[test]
fn a_text_that_a_whole_type_has_is_no_passage() {
    let state = in_threes(12, |row, _| with(row, "state", "You are a careful clerk."));
    let preamble = "Below are two versions of the same four lines of verse. Which is the original?";
    for pool in [state, in_threes(12, |row, _| asking(row, preamble.into()))] {
        assert!(pool.group_sizes().is_empty());
    }
}

#[test]
fn a_group_and_a_passage_join_their_items() {
    let pool = in_threes(12, |row, n| with(with_passage(row, n), "group", n / 2));
    assert_eq!(pool.group_sizes(), [6; 6]);
}

#[test]
fn a_group_reaches_across_task_types() {
    let rows = ["s", "t"].map(|name| two_way_rows(name, "T", 10).into_iter().zip(0..));
    let rows = rows.into_iter().flatten();
    let rows: Vec<_> = rows
        .map(|(row, n)| with(row, "state", format!("Passage {n}")))
        .collect();
    let pool = load(&small_pool(&rows), V5).unwrap();
    for seed in 0..20 {
        let ids = ids(&draw(&pool, &small_rules(), &Usage::new(), seed).unwrap());
        let numbers = ids.iter().filter(|id| id.len() == 3).map(|id| &id[2..]);
        assert_eq!(numbers.collect::<HashSet<_>>().len(), 10);
    }
}

#[test]
fn an_entrys_next_draw_avoids_the_groups_of_its_last_for_as_long_as_it_can() {
    for (groups, met_again) in [(20, 0), (14, 6)] {
        let pool = in_threes(groups, with_passage);
        let first = draw(&pool, &small_rules(), &Usage::new(), 1).unwrap();
        let excluded = ids(&first).into_iter().collect();
        let seed = DrawSeed::from_number(2);
        let second = pool.draw(&small_rules(), &Usage::new(), &excluded, 0, seed);
        let second = threes(&second.unwrap());
        assert_eq!(second.len(), 10);
        assert_eq!(second.intersection(&threes(&first)).count(), met_again);
    }
}

#[test]
fn too_few_groups_give_no_draw_and_no_runway() {
    let pool = in_threes(9, with_passage);
    let error = draw(&pool, &small_rules(), &Usage::new(), 1).unwrap_err();
    assert!(matches!(error, DrawError::FewGroups { available: 9, .. }));
    assert_eq!(pool.runway(&small_rules(), &Usage::new()).draws_left, 0);
    let runway = in_threes(10, with_passage).runway(&small_rules(), &Usage::new());
    assert_eq!(runway.draws_left, 36);
}

#[test]
fn public_items_and_v4_draws_keep_groups_apart_too() {
    let dir = generated(20, 1200);
    let mut rows = read(dir.path(), V4_FILE);
    for (number, row) in rows.iter_mut().enumerate() {
        // Rows take the ten categories in turn.
        row["group"] = format!("{}-{}", number % 10, number / 60).into();
    }
    write(dir.path(), V4_FILE, &rows);
    let rules = DrawRules {
        t_items: 18,
        n_items: 12,
        min_per_type: 1,
        v4_items_per_category: 15,
        ..DrawRules::default()
    };
    for evaluation in [V4, V5] {
        let pool = load(&dir, evaluation).unwrap();
        let ids = ids(&draw(&pool, &rules, &Usage::new(), 1).unwrap());
        let drawn = rows
            .iter()
            .filter(|row| ids.iter().any(|id| row["id"] == **id));
        let groups: Vec<_> = drawn.map(|row| row["group"].as_str()).collect();
        assert!(groups.len() >= 90);
        assert_eq!(HashSet::<_>::from_iter(&groups).len(), groups.len());
    }
}

#[test]
fn without_groups_a_pool_draws_as_if_no_item_shared_anything() {
    let drawn = |pool: Pool| ids(&draw(&pool, &small_rules(), &Usage::new(), 3).unwrap());
    let plain = drawn(in_threes(12, |row, _| row));
    assert_eq!(drawn(in_threes(12, with_passage).without_groups()), plain);
    assert_ne!(drawn(in_threes(12, with_passage)), plain);
}

#[test]
fn near_duplicates_are_found_through_a_shared_template_unless_they_are_one_group() {
    let template = (0..150).map(|n| format!("rule{n} ")).collect::<String>();
    let story = |number: usize| {
        (0..30)
            .map(|n| format!("w{number}x{n} "))
            .collect::<String>()
    };
    let row = |(number, row): (usize, Value)| {
        let text = match number {
            1 => story(0).replace("w0x15", "another"),
            3 => story(2).to_uppercase() + "!",
            5 => story(4),
            // Half of it is like another's.
            7 => story(6)[..100].to_owned() + &story(7)[100..],
            _ => story(number),
        };
        let row = with(row, "state", format!("{template}{text}"));
        asking(row, "Is it allowed?".into())
    };
    let mut rows: Vec<_> = two_way_rows("t", "T", 300)
        .into_iter()
        .enumerate()
        .map(row)
        .collect();
    for number in [8, 9] {
        rows[number] = asking(
            with(rows[number].clone(), "state", Value::Null),
            "Is 7 odd?".into(),
        );
    }
    let pool = load(&small_pool(&rows), V5).unwrap();
    let of_type = |left_out: &[&str]| {
        let left_out = left_out.iter().map(|id| id.to_string()).collect();
        let mut sets = pool.near_duplicates(&left_out).unwrap();
        sets.retain(|set| set[0].starts_with("t-"));
        sets
    };
    assert_eq!(
        of_type(&[]),
        [["t-0", "t-1"], ["t-2", "t-3"], ["t-8", "t-9"]]
    );
    assert_eq!(of_type(&["t-1", "t-8"]), [["t-2", "t-3"]]);
}
