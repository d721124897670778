//! The readout-head package: what selects it, what it ignores, and what it refuses.

use candle_core::Tensor;
use reax_protocol::answer::Reply;
use serde_json::json;

use crate::support::*;

const NAME: &str = "qwen35-readout";
const HEAD: &str = "readout.safetensors";
const DECISION: &str = "decision_config.json";

#[test]
fn it_shares_no_prefix() {
    let distinct = [prompt("Hello!"), prompt("Hello?")];
    let Some(Reply::Done(summary)) = answer(&fixture(NAME), &distinct).pop() else {
        panic!()
    };
    assert_eq!(summary.computed_tokens, summary.prompt_tokens);
}

#[test]
fn its_temperature_has_no_effect_and_its_joint_config_is_optional() {
    let model = Model::copy(NAME).json(DECISION, |decision| decision["temperature"] = json!(50));
    assert_folder_answers_as(NAME, model.remove("joint_config.json").path());
}

#[test]
fn its_files_do_not_turn_a_causal_model_into_one() {
    let readout = Model::copy(NAME);
    let model = Model::copy("qwen35").write(HEAD, readout.read(HEAD));
    assert_folder_answers_as(
        "qwen35",
        model.write(DECISION, readout.read(DECISION)).path(),
    );
}

#[test]
fn its_head_and_settings_are_among_the_hashed_files() {
    let hashes = inspect(&fixture(NAME)).model.unwrap().file_sha256;
    assert!(hashes.contains_key(HEAD) && hashes.contains_key(DECISION));
}

#[test]
fn each_breach_of_the_decision_config_is_named() {
    let cases = [
        ("format_version", json!(1)),
        ("attention_mode", json!("causal")),
        ("pooling", json!("mean")),
        ("temperature", json!(0)),
        ("base_model", json!("nameless")),
        ("revision", json!("main")),
        ("max_pixels", json!(0)),
        ("codes", json!(["A", "B"])),
        ("token_ids", json!(vec![1; 30])),
        ("a_tenth_key", json!(1)),
    ];
    for (key, value) in cases {
        assert_refused(
            Model::copy(NAME).json(DECISION, |decision| decision[key] = value),
            DECISION,
            key,
        );
    }
    let swapped = Model::copy(NAME).json(DECISION, |decision| {
        decision["token_ids"].as_array_mut().unwrap().swap(0, 1);
    });
    assert_refused(swapped, "tokenizer.json", "\"A\" must be the one token");
    assert_refused(
        Model::copy(NAME).write(DECISION, " ".repeat(65_537)),
        DECISION,
        "64 KiB",
    );
}

#[test]
fn a_missing_misshapen_biased_or_non_finite_head_is_refused() {
    let with = |name: &str, edit: fn(&Tensor) -> candle_core::Result<Tensor>| {
        Model::copy(NAME).tensors(HEAD, |all| {
            drop(all.insert(name.into(), edit(&all["weight"]).unwrap()))
        })
    };
    assert_refused(Model::copy(NAME).remove(HEAD), HEAD, "missing");
    assert_refused(
        with("weight", |head| head.narrow(0, 0, 26)),
        HEAD,
        "has shape",
    );
    assert_refused(
        with("bias", |head| head.get(0)),
        HEAD,
        "bias is not allowed",
    );
    assert_refused(
        with("weight", |head| head * f64::INFINITY),
        HEAD,
        "not finite",
    );
}

#[test]
fn what_else_the_format_forbids_is_refused() {
    let model = || Model::copy(NAME);
    assert_refused(
        model().write("adapter_config.json", "{}"),
        "adapter_config.json",
        "merge",
    );
    assert_refused(
        model().write("joint_config.json", "{}"),
        "joint_config.json",
        "equal",
    );
    assert_refused(
        model().config(json!({"model_type": "llama"})),
        "config.json",
        "model_type",
    );
    assert_refused(
        model().text_config(json!({"hidden_size": 16_385})),
        "config.json",
        "hidden_size",
    );
    let blind = model().tensors(WEIGHTS, |all| {
        all.retain(|name, _| !name.starts_with("visual."))
    });
    assert_refused(blind, WEIGHTS, "vision tower");
    let headed = model().tensors(WEIGHTS, |all| {
        all.insert(
            "lm_head.weight".into(),
            all["language_model.embed_tokens.weight"].clone(),
        );
    });
    assert_refused(headed, WEIGHTS, "lm_head.weight is not part of");

    let stray = model().write("more/other.safetensors", Model::copy("qwen3").read(WEIGHTS));
    let reasons = inspect(stray.path()).model.unwrap_err();
    assert!(reasons[0].starts_with("more/other.safetensors: a readout-head package"));
}

#[test]
fn its_fixture_has_a_full_layer_before_the_last_so_that_a_mask_would_show() {
    let config: serde_json::Value =
        serde_json::from_slice(&Model::copy(NAME).read("config.json")).unwrap();
    let kinds = config["text_config"]["layer_types"].as_array().unwrap();
    assert!(
        kinds
            .iter()
            .filter(|kind| *kind == "full_attention")
            .count()
            >= 2
    );
}
