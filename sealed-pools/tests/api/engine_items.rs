//! Generated and holdout items for engines.

use std::collections::HashSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use reax_protocol::engine::{Decision, Question};
use sealed_pools::DrawSeed;
use sealed_pools::engine::{Holdout, Items};
use serde_json::{Value, json};

fn items(seed: u64, vision: bool) -> Items {
    Items::new(&DrawSeed::from_number(seed), "model", vision)
}

fn holdout(text: &str) -> Result<Holdout, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    Holdout::read(file.path()).map_err(|error| error.to_string())
}

#[test]
fn text_items_have_the_published_mix_and_sizes_and_never_repeat() {
    let all = items(1, false).fresh(4000);
    let share = |is: fn(&Question) -> bool| all.iter().filter(|item| is(&item.question)).count();
    assert!((1880..2120).contains(&share(|question| matches!(
        question,
        Question::Choice { .. }
    ))));
    assert!((900..1100).contains(&share(|question| matches!(question, Question::Noul { .. }))));
    let options: HashSet<usize> = all.iter().map(|item| item.question.keys().len()).collect();
    assert_eq!(options, (2..=7).collect());
    let states: HashSet<String> = all.iter().map(|item| item.state.to_string()).collect();
    assert_eq!(states.len(), all.len());
    for state in states {
        assert!(
            state.len() <= 330 && (state.starts_with("\"[ref ") || state.starts_with("{\"ref\":"))
        );
    }
}

#[test]
fn matched_runs_are_equally_long_and_share_no_item() {
    let text = |item: &Decision| json!([item.state, item.question]).to_string();
    let spread = |runs: &[Vec<Decision>]| {
        let bytes = runs
            .iter()
            .map(|run| run.iter().map(|item| text(item).len()).sum::<usize>());
        bytes.clone().max().unwrap() as f64 / bytes.min().unwrap() as f64 - 1.0
    };
    for seed in 1..=5 {
        let runs = items(seed, false).matched(10, 128);
        assert_eq!(runs.iter().map(Vec::len).collect::<Vec<_>>(), [128; 10]);
        assert_eq!(
            runs.iter()
                .flatten()
                .map(text)
                .collect::<HashSet<_>>()
                .len(),
            1280
        );
        assert!(spread(&runs) < 0.01, "{}", spread(&runs));
        assert!(!runs[0][..16].is_sorted_by_key(|item| text(item).len()));
        let mut supply = items(seed, false);
        assert!(
            spread(&[(); 10].map(|()| supply.fresh(128))) > 0.03,
            "chance alone is uneven"
        );
    }
}

#[test]
fn a_seed_decides_the_items_and_the_public_ones_have_no_nonce() {
    assert_eq!(items(1, true).fresh(3), items(1, true).fresh(3));
    assert_ne!(items(1, false).fresh(3), items(2, false).fresh(3));
    assert!(
        Items::public(50, false)
            .iter()
            .all(|item| !item.state.to_string().contains("\"ref\""))
    );
}

#[test]
fn each_picture_is_a_new_small_png() {
    let all = items(1, true).fresh(150);
    let urls: HashSet<_> = all
        .iter()
        .map(|item| item.image.as_deref().unwrap())
        .collect();
    assert_eq!(urls.len(), all.len());
    for url in urls {
        let file = BASE64_STANDARD
            .decode(url.strip_prefix("data:image/png;base64,").unwrap())
            .unwrap();
        assert!(file.len() < 4096, "{}", file.len());
        let mut reader = png::Decoder::new(std::io::Cursor::new(file))
            .read_info()
            .unwrap();
        let mut pixels = vec![0; 320 * 240 * 3];
        let frame = reader.next_frame(&mut pixels).unwrap();
        assert_eq!(
            (frame.width, frame.height, frame.color_type),
            (320, 240, png::ColorType::Rgb)
        );
        assert!(pixels.iter().any(|&value| value < 200));
    }
}

#[test]
fn a_variant_changes_the_question_or_else_what_is_asked_about() {
    for vision in [false, true] {
        let probes = items(1, vision).probes(16);
        for (index, (base, variant)) in probes.bases.iter().zip(&probes.variants).enumerate() {
            let same_subject = (&base.state, &base.image) == (&variant.state, &variant.image);
            let same_question = base.question == variant.question;
            assert_eq!(
                (same_subject, same_question),
                (index % 2 == 0, index % 2 == 1)
            );
        }
    }
}

#[test]
fn a_holdout_reads_as_people_save_it_and_each_item_gets_a_nonce() {
    let noul = json!({"type": "noul", "instructions": "Is it?"});
    let wide = json!({"type": "score", "instructions": "", "criteria": vec!["level"; 20]});
    let rows = [
        json!({"id": 1, "state": {"ref": "own"}, "questions": {"a": noul, "b": wide}}),
        json!({"state": [1], "questions": {"q": noul}, "images": ["data:image/jpeg;base64,AAAA"]}),
    ];
    let holdout = holdout(&format!("\u{feff}{}\r\n\r\n{}\r\n", rows[0], rows[1])).unwrap();
    let count = |vision, options| holdout.fitting(vision, options).len();
    assert_eq!(
        [count(false, 26), count(false, 16), count(true, 26)],
        [2, 1, 1]
    );
    let twice = [&holdout.fitting(false, 16)[0].decision; 2];
    let [first, second]: [Decision; 2] = items(1, false).with_nonces(&twice).try_into().unwrap();
    assert_ne!(first.state["ref"], second.state["ref"]);
    assert_eq!(first.state["entries"], json!({"ref": "own"}));
}

#[test]
fn a_bad_holdout_row_is_named_by_line_and_field_and_not_quoted() {
    let good =
        json!({"state": "canary", "questions": {"q": {"type": "noul", "instructions": "canary"}}});
    let cases: [(&str, Value); 7] = [
        ("state", json!(7)),
        ("state", json!("canary".repeat(3000))),
        ("questions", json!({})),
        ("questions", json!({"q": {"type": "canary"}})),
        (
            "questions",
            json!({"q": {"type": "score", "instructions": "", "criteria": ["canary"]}}),
        ),
        ("images", json!(["http://canary"])),
        ("images", json!(["data:image/png;base64,canary!"])),
    ];
    for (field, value) in cases {
        let mut row = good.clone();
        row[field] = value;
        let error = holdout(&format!("{good}\n{row}\n")).err().unwrap();
        assert!(
            error.contains(&format!(":2: `{field}` must be")) && !error.contains("canary"),
            "{error}"
        );
    }
    assert!(holdout("\n").err().unwrap().contains("no rows"));
}
