//! Answers equal those of transformers, and depend on nothing but the model and the prompt.

use std::collections::HashSet;

use reax_runner::config::Architecture;
use reax_runner::ops::{Backend, Isa};
use serde_json::json;

use crate::support::*;

#[test]
fn every_fixture_answers_as_transformers_does() {
    for name in FIXTURES {
        assert_folder_answers_as(name, &fixture(name));
    }
}

#[test]
fn portable_ops_and_every_instruction_set_answer_as_transformers_does() {
    let fused = Isa::available().into_iter().map(Backend::fused_cpu);
    for backend in fused.chain([Backend::portable_cpu()]) {
        for name in FIXTURES {
            let package = package(&fixture(name));
            let engine = package.engine(backend.clone()).unwrap();
            let expected = expected(name);
            let prompts: Vec<&[u32]> = expected.iter().map(|case| &case.token_ids[..]).collect();
            assert_parity(name, &wave(&engine, &prompts));
        }
    }
}

#[test]
fn an_answer_is_bit_identical_alone_and_in_any_batch() {
    for name in FIXTURES {
        let package = package(&fixture(name));
        let mut engine = engine(&package);
        let expected = expected(name);
        let mut prompts: Vec<&[u32]> = expected.iter().map(|case| &case.token_ids[..]).collect();
        // A repeat after longer prompts, and a prompt that is a prefix of another.
        prompts.extend([prompts[0], &prompts[3][..300]]);
        let alone: Vec<_> = prompts
            .iter()
            .flat_map(|prompt| wave(&engine, &[prompt]))
            .collect();
        for batch_rows in [1, 150, 10_000] {
            engine.budget.batch_rows = batch_rows;
            assert_eq!(
                wave(&engine, &prompts),
                alone,
                "{name} in batches of {batch_rows}"
            );
        }
    }
}

#[test]
fn the_number_of_threads_changes_no_bit() {
    for name in ["qwen3", "qwen35-moe", "qwen35-readout", "gemma4-moe"] {
        let with = |threads| {
            let args = ["answer", "--confine", "--threads", threads];
            logits(&parse_lines(
                &run(&args, &fixture(name), &to_lines(&prompts())).stdout,
            ))
        };
        assert_parity(name, &with("5"));
        assert_eq!(with("1"), with("5"));
    }
}

#[test]
fn a_window_of_two_hides_the_first_of_three_tokens_from_the_last() {
    let one_layer = json!({
        "num_hidden_layers": 1, "layer_types": ["sliding_attention"], "sliding_window": 2
    });
    let model = Model::copy("qwen3-sliding")
        .config(one_layer)
        .tensors(WEIGHTS, |tensors| {
            tensors.retain(|name, _| !name.contains(".layers.") || name.contains(".layers.0."));
        });
    let logits = wave(
        &engine(&package(model.path())),
        &[&[1, 2, 3], &[9, 2, 3], &[1, 9, 3]],
    );
    assert_eq!(logits[0], logits[1]);
    assert_ne!(logits[0], logits[2]);
}

#[test]
fn every_allowed_architecture_has_a_fixture() {
    let covered = HashSet::from(FIXTURES.map(|name| package(&fixture(name)).architecture.name));
    assert_eq!(
        covered,
        Architecture::all()
            .iter()
            .map(|architecture| architecture.name)
            .collect()
    );
    assert_eq!(covered.len(), 13);
}

#[test]
fn forks_a_token_apart_give_the_answers_of_prompts_run_alone() {
    // Spans shorter than the convolution, under a deep tree whose places are used again.
    let prompts: Vec<Vec<u32>> = (2..64u32)
        .map(|bits| {
            (0..=bits.ilog2())
                .rev()
                .map(|bit| 7 + (bits >> bit & 1))
                .collect()
        })
        .collect();
    let prompts: Vec<&[u32]> = prompts.iter().map(Vec::as_slice).collect();
    for name in ["qwen35", "qwen35-vl", "gemma4"] {
        let package = package(&fixture(name));
        let mut engine = engine(&package);
        let alone: Vec<_> = prompts
            .iter()
            .flat_map(|prompt| wave(&engine, &[prompt]))
            .collect();
        for batch_rows in [1, 5, 1000] {
            engine.budget.batch_rows = batch_rows;
            assert_eq!(
                wave(&engine, &prompts),
                alone,
                "{name} in batches of {batch_rows}"
            );
        }
    }
}
