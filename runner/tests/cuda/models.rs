//! Whole models on the stand-ins.

use std::collections::BTreeMap;
use std::fs;

use candle_core::DType;
use reax_protocol::prompt::probabilities;
use reax_runner::bench::Shape;
use reax_runner::config::MixerConfig;
use reax_runner::inference::Engine;
use reax_runner::ops::Backend;
use reax_runner::ops::cuda::Gpu;
use reax_runner::package::Package;
use reax_runner::source::InMemory;
use serde::Deserialize;

use crate::stand_in::{Machine, fixture, gpu, kernels, launches, open, stderr};

/// Between them they have every kind of block.
const FIXTURES: [&str; 6] = [
    "llama",
    "qwen3-moe",
    "qwen35-readout",
    "qwen35-moe",
    "gemma4",
    "gemma4-moe",
];

#[derive(Deserialize)]
struct Expected {
    probabilities: Vec<f64>,
    token_ids: Vec<u32>,
}

/// From transformers' probabilities, on the first prompts, in two batches.
fn largest_difference(name: &str, dtype: DType) -> f64 {
    let lines = fs::read_to_string(fixture(&format!("{name}.expected.jsonl"))).unwrap();
    let expected: Vec<Expected> = lines
        .lines()
        .take(2)
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let package = Package::open(&fixture(name)).unwrap();
    let mut engine = package.engine(gpu(dtype)).unwrap();
    engine.budget.batch_rows = 150;
    let prompts: Vec<&[u32]> = expected.iter().map(|case| &case.token_ids[..]).collect();
    let logits = engine.run(&prompts, |_| Ok(())).unwrap().logits;
    let mut worst: f64 = 0.0;
    for (logits, expected) in logits.iter().zip(&expected) {
        let actual = probabilities(&logits[..expected.probabilities.len()]).unwrap();
        let pairs = actual.iter().zip(&expected.probabilities);
        worst = pairs.map(|(a, e)| (a - e).abs()).fold(worst, f64::max);
    }
    println!("{name} in {dtype:?}: largest difference {worst:.1e}");
    worst
}

#[test]
fn fixtures_answer_as_transformers_does_in_f32() {
    for name in FIXTURES {
        assert!(largest_difference(name, DType::F32) < 1e-4, "{name}");
    }
}

#[test]
fn fixtures_answer_nearly_as_transformers_does_in_bf16() {
    for name in FIXTURES {
        assert!(largest_difference(name, DType::BF16) < 0.05, "{name}");
    }
}

/// How often a wave launches each kernel, and a `product`.
fn launches_of(package: &Package, prompts: &[&[u32]]) -> BTreeMap<String, usize> {
    let engine = package.engine(gpu(DType::BF16)).unwrap();
    let names = kernels().into_iter().chain(["product".into()]);
    let before: Vec<_> = names.map(|name| (launches(&name), name)).collect();
    engine.run(prompts, |_| Ok(())).unwrap();
    before
        .into_iter()
        .map(|(before, name)| (name.clone(), launches(&name) - before))
        .collect()
}

#[test]
fn more_prompts_in_a_batch_take_no_more_launches() {
    let package = Package::open(&fixture("qwen35-moe")).unwrap();
    let launches = |count: u32| {
        let prompts: Vec<Vec<u32>> = (1..=count)
            .map(|step| (0..count).map(|at| at * step).collect())
            .collect();
        launches_of(
            &package,
            &prompts.iter().map(Vec::as_slice).collect::<Vec<_>>(),
        )
    };
    assert_eq!(launches(2), launches(7));
}

#[test]
fn a_layer_takes_four_products_and_its_fused_norms() {
    let package = Package::open(&fixture("qwen35")).unwrap();
    let layers = &package.decoder.config.layers;
    let is_recurrent = |mixer: &MixerConfig| matches!(mixer, MixerConfig::DeltaNet { .. });
    let recurrent = layers
        .iter()
        .filter(|layer| is_recurrent(&layer.mixer))
        .count();
    let launches = launches_of(&package, &[&[1, 2, 3]]);
    let of = |op: &str| -> usize {
        launches
            .iter()
            .filter(|(name, _)| name.starts_with(op))
            .map(|(_, count)| count)
            .sum()
    };
    // The last layer projects its last rows apart, and the readout is one more.
    assert_eq!(of("product"), 4 * layers.len() + 2);
    assert_eq!(of("add_norm"), layers.len());
    assert_eq!(of("gated_norm"), recurrent);
}

#[test]
fn a_benchmark_reports_each_ops_time_and_the_agreement_with_f32() {
    let bench = "bench --device cuda --shape qwen3.5-tiny --count 3 --tokens 5 --agree --profile";
    let output = Machine::new("")
        .runner(&bench.split(' ').collect::<Vec<_>>())
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", stderr(&output));
    let report: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!([&report["device"], &report["dtype"]], ["cuda", "bf16"]);
    let difference = report["agreement"]["largest_difference"].as_f64().unwrap();
    assert!(difference > 0.0 && difference < 0.05, "{difference}");
    let ops = report["ops"].as_array().unwrap();
    let calls = |name: &str| &ops.iter().find(|op| op["op"] == name).unwrap()["calls"];
    assert_eq!(
        [calls("add_norm"), calls("delta_rule"), calls("attention")],
        [4, 3, 1]
    );
}

#[test]
fn a_draw_on_the_largest_shapes_is_one_wave_on_an_h100() {
    for shape in [Shape::Qwen27, Shape::Gemma31, Shape::QwenMoe35] {
        let decoder = shape.decoder().unwrap();
        let weights = InMemory::noise(26, decoder.config.hidden_size, 1.0, 0);
        let h100 = Backend::gpu(Gpu {
            memory_bytes: 81_559 << 20,
            ..open(DType::BF16)
        });
        let engine = Engine::new(&decoder, &weights, &weights.stored(), h100).unwrap();
        assert!(engine.budget.wave_tokens > 990 * 600);
    }
}

#[test]
fn a_bf16_prompt_past_position_256_answers_nearly_as_transformers_does() {
    let lines = fs::read_to_string(fixture("llama.expected.jsonl")).unwrap();
    let mut all = lines
        .lines()
        .map(|line| serde_json::from_str::<Expected>(line).unwrap());
    let long = all.find(|case| case.token_ids.len() > 512).unwrap();
    let package = Package::open(&fixture("llama")).unwrap();
    let engine = package.engine(gpu(DType::BF16)).unwrap();
    let logits = engine
        .run(&[&long.token_ids[..]], |_| Ok(()))
        .unwrap()
        .logits;
    let actual = probabilities(&logits[0][..long.probabilities.len()]).unwrap();
    assert!(
        actual
            .iter()
            .zip(&long.probabilities)
            .all(|(a, e)| (a - e).abs() < 0.05)
    );
}
