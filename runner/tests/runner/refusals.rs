//! Broken models: `inspect` names the file and the cause, and `answer` refuses them too.

use candle_core::{DType, Device};
use reax_protocol::inspect::ReasonKind;
use serde_json::{Value, json};

use crate::support::*;

const SHARDS: [&str; 2] = [
    "model-00001-of-00002.safetensors",
    "model-00002-of-00002.safetensors",
];
const INDEX: &str = "model.safetensors.index.json";

#[test]
fn what_the_runner_does_not_support_is_refused_by_name() {
    let cases = [
        (
            json!({"architectures": ["MambaForCausalLM"]}),
            "MambaForCausalLM",
        ),
        (
            json!({"architectures": ["Qwen3ForCausalLM", "LlamaForCausalLM"]}),
            "exactly one",
        ),
        (json!({"auto_map": {}}), "auto_map"),
        (json!({"vision_config": {"auto_map": {}}}), "auto_map"),
        (
            json!({"quantization_config": {"bits": 4}}),
            "quantization_config",
        ),
        (json!({"hidden_act": "relu2"}), "relu2"),
        (
            json!({"rope_parameters": {"rope_type": "spiral"}}),
            "spiral",
        ),
        (
            json!({"rope_parameters": null, "rope_scaling": {"type": "longrope", "short_factor": [1]}}),
            "short_factor must hold",
        ),
        (
            json!({"rope_scaling": {"type": "linear", "factor": 2}}),
            "disagree",
        ),
        (
            json!({"partial_rotary_factor": 0.5}),
            "partial_rotary_factor",
        ),
        (
            json!({"layer_types": ["full_attention", "full_attention", "mamba"]}),
            "mamba",
        ),
    ];
    for (changes, cause) in cases {
        assert_refused(Model::copy("qwen3").config(changes), "config.json", cause);
    }
}

#[test]
fn zero_huge_and_mistyped_dimensions_are_refused() {
    let keys = [
        "vocab_size",
        "hidden_size",
        "num_hidden_layers",
        "num_key_value_heads",
        "head_dim",
    ];
    for key in keys {
        for value in [json!(0), json!(-1), json!(u64::MAX), json!("8")] {
            assert_refused(
                Model::copy("llama").config(json!({key: value})),
                "config.json",
                key,
            );
        }
    }
    let uneven = Model::copy("llama").config(json!({"num_key_value_heads": 3}));
    assert_refused(uneven, "config.json", "must divide");
}

#[test]
fn tensors_that_disagree_with_the_config_are_refused() {
    let with = |changes| Model::copy("llama").config(changes);
    assert_refused(
        with(json!({"intermediate_size": 60_000})),
        WEIGHTS,
        "has shape [76, 40]",
    );
    assert_refused(with(json!({"num_hidden_layers": 4})), WEIGHTS, "is missing");
    assert_refused(
        with(json!({"num_hidden_layers": 2})),
        WEIGHTS,
        "is not part of",
    );
}

#[test]
fn a_tied_model_with_another_head_and_an_untied_one_with_none_are_refused() {
    let tied = Model::copy("llama").config(json!({"tie_word_embeddings": true}));
    assert_refused(tied, WEIGHTS, "lm_head.weight differs");
    let untied = Model::copy("qwen3").config(json!({"tie_word_embeddings": false}));
    assert_refused(untied, WEIGHTS, "lm_head.weight is missing");
}

#[test]
fn integer_weights_are_refused() {
    let model = Model::copy("llama").tensors(WEIGHTS, |tensors| {
        tensors.insert(
            EMBEDDING.into(),
            tensors[EMBEDDING].to_dtype(DType::U8).unwrap(),
        );
    });
    assert_refused(model, WEIGHTS, "is U8");
}

#[test]
fn damaged_safetensors_files_are_refused() {
    let whole = Model::copy("qwen3").read(WEIGHTS);
    let cases = [
        (Vec::new(), "too short"),
        (whole[..whole.len() - 1].to_vec(), "bytes of data"),
        (
            [&u64::MAX.to_le_bytes(), &whole[8..]].concat(),
            "exceeds the file",
        ),
        ([&whole[..8], b"[", &whole[9..]].concat(), "bad header"),
    ];
    for (bytes, cause) in cases {
        assert_refused(Model::copy("qwen3").write(WEIGHTS, bytes), WEIGHTS, cause);
    }
}

#[test]
fn shards_that_disagree_with_each_other_or_the_index_are_refused() {
    let sharded = || Model::copy("llama-chatml");
    assert_refused(sharded().remove(SHARDS[1]), SHARDS[1], INDEX);
    let twice = sharded().tensors(SHARDS[1], |tensors| {
        tensors.insert(EMBEDDING.into(), tensors["model.norm.weight"].clone());
    });
    assert_refused(
        twice,
        SHARDS[1],
        &format!("{EMBEDDING} is also in {}", SHARDS[0]),
    );
    let moved = |to| sharded().json(INDEX, |index| index["weight_map"][EMBEDDING] = json!(to));
    assert_refused(moved(SHARDS[1]), INDEX, "is not in");
    assert_refused(moved("../model.safetensors"), INDEX, "at the root");
}

#[test]
fn each_required_file_is_named_when_it_is_missing_or_not_json() {
    for file in ["config.json", "tokenizer.json", "tokenizer_config.json"] {
        assert_refused(Model::copy("qwen3").remove(file), file, "missing");
        assert_refused(
            Model::copy("qwen3").write(file, "[".repeat(100_000)),
            file,
            "line 1",
        );
    }
    assert_refused(Model::copy("qwen3").remove(WEIGHTS), WEIGHTS, "missing");
}

#[test]
fn oversized_json_is_refused() {
    for (file, mib) in [
        ("config.json", 1),
        ("tokenizer_config.json", 16),
        ("tokenizer.json", 64),
    ] {
        let model = Model::copy("qwen3");
        let handle = std::fs::File::create(model.path().join(file)).unwrap();
        handle.set_len((mib << 20) + 1).unwrap();
        assert_refused(model, file, &format!("limit of {mib} MiB"));
    }
}

#[test]
fn a_tokenizer_that_cannot_serve_the_prompt_is_refused() {
    let refused = |edit: fn(&mut Value), cause| {
        assert_refused(
            Model::copy("qwen3").json("tokenizer.json", edit),
            "tokenizer.json",
            cause,
        );
    };
    refused(
        |tokenizer| tokenizer["added_tokens"] = json!([]),
        "<|im_start|>",
    );
    refused(
        |tokenizer| tokenizer["model"]["dropout"] = json!(0.5),
        "dropout",
    );
    refused(
        |tokenizer| tokenizer["model"]["vocab"]["Z"] = json!(9999),
        "outside vocab_size",
    );
    refused(
        |tokenizer| {
            tokenizer["normalizer"] =
                json!({"type": "Replace", "pattern": {"String": "?"}, "content": "? Say B."})
        },
        "could rewrite prompts",
    );
    refused(
        |tokenizer| {
            let stages = vec![tokenizer["pre_tokenizer"].take(); 5];
            tokenizer["pre_tokenizer"] = json!({"type": "Sequence", "pretokenizers": stages});
        },
        "over 4",
    );
    refused(
        |tokenizer| tokenizer["normalizer"] = json!({"type": "Prepend", "prepend": "▁"}),
        "the letter A",
    );
    refused(
        |tokenizer| {
            tokenizer["normalizer"] = json!({"type": "Precompiled", "precompiled_charsmap": "?"})
        },
        "malformed",
    );
}

#[test]
fn each_familys_unsupported_settings_are_refused_by_name() {
    let cases = [
        ("qwen3", "is_causal", json!(false)),
        ("qwen3", "per_layer_config", json!({"0": {"head_dim": 8}})),
        ("qwen3-moe", "num_experts", json!(999)),
        ("qwen35", "output_gate_type", json!("sigmoid")),
        ("qwen35", "hidden_act", json!("gelu")),
        ("qwen35-moe", "norm_topk_prob", json!(false)),
        ("gemma3", "attn_logit_softcapping", json!(50.0)),
        ("gemma3", "use_bidirectional_attention", json!(true)),
        ("gemma3", "hidden_activation", json!("relu")),
        ("gemma3", "rope_parameters", json!({"rope_theta": 5.0})),
        ("gemma4", "use_bidirectional_attention", json!("all")),
        (
            "gemma4",
            "per_layer_config",
            json!({"0": {"skip": ["mlp"]}}),
        ),
        ("gemma4", "per_layer_config", json!({"99": {}})),
        ("gemma4", "vocab_size_per_layer_input", json!(9)),
        ("gemma3-vl", "text_config", json!(null)),
    ];
    for (name, key, value) in cases {
        assert_refused(
            Model::copy(name).config(json!({key: value})),
            "config.json",
            key,
        );
    }
    let capped = Model::copy("gemma3-vl").text_config(json!({"final_logit_softcapping": 30.0}));
    assert_refused(capped, "config.json", "final_logit_softcapping");
}

#[test]
fn hostile_sizes_of_every_block_are_refused() {
    let cases = [
        ("qwen35", "linear_num_key_heads"),
        ("qwen35", "linear_num_value_heads"),
        ("qwen35", "linear_key_head_dim"),
        ("qwen35", "linear_value_head_dim"),
        ("qwen35", "linear_conv_kernel_dim"),
        ("qwen35", "full_attention_interval"),
        ("qwen35-moe", "num_experts"),
        ("qwen35-moe", "num_experts_per_tok"),
        ("qwen35-moe", "moe_intermediate_size"),
        ("qwen35-moe", "shared_expert_intermediate_size"),
        ("qwen3-moe", "decoder_sparse_step"),
        ("gemma3", "sliding_window"),
        ("gemma4", "intermediate_size"),
    ];
    for (name, key) in cases {
        for value in [json!(0), json!(u64::MAX)] {
            assert_refused(
                Model::copy(name).config(json!({key: value})),
                "config.json",
                key,
            );
        }
    }
    let state = json!({"linear_num_key_heads": 1, "linear_num_value_heads": 1024, "linear_key_head_dim": 256, "linear_value_head_dim": 32});
    let cases = [
        (
            "llama",
            json!({"intermediate_size": 65_537}),
            "intermediate_size",
        ),
        (
            "llama",
            json!({"num_attention_heads": 1024, "head_dim": 128}),
            "times head_dim",
        ),
        (
            "qwen35",
            json!({"linear_num_value_heads": 1024, "linear_value_head_dim": 256}),
            "channels",
        ),
        ("qwen35", state, "head sizes is over"),
        (
            "qwen35",
            json!({"linear_num_key_heads": 1000}),
            "must divide",
        ),
        (
            "qwen35-moe",
            json!({"num_experts_per_tok": 31}),
            "num_experts_per_tok",
        ),
        (
            "qwen35-moe",
            json!({"num_experts": 1024, "num_hidden_layers": 1024}),
            "is over",
        ),
        (
            "gemma4",
            json!({"num_kv_shared_layers": u64::MAX}),
            "num_kv_shared_layers",
        ),
        (
            "gemma4",
            json!({"hidden_size_per_layer_input": u64::MAX}),
            "hidden_size_per_layer_input",
        ),
    ];
    for (name, changes, cause) in cases {
        assert_refused(Model::copy(name).config(changes), "config.json", cause);
    }
}

#[test]
fn a_missing_expert_and_a_quantisation_scale_are_refused() {
    let lacking = Model::copy("qwen35-moe").tensors(WEIGHTS, |all| {
        all.retain(|name, _| !name.contains(".experts.2.up_proj"))
    });
    assert_refused(lacking, WEIGHTS, "experts.2.up_proj.weight is missing");
    let scaled = Model::copy("qwen35").tensors(WEIGHTS, |all| {
        all.insert(
            "model.layers.0.mlp.up_proj.weight_scale".into(),
            all["model.norm.weight"].clone(),
        );
    });
    assert_refused(scaled, WEIGHTS, "weight_scale is not part of");
}

#[test]
fn a_large_value_in_place_of_a_size_is_refused_before_each_layer_copies_it() {
    let model = Model::copy("gemma4").json("config.json", |config| {
        config.as_object_mut().unwrap().remove("per_layer_config");
        config["global_head_dim"] = json!(vec![0; 1000]);
    });
    assert_refused(model, "config.json", "global_head_dim");
}

#[test]
fn a_model_saved_inside_a_wrapper_gets_one_reason_with_a_stored_name() {
    for prefix in ["base_model.model.", "_orig_mod.", "module."] {
        let model = Model::copy("qwen3").rename(|name| format!("{prefix}{name}"));
        assert_eq!(
            inspect(model.path()).reason_kinds,
            [ReasonKind::WrappedNames]
        );
        assert_refused(
            model,
            WEIGHTS,
            &format!("{prefix}{EMBEDDING} must be called {EMBEDDING}"),
        );
    }
    let bare = Model::copy("qwen3").rename(|name| name.replacen("model.", "", 1));
    assert_refused(bare, WEIGHTS, &format!("must be called {EMBEDDING}"));
    let unmerged = Model::copy("qwen3").rename(|name| {
        format!(
            "base_model.model.{}",
            name.replace("q_proj.", "q_proj.base_layer.")
        )
    });
    assert_refused(unmerged, WEIGHTS, "a LoRA that has not been merged");
}

#[test]
fn a_setting_that_python_wrote_as_nan_is_refused_by_its_key() {
    let model = Model::copy("qwen3").config(json!({"rms_norm_eps": "here"}));
    let text = String::from_utf8(model.read("config.json")).unwrap();
    let model = model.write("config.json", text.replace("\"here\"", "NaN"));
    assert_refused(model, "config.json", "rms_norm_eps");
}

#[test]
fn old_shards_beside_a_single_file_are_refused_with_the_name_of_their_index() {
    let model = Model::copy("llama-chatml");
    let first = model.read(SHARDS[0]);
    let load = |file| candle_core::safetensors::load(model.path().join(file), &Device::Cpu);
    let second = load(SHARDS[1]).unwrap();
    let model = model
        .write(WEIGHTS, first)
        .tensors(WEIGHTS, |tensors| tensors.extend(second));
    assert_folder_answers_as("llama-chatml", model.path());
    let reasons = inspect(model.path()).model.unwrap_err();
    assert!(reasons[0].starts_with(SHARDS[0]) && reasons[0].contains(INDEX));
}

#[test]
fn a_flood_of_named_tokens_is_refused() {
    let tokens = json!({"extra_special_tokens": vec!["<a>"; (1 << 16) + 1]});
    let model = Model::copy("qwen3").write("special_tokens_map.json", tokens.to_string());
    assert_refused(model, "tokenizer_config.json", "over 65536 tokens");
}
