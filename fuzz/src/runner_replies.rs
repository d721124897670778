//! The runner's answers (`a`), inspection (`i`) and fingerprints, as lines (`f`) or as bare numbers (`n`),
//! through to scores, admission and the copy checks.

use std::sync::LazyLock;

use reax_jobs::model::{Questions, Replies, digest, largest_difference};
use reax_jobs::sandbox::Ending;
use reax_protocol::fingerprint;
use reax_protocol::fingerprint::{Fingerprint, Hashes, PART_VALUES, PROBE_QUESTIONS, Part, Sha256};
use reax_protocol::inspect::{Inspection, MANIFEST_FILE};
use reax_rules::model::admission::{self, Listing, MANIFEST_SCHEMA};
use reax_rules::model::copies::answers::{Agreement, Logits};
use reax_rules::model::copies::{Comparison, CopyChecker, CopyRules, Relation, nearest};
use reax_rules::{CATEGORY, Hotkey, State};
use sealed_pools::{Draw, DrawSeed, Pool, PoolPaths, ScoreRules};
use serde_json::{Value, json};

use crate::commitments::{model, snapshot, take_in};
use crate::support::{assert_probabilities, assert_round_trip, input, scratch, sections, write};

/// Stands for the zeros that fill a part after this many values, or inputs would be mostly filling.
const FILLING: (u8, usize) = (b'~', 4);
const MAX_PARTS: usize = 64;
const LOGITS: usize = 7;
/// The option counts of each item's questions.
const ITEMS: [(&str, &[usize]); 4] = [
    ("plain", &[2]),
    ("plain", &[4]),
    ("omniscience", &[2]),
    ("wildguard", &[2, 2, 2]),
];

static DRAW: LazyLock<Draw> = LazyLock::new(draw);
static QUESTIONS: LazyLock<Questions> = LazyLock::new(|| Questions::of(DRAW.items()));
static HOTKEY: LazyLock<Hotkey> = LazyLock::new(|| Hotkey::from_account(&[1; 32]));
static STATE: LazyLock<State> = LazyLock::new(|| {
    let mut state = State::default();
    take_in(&mut state, &snapshot(100, &["a", "b", "c", "d"].map(model)));
    state
});

pub fn run(input: &[u8]) -> bool {
    match input {
        [b'a', lines @ ..] => answers(lines),
        [b'f', rest @ ..] => fingerprints(rest).is_some_and(|models| check_copies(&models)),
        [b'n', rest @ ..] => {
            let models = sections(rest).into_iter().zip(0..).map(from_numbers);
            models
                .collect::<Option<Vec<_>>>()
                .is_some_and(|models| check_copies(&models))
        }
        [b'i', line @ ..] => {
            serde_json::from_slice(line).is_ok_and(|inspection| admit(&inspection))
        }
        _ => false,
    }
}

fn draw() -> Draw {
    let question = |&count: &usize| {
        let keys = ["yes", "no", "c", "d"].into_iter().take(count);
        json!({"criteria": keys.map(|key| (key, key)).collect::<Value>(), "expected": "yes"})
    };
    let rows = ITEMS.iter().enumerate().map(|(id, &(task_type, counts))| {
        let row = json!({
            "id": id.to_string(), "tier": "mirror", "part": "T", "area": "arts", "gold": false,
            "task_type": task_type, "idk": task_type == "omniscience",
            "questions": counts.iter().map(question).collect::<Value>(),
        });
        format!("{row}\n")
    });
    let areas = json!({"knowledge": 0, "language": 0, "retrieval": 0, "tools": 0, "arts": 1});
    write(
        "draw/v51.config.json",
        json!({"pool_version": "1", "hf_areas": areas}).to_string(),
    );
    write("draw/v51.T.jsonl", rows.collect::<String>());
    write("draw/generalist/sealed/sealed.jsonl", "");
    let rules = ScoreRules {
        resamples: 4,
        w_n: 0.0,
        ..ScoreRules::default()
    };
    let pool = Pool::load_unscaled(&PoolPaths::in_dir(&scratch().join("draw")), &rules).unwrap();
    let ids: Vec<_> = (0..ITEMS.len()).map(|id| id.to_string()).collect();
    pool.rebuild(&ids, DrawSeed::from_number(0)).unwrap()
}

fn option_counts() -> impl Iterator<Item = usize> {
    DRAW.items()
        .iter()
        .flat_map(|item| &item.questions)
        .map(|question| question.option_count())
}

fn answers(lines: &[u8]) -> bool {
    let mut replies = Replies::to(&QUESTIONS);
    let on_progress = |prompts| assert!(prompts <= QUESTIONS.asked());
    let mut lines = lines.split(|&byte| byte == b'\n');
    let is_whole = lines.all(|line| replies.accept(line, on_progress).is_some());
    let ending = if is_whole {
        Ending::Exited(0)
    } else {
        Ending::OutputRefused
    };
    let Ok(answered) = replies.finish(ending) else {
        return false;
    };
    let answers = answered.into_answers();
    assert!(is_whole && answers.len() == QUESTIONS.asked());
    for (answer, count) in answers.iter().zip(option_counts()) {
        if let Some(probabilities) = answer {
            assert_probabilities(probabilities, 1e-9);
        }
        assert!(
            answer
                .as_ref()
                .is_none_or(|probabilities| probabilities.len() == count)
        );
    }
    let even = option_counts()
        .map(|count| Some(vec![1.0 / count as f64; count]))
        .collect();
    assert!((0.0..=1.0).contains(&largest_difference(&answers, &even)));
    assert_round_trip(&DRAW.score(&answers));
    assert_round_trip(&DRAW.gain(&answers, &even));
    assert_round_trip(&DRAW.competence_gain(&answers, &even));
    // Twins are told only from many questions.
    let many = Logits::of_draw(&answers.iter().cycle().take(64).cloned().collect());
    assert!(Agreement::of(None, &many, &many).is_none_or(|agreement| agreement.distance < 1e-6));
    true
}

fn fingerprints(input: &[u8]) -> Option<Vec<Fingerprint>> {
    let pieces: Vec<_> = input.splitn(MAX_PARTS, |&byte| byte == FILLING.0).collect();
    let zeros = ",0".repeat(PART_VALUES - FILLING.1);
    let read = |line: &&[u8]| {
        let reply: fingerprint::Reply = serde_json::from_slice(line).ok()?;
        reply.ok().filter(Fingerprint::is_well_formed)
    };
    sections(&pieces.join(zeros.as_bytes()))
        .iter()
        .map(read)
        .collect()
}

/// Few changes to a line leave it JSON, so the copy checks would see few odd numbers without this.
///
/// The numbers are BF16: some logits, which the answers repeat, and then each part's first values.
fn from_numbers((bytes, number): (&[u8], u16)) -> Option<Fingerprint> {
    let value = |&[high, low]: &[u8; 2]| f32::from_be_bytes([high, low, 0, 0]);
    let values: Vec<_> = bytes.as_chunks().0.iter().map(value).collect();
    let (logits, parts) = values.split_at_checked(LOGITS)?;
    let part =
        |first: &[f32]| Part::try_from([first, &[0.0; PART_VALUES - FILLING.1]].concat()).ok();
    let parts: Vec<_> = parts
        .chunks_exact(FILLING.1)
        .take(MAX_PARTS)
        .map(part)
        .collect::<Option<_>>()?;
    let [embedding, blocks @ .., head] = parts.as_slice() else {
        return None;
    };
    let answer = |question: usize| {
        let answer = std::array::from_fn(|option| logits[(question + option) % LOGITS]);
        Some(answer).filter(|logits| logits.iter().all(|logit| logit.is_finite()))
    };
    let mut hash = Sha256::default();
    hash.0[..2].copy_from_slice(&number.to_le_bytes());
    Some(Fingerprint {
        hashes: Hashes {
            named: hash,
            unnamed: hash,
            backbone: hash,
        },
        has_usual_tokenizer: true,
        has_early_rope_switch: false,
        embedding: embedding.clone(),
        layers: blocks.as_chunks().0.into(),
        head: head.clone(),
        answers: (0..PROBE_QUESTIONS).map(answer).collect(),
    })
}

/// Takes a base, the earlier models, and the model that is checked for copies.
fn check_copies(models: &[Fingerprint]) -> bool {
    let [base, earlier @ .., later] = models else {
        return false;
    };
    assert!(
        later
            .answers
            .iter()
            .flatten()
            .flatten()
            .all(|logit| logit.is_finite())
    );
    let rules = CopyRules::default();
    assert_eq!(
        Comparison::of(base, later, later, &rules).relation,
        Relation::Copy
    );
    assert!(nearest(later, earlier.iter().chain([base]).enumerate()).is_some());

    let mut entries = STATE.model.entries.values();
    let mut checker = CopyChecker::new(
        &STATE.model,
        &rules,
        entries.next_back().unwrap(),
        later,
        base,
        false,
    );
    for (entry, theirs) in entries.zip(earlier) {
        assert_finite(base, theirs, later);
        checker.compare(entry, theirs, base);
    }
    for flag in checker.finish().flags {
        assert!(!flag.contains("NaN") && !flag.contains("inf"), "{flag}");
    }
    true
}

/// A figure that is not a number fails every threshold, and so would pass for independence.
fn assert_finite(base: &Fingerprint, earlier: &Fingerprint, later: &Fingerprint) {
    let found = Comparison::of(base, earlier, later, &CopyRules::default());
    if let Some(weights) = found.weights {
        let figures = [
            weights.cosine,
            weights.share,
            weights.share_error,
            weights.distance,
            weights.gap,
        ];
        assert!(
            figures.iter().all(|figure| figure.is_finite()) && weights.cosine.abs() < 1.0 + 1e-9,
            "{weights:?}"
        );
    }
    if let Some(answers) = found.answers {
        let mut distances = answers.from_base.into_iter().chain([answers.distance]);
        assert!(
            distances.all(|distance| (0.0..=1.0).contains(&distance)),
            "{answers:?}"
        );
    }
}

fn admit(inspection: &Inspection) -> bool {
    assert_round_trip(inspection);
    let models = [
        "model.safetensors",
        "config.json",
        "tokenizer.json",
        "tokenizer_config.json",
    ];
    let files = models.into_iter().chain([MANIFEST_FILE, "LICENSE"]);
    let listing = Listing(files.map(|name| (name.into(), 1)).collect());
    match admission::check_entry(&listing, inspection, &HOTKEY) {
        Ok((facts, manifest)) => {
            assert_eq!(manifest.hotkey, HOTKEY.as_str());
            assert_eq!(digest(facts).len(), 64);
            assert!(admission::check_against_base(facts, facts).is_err());
            admission::declared_base(manifest).is_ok()
        }
        Err(findings) => {
            assert!(!findings.is_empty(), "a refusal without a reason");
            inspection.model.is_err()
        }
    }
}

/// A model whose every part is `change` away from the base's.
fn fingerprint_line(number: u8, layers: usize, change: [f32; 3]) -> String {
    let part = format!("[0.9,{},{},{}~]", change[0], change[1], change[2]);
    let layers = vec![format!("[{part},{part}]"); layers].join(",");
    let hash = hex::encode([number; 32]);
    let hashes = json!({"named": hash, "unnamed": hash, "backbone": hash});
    let answer = |at: usize| (at > 6).then_some([at % (2 + usize::from(number)), 0, 1, 0, 0, 0]);
    let answers = json!((0..PROBE_QUESTIONS).map(answer).collect::<Vec<_>>());
    format!(
        r#"{{"Ok":{{"hashes":{hashes},"has_usual_tokenizer":true,"embedding":{part},"layers":[{layers}],"head":{part},"answers":{answers}}}}}"#
    )
}

fn numbers(logit: f32, layers: usize, change: [f32; 3]) -> Vec<u8> {
    let parts = [0.9, change[0], change[1], change[2]].repeat(2 + 2 * layers);
    let values = [1.0, logit]
        .into_iter()
        .chain([0.0; LOGITS - 2])
        .chain(parts);
    values
        .flat_map(|value| value.to_be_bytes().into_iter().take(2))
        .collect()
}

pub fn seeds() -> Vec<Vec<u8>> {
    let summary =
        json!({"device": "cpu", "dtype": "f32", "prompt_tokens": 9, "computed_tokens": 8});
    let logits = [1.5, -2.0, 0.0, 30.0];
    let run = |failed: usize| {
        let replies = option_counts()
            .enumerate()
            .map(|(index, count)| match index == failed {
                true => json!({"failed": {"index": index, "code": "too_long"}}),
                false => json!({"answer": {"index": index, "logits": logits[..count]}}),
            });
        let lines = [json!({"progress": {"prompts": 1}})]
            .into_iter()
            .chain(replies);
        let lines = lines
            .chain([json!({"done": summary})])
            .map(|line| line.to_string());
        input(b'a', [lines.collect::<Vec<_>>().join("\n")])
    };
    let inspection = |model: Value| {
        let manifest = json!({
            "schema": MANIFEST_SCHEMA, "category": CATEGORY, "hotkey": *HOTKEY, "licence": "MIT",
            "base_model": format!("owner/base@{}", "0a".repeat(20)),
        });
        let line = json!({
            "runner_version": "1", "model": model, "manifest": {"Ok": manifest},
            "licences": [{"name": "LICENSE", "spdx_id": "MIT"}],
        });
        input(b'i', [line.to_string()])
    };
    let facts = json!({
        "architecture": "llama", "parameters": 9, "weight_bytes": 18,
        "file_sha256": {"model.safetensors": "1b"},
    });
    let base = || fingerprint_line(0, 1, [0.0; 3]);
    let tune = |layers| fingerprint_line(1, layers, [0.1, 0.0, 0.0]);
    let other = [0.0, 0.1, 0.0];
    let merge = [0.05, 0.05, 0.01];
    vec![
        input(
            b'n',
            [
                numbers(0.0, 2, [0.0; 3]),
                numbers(1.0, 3, other),
                numbers(2.0, 1, merge),
            ],
        ),
        input(
            b'n',
            [[0.0; 3], [0.1, 0.0, 0.0], other, merge].map(|tuning| numbers(tuning[0], 1, tuning)),
        ),
        run(1),
        run(usize::MAX),
        inspection(json!({"Ok": facts})),
        inspection(json!({"Err": ["config.json: auto_map"]})),
        input(
            b'f',
            [base(), tune(1), fingerprint_line(2, 2, [0.1, 0.01, 0.0])],
        ),
        input(
            b'f',
            [base(), tune(2), fingerprint_line(2, 1, [0.1, 0.1, 0.0])],
        ),
        input(
            b'f',
            [
                base(),
                tune(1),
                fingerprint_line(2, 1, other),
                fingerprint_line(3, 1, merge),
            ],
        ),
    ]
}
