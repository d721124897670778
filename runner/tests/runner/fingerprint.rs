//! `fingerprint`. What it sees through is shown by the `copy_bench` benchmark.

use std::collections::HashMap;
use std::path::Path;

use candle_core::{DType, Device, Tensor};
use reax_protocol::answer::Abort;
use reax_protocol::fingerprint::{Fingerprint, PROBE_QUESTIONS, Part, Reply, Request};
use reax_runner::fingerprint::Hasher;

use crate::support::*;

fn take(model: &Path, key: u8) -> Fingerprint {
    let request = to_lines(&[Request {
        key: [key; 32],
        is_whole: true,
    }]);
    let output = run(&["--confine", "fingerprint"], model, &request);
    assert!(
        output.status.success() && output.stderr.is_empty(),
        "{output:?}"
    );
    serde_json::from_slice::<Reply>(&output.stdout)
        .unwrap()
        .unwrap()
}

fn parts(fingerprint: &Fingerprint) -> Vec<&Part> {
    [&fingerprint.embedding, &fingerprint.head]
        .into_iter()
        .chain(fingerprint.layers.as_flattened())
        .collect()
}

/// The three hashes of these files, each a list of tensors.
fn hashes(files: &[(&str, &[(&str, Tensor)])]) -> [String; 3] {
    let folder = tempfile::tempdir().unwrap();
    for (file, tensors) in files {
        let tensors: HashMap<_, _> = tensors.iter().cloned().collect();
        candle_core::safetensors::save(&tensors, folder.path().join(file)).unwrap();
    }
    let hashes = Hasher::open(folder.path()).unwrap().finish().unwrap();
    hashes.all().map(|hash| hex::encode(hash.0))
}

#[test]
fn the_exact_hashes_are_upstreams() {
    let tensor = |values: &[f32], shape: &[usize], dtype| {
        Tensor::from_slice(values, shape, &Device::Cpu)
            .unwrap()
            .to_dtype(dtype)
            .unwrap()
    };
    let norm = tensor(&[1.0, 2.0], &[2], DType::BF16);
    let square = |x| tensor(&[x, 0.0, 0.0, x], &[2, 2], DType::BF16);
    let backbone = "fdf7ea5dcfe342ec3fecd27c27b582e244bf68591af3464c200b8a7ba9e426f0";

    let tower = [
        ("language_model.norm.weight", norm.clone()),
        ("language_model.embed_tokens.weight", square(1.0)),
    ];
    let head = [("weight", tensor(&[1.0, -1.0], &[1, 2], DType::F32))];
    let expected = [
        "fceccd1b8c004a07b6a81370718dd9133d2efaf1e46e4596592c5b71ca39928b",
        "d27fbfc2ca973fcc896810ea1f5cb73460fbc4f31d055c9043ee3232f1a839e0",
        backbone,
    ];
    assert_eq!(
        hashes(&[(WEIGHTS, &tower), ("readout.safetensors", &head)]),
        expected
    );

    let causal = [
        ("model.language_model.norm.weight", norm),
        ("model.language_model.embed_tokens.weight", square(1.0)),
        ("lm_head.weight", square(2.0)),
    ];
    let expected = [
        "26189798ef90fecb22201abba87256fff3c055cc56745dfb1beab9a48d18c056",
        "31ddd7bd73d65b8841d7f9d0be91b319278e186aa51c9fabf1a0de71039892fc",
        backbone,
    ];
    assert_eq!(hashes(&[(WEIGHTS, &causal)]), expected);
    assert_eq!(
        hashes(&[
            ("b.safetensors", &causal[..1]),
            ("a.safetensors", &causal[1..])
        ]),
        expected
    );
}

#[test]
fn every_architecture_has_a_whole_fingerprint_that_its_key_decides() {
    for name in FIXTURES {
        let taken = take(&fixture(name), 1);
        assert_eq!(
            taken.layers.len(),
            package(&fixture(name)).decoder.layers.len()
        );
        assert!(
            parts(&taken).iter().all(|part| **part != Part::blank()),
            "{name}"
        );
        assert_eq!(
            taken.answers.iter().flatten().count(),
            PROBE_QUESTIONS,
            "{name}"
        );
        assert_eq!(
            taken.hashes,
            Hasher::open(&fixture(name)).unwrap().finish().unwrap()
        );
    }
    let [first, again, other] = [1, 1, 2].map(|key| take(&fixture("gemma4-moe"), key));
    assert_eq!(first, again);
    assert!(
        parts(&first)
            .iter()
            .zip(parts(&other))
            .all(|(a, b)| *a != b)
    );
    assert!(first.hashes == other.hashes && first.answers != other.answers);
}

#[test]
fn a_change_shows_in_its_own_block_and_rounding_to_bf16_shows_in_none() {
    let original = take(&fixture("llama"), 1);
    let changed_parts = |edit: fn(&str, &Tensor) -> Tensor| {
        let model = Model::copy("llama").tensors(WEIGHTS, |all| {
            all.iter_mut()
                .for_each(|(name, tensor)| *tensor = edit(name, tensor));
        });
        let edited = take(model.path(), 1);
        assert_ne!(edited.hashes.unnamed, original.hashes.unnamed);
        let pairs = parts(&original).into_iter().zip(parts(&edited));
        pairs
            .enumerate()
            .filter(|(_, (a, b))| a != b)
            .map(|(place, _)| place)
            .collect::<Vec<_>>()
    };
    assert_eq!(
        changed_parts(|_, tensor| tensor.to_dtype(DType::BF16).unwrap()),
        [0; 0]
    );
    let keys = |name: &str, tensor: &Tensor| {
        (tensor
            * if name.contains("1.self_attn.k_proj") {
                1.5
            } else {
                1.0
            })
        .unwrap()
    };
    assert_eq!(changed_parts(keys), [4]);
}

#[test]
fn a_readout_head_model_has_the_layers_of_its_causal_form() {
    let causal = Model::copy("qwen35-readout")
        .config(serde_json::json!({"architectures": ["Qwen3_5ForConditionalGeneration"], "tie_word_embeddings": true}))
        .rename(|name| format!("model.{name}"));
    let [joint, causal] = [&fixture("qwen35-readout"), causal.path()].map(|folder| take(folder, 1));
    assert!(joint.layers == causal.layers && joint.head != causal.head);
    assert_eq!(joint.hashes.backbone, causal.hashes.backbone);
}

#[test]
fn a_non_finite_block_is_blank_and_a_bad_request_is_never_quoted() {
    let broken = Model::copy("llama").tensors(WEIGHTS, |all| {
        let up = all.get_mut("model.layers.0.mlp.up_proj.weight").unwrap();
        *up = (&*up * f64::NAN).unwrap();
    });
    let taken = take(broken.path(), 1);
    assert!(taken.layers[0][1] == Part::blank() && taken.layers[1][1] != Part::blank());
    assert_eq!(taken.answers, [None; PROBE_QUESTIONS]);

    let output = run(
        &["fingerprint"],
        &fixture("llama"),
        "{\"key\": \"canary\"}\n",
    );
    assert_eq!(parse_lines::<Reply>(&output.stdout), [Err(Abort::BadInput)]);
    assert!(output.status.code() == Some(1) && output.stderr.is_empty());
}

#[test]
fn a_tokenizer_with_a_pattern_of_its_own_is_reported() {
    let is_usual = |pattern: &str| {
        let model = Model::copy("llama").json("tokenizer.json", |tokenizer| {
            let split = serde_json::json!({"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": false});
            tokenizer["pre_tokenizer"] = serde_json::json!({"type": "Sequence", "pretokenizers": [split, tokenizer["pre_tokenizer"]]});
        });
        take(model.path(), 1).has_usual_tokenizer
    };
    let qwen = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+";
    assert!(is_usual(qwen) && !is_usual(r"\Athe \w+ of\z"));
}

#[test]
fn tied_weights_that_are_stored_as_the_head_count_in_the_backbones_hash() {
    let renamed = Model::copy("qwen3").rename(|name| name.replace(EMBEDDING, "lm_head.weight"));
    let original = take(&fixture("qwen3"), 1).hashes;
    let hashes = take(renamed.path(), 1).hashes;
    assert_eq!(
        (hashes.backbone, hashes.unnamed),
        (original.backbone, original.unnamed)
    );
}
