//! Loading the owner's files: what is refused, and that no refusal gives an item away.

use std::fs;

use sealed_pools::Evaluation::{V4, V5};
use sealed_pools::{Pool, PoolError, PoolPaths, ScoreRules, Usage};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::*;

const CANARY: &str = "canary";

fn good_pool() -> TempDir {
    small_pool(&two_way_rows("t", "T", 10))
}

#[track_caller]
fn assert_discreet(error: &PoolError) {
    assert!(!format!("{error} {error:?}").contains(CANARY), "{error:?}");
}

#[test]
fn a_bad_v5_row_is_named_by_file_line_and_field() {
    let good = with(two_way_rows("t", "T", 1).remove(0), "id", CANARY);
    let asking = |keys: &[&str], expected| json!([question(keys, expected)]);
    let too_many: Vec<_> = (0..256).map(|n| n.to_string()).collect();
    let too_many: Vec<_> = too_many.iter().map(String::as_str).collect();
    for (field, value, message) in [
        ("id", json!(""), "`id` must be a non-empty string"),
        ("id", json!("t-0"), "the same `id` as line 1"),
        ("tier", json!(CANARY), "`tier` must be mirror"),
        ("part", json!("N"), "`part` must be T in this file"),
        ("area", json!(CANARY), "`area` must be one of knowledge"),
        (
            "area",
            json!("arts"),
            "`area` must be the same in all rows of type \"t\"",
        ),
        ("gold", json!(true), "`gold` must be the same in all rows"),
        ("gold", json!(CANARY), "`gold` must be true or false"),
        (
            "idk",
            json!(true),
            "`idk` must be true for task type omniscience and for no other",
        ),
        ("task_type", json!("omniscience"), "`idk` must be true"),
        (
            "task_type",
            json!("wildguard"),
            "`questions` must be three, keyed yes and no",
        ),
        (
            "questions",
            json!([]),
            "`questions` must be a non-empty list",
        ),
        (
            "questions",
            json!([CANARY]),
            "questions[0]: not a JSON object",
        ),
        (
            "questions",
            asking(&["a"], "a"),
            "questions[0]: `criteria` must be 2 to 255 options",
        ),
        (
            "questions",
            asking(&too_many, "0"),
            "questions[0]: `criteria` must be 2 to 255 options",
        ),
        (
            "questions",
            asking(&["a", "b"], CANARY),
            "questions[0]: `expected` must be the key",
        ),
    ] {
        let rows = [
            two_way_rows("t", "T", 1).remove(0),
            with(good.clone(), field, value),
        ];
        let error = load(&small_pool(&rows), V5).unwrap_err();
        says(&error, &format!("v51.T.jsonl:2: {message}"));
        assert_discreet(&error);
    }
    let abstains = v5_row("omniscience", 0, &[question(&["a", "b"], "idk")]);
    says(
        load(&small_pool(&[abstains]), V5).unwrap_err(),
        "never an offered `idk`",
    );
}

#[test]
fn no_field_of_any_row_is_quoted_whatever_it_holds() {
    let dir = good_pool();
    let mut refusals = 0;
    for file in ["v51.T.jsonl", V4_FILE, "v51.config.json"] {
        let rows = read(dir.path(), file);
        let row = if file.ends_with("l") {
            with(rows[0].clone(), "id", CANARY)
        } else {
            rows[0].clone()
        };
        for field in row
            .as_object()
            .unwrap()
            .keys()
            .map(String::as_str)
            .chain([CANARY])
        {
            for value in [
                json!(CANARY),
                json!([CANARY]),
                json!({CANARY: CANARY}),
                Value::Null,
            ] {
                write(dir.path(), file, &[with(row.clone(), field, value)]);
                refusals += load(&dir, V5).err().inspect(assert_discreet).iter().count();
            }
        }
        write(dir.path(), file, &rows);
    }
    assert!(refusals > 50, "{refusals}");
}

#[test]
fn debug_output_shows_no_item() {
    let rows = (0..10).map(|n| v5_row(CANARY, n, &[question(&[CANARY, "b"], "b")]));
    let rows: Vec<_> = rows.map(|row| with(row, "state", CANARY)).collect();
    let pool = load(&small_pool(&rows), V5).unwrap();
    let draw = draw(&pool, &small_rules(), &Usage::new(), 0).unwrap();
    assert!(!format!("{pool:?} {draw:?} {:?}", draw.items()).contains(CANARY));
}

#[test]
fn an_id_may_not_recur_in_another_file() {
    let dir = good_pool();
    write(
        dir.path(),
        V4_FILE,
        &[v4_row("t-3", "noul", Value::Null, "no")],
    );
    let error = load(&dir, V5).unwrap_err();
    says(&error, "sealed.jsonl:1: the same `id` as ");
    says(&error, "v51.T.jsonl:4");
}

#[test]
fn a_file_that_others_can_read_is_refused_with_the_remedy() {
    for file in ["v51.T.jsonl", "v51.N.jsonl", "v51.config.json", V4_FILE] {
        let dir = good_pool();
        for folder in ["", "generalist", "generalist/sealed"] {
            set_mode(&dir.path().join(folder), 0o755);
        }
        let path = dir.path().join(file);
        set_mode(&path, 0o640);
        says(
            load(&dir, V5).unwrap_err(),
            &format!("chmod 600 {}", path.display()),
        );

        set_mode(&dir.path().join("generalist"), 0o700);
        assert_eq!(load(&dir, V5).is_ok(), file == V4_FILE);
    }
}

#[test]
fn a_private_folder_does_not_cover_a_link_that_leads_out_of_it() {
    let dir = good_pool();
    let elsewhere = TempDir::new().unwrap();
    let target = write(elsewhere.path(), "rows.jsonl", &read(dir.path(), V4_FILE));
    set_mode(&target, 0o644);
    set_mode(&dir.path().join("generalist"), 0o700);
    fs::remove_file(dir.path().join(V4_FILE)).unwrap();
    std::os::unix::fs::symlink(target, dir.path().join(V4_FILE)).unwrap();
    assert!(matches!(load(&dir, V4), Err(PoolError::Exposed { .. })));
}

#[test]
fn the_clean_v4_file_wins_and_the_mirror_is_checked_but_not_drawn() {
    let dir = good_pool();
    let row = |id| v4_row(id, "noul", Value::Null, "no");
    write(
        dir.path(),
        "generalist/sealed/sealed.clean.jsonl",
        &[row("a"), row("b")],
    );
    write(
        dir.path(),
        "generalist/sealed/sealed.mirror.jsonl",
        &[row("c")],
    );
    assert_eq!(load(&dir, V4).unwrap().item_count(), 2);
    write(
        dir.path(),
        "generalist/sealed/sealed.mirror.jsonl",
        &[row("c"), row("c")],
    );
    says(load(&dir, V4).unwrap_err(), "sealed.mirror.jsonl:2");
}

#[test]
fn an_unusable_v4_row_refuses_only_a_pool_that_could_draw_it() {
    let dir = good_pool();
    let load_with = |tier, evaluation| {
        let unusable = with(
            v4_row("one", "choice", json!({"a": "only"}), "b"),
            "tier",
            tier,
        );
        write(
            dir.path(),
            V4_FILE,
            &[v4_row("good", "noul", Value::Null, "no"), unusable],
        );
        load(&dir, evaluation)
    };
    assert_eq!(load_with("new_domain", V5).unwrap().item_count(), 31);
    says(
        load_with("new_domain", V4).unwrap_err(),
        "sealed.jsonl:2: `criteria`",
    );
    says(
        load_with("same_family", V5).unwrap_err(),
        "sealed.jsonl:2: `criteria`",
    );
    says(
        load_with("no_tier", V5).unwrap_err(),
        "sealed.jsonl:2: `tier`",
    );
}

#[test]
fn part_n_may_be_absent_only_without_weight() {
    let dir = good_pool();
    fs::remove_file(dir.path().join("v51.N.jsonl")).unwrap();
    says(load(&dir, V5).unwrap_err(), "v51.N.jsonl");
    let rules = ScoreRules {
        w_n: 0.0,
        ..ScoreRules::default()
    };
    let pool = Pool::load(&PoolPaths::in_dir(dir.path()), V5, &rules).unwrap();
    let draw = draw(&pool, &small_rules(), &Usage::new(), 0).unwrap();
    let score = draw.score(&answers(draw.items(), |_| true));
    assert_eq!((Some(score.total), score.n_eq), (score.t_eq, None));
}

#[test]
fn the_panel_is_the_named_file_or_the_pools_own_or_built_in() {
    let dir = good_pool();
    let mut paths = PoolPaths::in_dir(dir.path());
    let perfect_t = |paths: &PoolPaths| {
        let pool = Pool::load(paths, V5, &ScoreRules::default())?;
        let draw = draw(&pool, &small_rules(), &Usage::new(), 0).unwrap();
        Ok::<_, PoolError>(draw.score(&answers(draw.items(), |_| true)).t_eq)
    };
    let panel = |version, mean| {
        let part = json!({"mean": mean, "sd": 16.539081});
        [json!({"pool_version": version, "T": part, "N": part})]
    };
    let built_in = 23.4973 + 16.539081 * (100.0 - 58.443470442129176) / 19.08197856407689;
    near(perfect_t(&paths).unwrap(), built_in);
    write(dir.path(), "v51.panel.json", &panel("v0.1", 100));
    near(perfect_t(&paths).unwrap(), 23.4973);
    paths.panel = Some(write(dir.path(), "named.json", &panel("v0.1", 90)));
    near(perfect_t(&paths).unwrap(), 33.4973);
    write(dir.path(), "named.json", &panel("v0.2", 90));
    says(
        perfect_t(&paths).unwrap_err(),
        "named.json: `pool_version` must equal",
    );
}

#[test]
fn another_version_has_no_built_in_panel() {
    let dir = generated(1, 0);
    fs::remove_file(dir.path().join("v51.panel.json")).unwrap();
    assert!(matches!(load(&dir, V5), Err(PoolError::NoPanel(_))));
}
