//! Marks give a draw's scores again, an opening proves them, and the lottery finds false ones.

use std::collections::HashSet;

use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use sealed_pools::Evaluation::{V4, V5};
use sealed_pools::disclosure::{Lottery, Malformed, MarkedDraw, Mismatch, Stake};
use sealed_pools::*;
use serde_json::{Value, from_value, json};

use crate::support::*;

/// It has ties, failures and answers that are not sure.
fn untidy_answers(draw: &Draw, seed: u64) -> Answers {
    let mut dice = ChaCha8Rng::seed_from_u64(seed);
    let answer = |question: &Question| {
        let mut shares: Vec<_> = (0..question.option_count())
            .map(|_| f64::from(dice.random_range(1..4_u8)))
            .collect();
        shares[question.expected().unwrap()] += [0.0, 1.0, 40.0][dice.random_range(0..3)];
        let sum: f64 = shares.iter().sum();
        (dice.random_bool(0.97)).then(|| shares.iter().map(|share| share / sum).collect())
    };
    let questions = draw.items().iter().flat_map(|item| &item.questions);
    questions.map(answer).collect()
}

fn through_json(marked: &MarkedDraw) -> MarkedDraw {
    serde_json::from_str(&json!(marked).to_string()).unwrap()
}

#[test]
fn marks_give_every_figure_again_and_hold_no_text_of_an_item() {
    for evaluation in [V5, V4] {
        let pool = load(&generated(70, 1500), evaluation).unwrap();
        let rules = DrawRules::default();
        let real = draw(&pool, &rules, &Usage::new(), 0).unwrap();
        let [entry, bar] = [1, 2].map(|seed| untidy_answers(&real, seed));
        let marked = through_json(&real.marked(&[&entry, &bar]));
        assert_eq!(marked.validate(2, evaluation, &rules), Ok(()));
        assert_eq!(marked.root(1), real.marked(&[&bar]).root(0));
        assert_ne!(marked.root(0), marked.root(1));

        let blank = marked.blank_draw(evaluation, &ScoreRules::default());
        let [entry_marks, bar_marks] = [0, 1].map(|run| marked.answers(run));
        let figures = |draw: &Draw, entry, bar| {
            let score = draw.score(entry);
            let gains = [draw.gain(entry, bar), draw.competence_gain(entry, bar)];
            let mut exact = vec![
                score.total,
                score.public.unwrap_or(0.0),
                draw.top_hits(entry) as f64,
            ];
            exact.extend(
                score
                    .areas
                    .values()
                    .copied()
                    .chain(gains.map(|gain| gain.gain)),
            );
            (exact, gains[0].se)
        };
        let (exact, se) = figures(&real, &entry, &bar);
        let (again, se_again) = figures(&blank, &entry_marks, &bar_marks);
        assert!(
            exact.iter().zip(&again).all(|(a, b)| (a - b).abs() < 1e-9),
            "{exact:?} {again:?}"
        );
        assert!((se_again / se - 1.0).abs() < 0.1);

        let text = json!(marked).to_string();
        assert!(
            ids(&real)
                .iter()
                .all(|id| !text.contains(&format!("{id:?}")))
        );
        let keys = text
            .split(r#""keys":["#)
            .skip(1)
            .map(|rest| rest.split(']').next().unwrap());
        let is_stand_in = |key: &str| {
            ["a", "z", "yes", "no"].contains(&key)
                || key
                    .strip_prefix('m')
                    .is_some_and(|number| number.parse::<u8>().is_ok())
        };
        assert!(
            keys.flat_map(|keys| keys.split(','))
                .all(|key| is_stand_in(key.trim_matches('"')))
        );
    }
}

#[test]
fn the_same_answers_have_another_root_under_another_seed() {
    let pool = load(&generated(70, 1500), V5).unwrap();
    let first = draw(&pool, &DrawRules::default(), &Usage::new(), 0).unwrap();
    let second = pool
        .rebuild(&ids(&first), DrawSeed::from_number(1))
        .unwrap();
    let failed = Answers::new();
    assert_ne!(
        first.marked(&[&failed]).root(0),
        second.marked(&[&failed]).root(0)
    );
}

#[test]
fn an_opening_fits_only_its_own_row_options_and_answers() {
    let keys: Vec<_> = (0..40).map(|number| format!("key {number}")).collect();
    let keys: Vec<_> = keys.iter().map(String::as_str).collect();
    let rows: Vec<_> = (0..10)
        .map(|n| v5_row("wide", n, &[question(&keys, keys[n])]))
        .collect();
    let dir = small_pool(&rows);
    let pool = load(&dir, V5).unwrap();
    let real = draw(&pool, &small_rules(), &Usage::new(), 0).unwrap();
    let answers = untidy_answers(&real, 1);
    let marked = through_json(&real.marked(&[&answers]));
    let places: Vec<_> = (0..marked.item_count()).collect();
    let openings = real.open(&[&answers], &marked, &places);
    let lines = pool
        .lines(&PoolPaths::in_dir(dir.path()), &[0; 32], |_| true)
        .unwrap();
    let row_of = |id: &str| &lines.iter().find(|row| row.id == id).unwrap().line;
    assert_eq!(openings.len(), 16);
    let stand_ins = &mut disclosure::StandIns::default();
    for (place, (id, opening)) in openings.iter().enumerate() {
        let served = marked.check(place, row_of(id), opening, stand_ins).unwrap();
        assert!(real.items().contains(&served));
    }

    // A stand-in is a small number, which no list of keys gives away. No key may have two.
    let text = json!(marked).to_string();
    let quotes = text.split('"').filter_map(|quote| quote.strip_prefix('m'));
    let numbers: Vec<_> = quotes
        .filter_map(|rest| u64::from_str_radix(rest, 16).ok())
        .collect();
    assert!(numbers.iter().all(|&number| number < 0x100));
    let repeated = numbers
        .iter()
        .find(|one| numbers.iter().filter(|other| one == other).count() > 1);
    let split = text.replacen(&format!(r#""m{:x}""#, repeated.unwrap()), r#""m99""#, 1);
    let split: disclosure::MarkedDraw = serde_json::from_str(&split).unwrap();
    let stand_ins = &mut disclosure::StandIns::default();
    let mut checked = (openings.iter().enumerate())
        .map(|(place, (id, opening))| split.check(place, row_of(id), opening, stand_ins));
    assert!(checked.any(|item| matches!(item, Err(Mismatch::Shape))));

    let is_wide = |(id, opening): &(String, disclosure::Opening)| {
        id.starts_with("wide") && opening.answers[0][0].is_some()
    };
    let place = openings.iter().position(is_wide).unwrap();
    let (id, opening) = &openings[place];
    let check = |row: &str, pointer: &str, value: Value| {
        let mut opening = json!(opening);
        *opening.pointer_mut(pointer).unwrap() = value;
        marked
            .check(
                place,
                row,
                &from_value(opening).unwrap(),
                &mut Default::default(),
            )
            .err()
    };
    let row = row_of(id);
    let salt = json!(opening)["salt"].take();
    assert!(matches!(
        check(&row.replace("Pick", "Take"), "/salt", salt.clone()),
        Some(Mismatch::Item)
    ));
    assert!(matches!(
        check(&row.replace("knowledge", "arts"), "/salt", salt.clone()),
        Some(Mismatch::Shape)
    ));
    assert!(matches!(check("{", "/salt", salt), Some(Mismatch::Row(_))));
    assert!(matches!(
        check(row, "/served/0", json!([99; 26].as_slice())),
        Some(Mismatch::Item)
    ));
    assert!(matches!(
        check(row, "/answers/0/0/0", json!(0.123)),
        Some(Mismatch::Marks)
    ));
}

#[test]
fn marks_that_no_draw_could_give_are_refused() {
    let pool = load(&small_pool(&two_way_rows("easy", "T", 10)), V5).unwrap();
    let real = draw(&pool, &small_rules(), &Usage::new(), 0).unwrap();
    let marked = json!(real.marked(&[&untidy_answers(&real, 1)]));
    let validate = |change: fn(&mut Vec<Value>)| {
        let mut marked = marked.clone();
        change(marked["items"].as_array_mut().unwrap());
        from_value::<MarkedDraw>(marked)
            .unwrap()
            .validate(1, V5, &small_rules())
    };
    assert_eq!(validate(|_| {}), Ok(()));
    assert_eq!(
        validate(|items| items[1] = items[0].clone()),
        Err(Malformed::Order)
    );
    assert_eq!(validate(|items| drop(items.pop())), Err(Malformed::Quotas));
    assert_eq!(
        validate(|items| items[0]["runs"][0]["marks"] = json!([])),
        Err(Malformed::Item)
    );
    assert_eq!(
        validate(|items| items[0]["shape"]["questions"][0]["expected"] = 9.into()),
        Err(Malformed::Item)
    );
    let with_gold = |items: &mut Vec<Value>| {
        let mut types = items
            .iter_mut()
            .filter_map(|item| item["shape"]["class"].get_mut("v5"));
        types.next().unwrap()["gold"] = true.into();
    };
    assert_eq!(validate(with_gold), Err(Malformed::TaskType));
}

/// Whether the entry and the holder have an item right.
type Truth = [bool; 2];

/// Gives the false marks for an item that it would change.
type Forgery = (&'static str, fn(Truth) -> Option<Truth>);

const FORGERIES: [Forgery; 4] = [
    ("the entry's wrong answers", |[entry, holder]| {
        (!entry).then_some([true, holder])
    }),
    ("the holder's right answers", |[entry, holder]| {
        holder.then_some([entry, false])
    }),
    ("the holder's leads, made ties", |truth| {
        (truth == [false, true]).then_some([true, true])
    }),
    ("the holder's leads, turned round", |truth| {
        (truth == [false, true]).then_some([true, false])
    }),
];

/// Two equal models that agree on most items, with false marks for a gain of 3 points. Gives the
/// marks, and the places of the false ones.
fn forged(real: &Draw, forgery: Forgery, dice: &mut ChaCha8Rng) -> (MarkedDraw, HashSet<usize>) {
    let truth = |_| {
        let entry = dice.random_bool(0.7);
        [
            entry,
            if dice.random_bool(0.3) {
                dice.random_bool(0.7)
            } else {
                entry
            },
        ]
    };
    let mut marks: Vec<Truth> = real.items().iter().map(truth).collect();
    let answers_of = |marks: &[Truth]| {
        [0, 1].map(|run| {
            let mut marks = marks.iter();
            answers(real.items(), |_| marks.next().unwrap()[run])
        })
    };
    let gain = |marks: &[Truth]| {
        let [entry, holder] = answers_of(marks).map(|answers| real.score(&answers).total);
        entry - holder
    };
    let wanted = gain(&marks) + 3.0;
    let mut order: Vec<_> = (0..marks.len())
        .filter(|&index| !real.items()[index].id.starts_with("v4-"))
        .collect();
    order.shuffle(dice);
    let mut false_ids = HashSet::new();
    for index in order {
        if let Some(false_marks) = forgery.1(marks[index]) {
            marks[index] = false_marks;
            false_ids.insert(real.items()[index].id.clone());
            if gain(&marks) >= wanted {
                break;
            }
        }
    }
    assert!((wanted..wanted + 1.0).contains(&gain(&marks)));
    let [entry, holder] = answers_of(&marks);
    let marked = real.marked(&[&entry, &holder]);
    let places: Vec<_> = (0..marked.item_count()).collect();
    let ids = real
        .open(&[&entry, &holder], &marked, &places)
        .into_iter()
        .enumerate();
    let false_places = ids
        .filter(|(_, (id, _))| false_ids.contains(id))
        .map(|(place, _)| place);
    (marked, false_places.collect())
}

/// With the published quotas and panel. `--no-capture` shows the rates.
#[test]
fn a_gain_that_is_forged_by_3_points_is_caught_nine_times_in_ten_by_under_1_percent_of_the_pool() {
    const HASHES: usize = 1000;
    const OPENED: usize = 150;
    let dir = generated(1000, 3000);
    let mut config = read(dir.path(), "v51.config.json");
    config[0]["pool_version"] = "v0.1".into();
    write(dir.path(), "v51.config.json", &config);
    std::fs::remove_file(PoolPaths::in_dir(dir.path()).default_panel()).unwrap();
    let pool = load(&dir, V5).unwrap();
    assert!(
        pool.item_count() <= 18_000 && OPENED * 100 < pool.item_count(),
        "{pool:?}"
    );
    let draws = [1, 2].map(|seed| draw(&pool, &DrawRules::default(), &Usage::new(), seed).unwrap());
    let rules = ScoreRules::default();
    let mut dice = ChaCha8Rng::seed_from_u64(1);
    for forgery in FORGERIES {
        let forged = draws
            .each_ref()
            .map(|real| forged(real, forgery, &mut dice));
        let lottery = Lottery::new(&forged.each_ref().map(|(marked, _)| Stake {
            marked,
            evaluation: V5,
            rules: &rules,
            entry: 0,
            bar: Some(1),
        }));
        let is_caught = |block: &usize| {
            let chosen = lottery.choose(&block.to_string(), OPENED);
            assert_eq!(chosen.iter().flatten().count(), OPENED);
            (chosen.iter().zip(&forged)).any(|(places, (_, false_places))| {
                places.iter().any(|place| false_places.contains(place))
            })
        };
        let caught = (0..HASHES).filter(is_caught).count();
        let false_marks: usize = forged.iter().map(|(_, places)| places.len()).sum();
        println!(
            "{}: {false_marks} false items, caught under {caught} of {HASHES} hashes",
            forgery.0
        );
        assert!(caught * 10 >= HASHES * 9, "{}: {caught}", forgery.0);
    }
}
