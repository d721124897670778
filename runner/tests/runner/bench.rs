//! What `bench` counts and reports. No test here judges a speed.

use std::process::Command;

use reax_runner::bench::Shape;
use serde_json::Value;

use crate::support::*;

fn bench(args: &[&str], name: &str) -> Value {
    let output = run(&[&["bench"], args].concat(), &fixture(name), "");
    assert!(output.status.success(), "{output:?}");
    serde_json::from_slice(&output.stdout).unwrap()
}

#[test]
fn its_rates_follow_from_the_prompts_and_the_weights() {
    let file = fixture("prompts.jsonl");
    let report = bench(
        &["--prompts", file.to_str().unwrap(), "--agree"],
        "qwen35-moe",
    );
    let number = |key: &str| report[key].as_f64().unwrap();
    let tokens: usize = expected("qwen35-moe")
        .iter()
        .map(|case| case.token_ids.len())
        .sum();
    assert_eq!(report["prompt_tokens"], tokens);
    assert!(number("computed_tokens") < tokens as f64);
    for kind in ["prompt", "computed"] {
        let counted = number(&format!("{kind}_tokens_per_s")) * number("seconds");
        assert!((counted - number(&format!("{kind}_tokens"))).abs() < 1e-6);
    }
    let agreement = &report["agreement"];
    assert!(agreement["clear_questions"].as_u64() > Some(0));
    assert_eq!(agreement["agreeing"], agreement["clear_questions"]);
}

#[test]
fn the_matmul_share_counts_only_the_products_that_were_done() {
    let report = bench(&["--count", "1", "--tokens", "10"], "llama");
    let number = |key: &str| report[key].as_f64().unwrap();
    let products = number("matmul_share") * number("matmul_gflops") * 1e9 * number("seconds") / 2.0;
    // Three layers; of the last, only keys and values are computed for all ten rows.
    let keys_and_values = 2 * 40 * 20;
    let rest = 2 * 40 * 40 + 3 * 40 * 76;
    assert_eq!(
        products.round(),
        f64::from(30 * keys_and_values + 21 * rest)
    );
}

#[test]
fn each_shape_has_the_size_in_its_name() {
    let shapes = [
        (Shape::Qwen27, 27e9),
        (Shape::Gemma31, 31e9),
        (Shape::QwenMoe35, 35e9),
        (Shape::QwenSmall, 2e8),
    ];
    for (shape, named) in shapes {
        let decoder = shape.decoder().unwrap();
        let sizes = decoder
            .tensors()
            .map(|tensor| (&tensor.name, tensor.shape.iter().product::<usize>()));
        let total: usize = sizes
            .collect::<std::collections::HashMap<_, _>>()
            .values()
            .sum();
        assert!(
            (total as f64 / named - 1.0).abs() < 0.06,
            "{total} for {named}"
        );
    }
}

#[test]
fn a_shape_runs_without_files_and_gives_finite_answers() {
    let output = Command::new(env!("CARGO_BIN_EXE_reax-runner"))
        .args([
            "bench",
            "--shape",
            "qwen3.5-200m",
            "--count",
            "1",
            "--tokens",
            "4",
            "--agree",
        ])
        .output()
        .unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(report["prompt_tokens"], 4);
    assert!(report["agreement"]["largest_difference"].as_f64().unwrap() < 1e-4);
}

#[test]
fn a_prompt_file_reads_as_people_save_it_and_a_bad_line_is_named() {
    let line = to_lines(&[prompt("Hello")]).replace('\n', "\r\n");
    let model = Model::copy("llama").write("saved", format!("\u{feff}{line}\r\n{line}"));
    let file = model.path().join("saved");
    assert_eq!(
        bench(&["--prompts", file.to_str().unwrap()], "llama")["prompts"],
        2
    );

    let model = model.write("saved", format!("{line}\n{{}}\n"));
    let output = run(
        &["bench", "--prompts", file.to_str().unwrap()],
        model.path(),
        "",
    );
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("saved:3: missing field"));
}
