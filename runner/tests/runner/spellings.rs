//! One model written in another way gives the same answers.

use candle_core::{DType, Tensor};
use serde_json::{Value, json};

use crate::support::*;

fn remove(config: &mut Value, key: &str) -> Value {
    config.as_object_mut().unwrap().remove(key).unwrap()
}

#[test]
fn the_older_rope_spelling_gives_the_same_answers() {
    for (name, type_key) in [("llama", "rope_type"), ("llama-chatml", "type")] {
        let model = Model::copy(name).json("config.json", |config| {
            let mut rope = config["rope_parameters"].take();
            let rope = rope.as_object_mut().unwrap();
            let kind = rope.remove("rope_type").unwrap();
            rope.insert(type_key.into(), kind);
            config["rope_theta"] = rope.remove("rope_theta").unwrap();
            config["rope_scaling"] = json!(rope);
        });
        assert_folder_answers_as(name, model.path());
    }
}

#[test]
fn without_layer_types_the_window_starts_at_max_window_layers() {
    let model = Model::copy("qwen3-sliding").config(json!({"layer_types": null}));
    assert_folder_answers_as("qwen3-sliding", model.path());
}

#[test]
fn a_tied_model_may_store_a_copy_of_its_embedding_as_the_head() {
    let model = Model::copy("qwen3").tensors(WEIGHTS, |tensors| {
        tensors.insert("lm_head.weight".into(), tensors[EMBEDDING].clone());
    });
    assert_folder_answers_as("qwen3", model.path());
}

#[test]
fn json_with_a_byte_order_mark_and_crlf_reads_like_clean_json() {
    let mut model = Model::copy("llama-chatml");
    for file in [
        "config",
        "tokenizer",
        "tokenizer_config",
        "model.safetensors.index",
    ] {
        let file = format!("{file}.json");
        let text = String::from_utf8(model.read(&file))
            .unwrap()
            .replace('\n', "\r\n");
        model = model.write(&file, format!("\u{feff}{text}\r\n"));
    }
    assert_folder_answers_as("llama-chatml", model.path());
}

#[test]
fn gemma_3_may_give_a_base_for_each_layer_type_and_a_window_pattern() {
    let model = Model::copy("gemma3").json("config.json", |config| {
        let mut rope = remove(config, "rope_parameters");
        config["rope_local_base_freq"] = rope["sliding_attention"]["rope_theta"].take();
        config["rope_theta"] = remove(&mut rope["full_attention"], "rope_theta");
        config["rope_scaling"] = rope["full_attention"].take();
        let kinds = remove(config, "layer_types");
        let first_full = kinds
            .as_array()
            .unwrap()
            .iter()
            .position(|kind| kind == "full_attention");
        config["sliding_window_pattern"] = json!(first_full.unwrap() + 1);
    });
    assert_folder_answers_as("gemma3", model.path());
}

#[test]
fn gemma_4_may_give_its_global_heads_without_per_layer_config() {
    let model = Model::copy("gemma4-moe").json("config.json", |config| {
        let text = &mut config["text_config"];
        let layers = remove(text, "per_layer_config");
        let full = layers.as_object().unwrap().values().next().unwrap();
        text["global_head_dim"] = full["head_dim"].clone();
        text["num_global_key_value_heads"] = full["num_key_value_heads"].clone();
    });
    assert_folder_answers_as("gemma4-moe", model.path());
}

#[test]
fn gemma_4_may_store_keys_and_values_for_layers_that_share_them() {
    let model = Model::copy("gemma4");
    let layers = package(model.path()).decoder.layers.len();
    let model = model.tensors(WEIGHTS, |tensors| {
        let stray = tensors["model.layers.0.self_attn.k_proj.weight"].clone();
        let name = format!("model.layers.{}.self_attn.k_proj.weight", layers - 1);
        assert!(tensors.insert(name, stray).is_none());
    });
    assert_folder_answers_as("gemma4", model.path());
}

#[test]
fn qwen_3_5_may_give_its_rope_at_the_top_and_its_layers_as_an_interval() {
    let model = Model::copy("qwen35").json("config.json", |config| {
        let mut rope = remove(config, "rope_parameters");
        config["rope_theta"] = rope["rope_theta"].take();
        config["partial_rotary_factor"] = rope["partial_rotary_factor"].take();
        let kinds = remove(config, "layer_types");
        let first_full = kinds
            .as_array()
            .unwrap()
            .iter()
            .position(|kind| kind == "full_attention");
        config["full_attention_interval"] = json!(first_full.unwrap() + 1);
    });
    assert_folder_answers_as("qwen35", model.path());
}

#[test]
fn qwen_3_moe_may_call_its_count_num_experts() {
    let model = Model::copy("qwen3-moe").json("config.json", |config| {
        config["num_experts"] = remove(config, "num_local_experts");
    });
    assert_folder_answers_as("qwen3-moe", model.path());
}

#[test]
fn experts_may_differ_in_dtype() {
    let model = Model::copy("qwen3-moe").tensors(WEIGHTS, |tensors| {
        let widen = |tensor: &mut Tensor| *tensor = tensor.to_dtype(DType::F32).unwrap();
        let second = tensors
            .iter_mut()
            .filter(|(name, _)| name.contains(".experts.1."));
        assert!(second.map(|(_, tensor)| widen(tensor)).count() > 0);
    });
    assert_folder_answers_as("qwen3-moe", model.path());
}

#[test]
fn a_text_tower_is_found_under_each_of_its_names() {
    let nested =
        Model::copy("qwen35").rename(|name| name.replace("model.", "model.language_model."));
    assert_folder_answers_as("qwen35", nested.path());
    let prefixed = Model::copy("qwen35-readout").rename(|name| format!("model.{name}"));
    assert_folder_answers_as("qwen35-readout", prefixed.path());
    let current = Model::copy("gemma3-vl").rename(|name| {
        format!(
            "model.{}",
            name.replace("language_model.model", "language_model")
        )
    });
    assert_folder_answers_as("gemma3-vl", current.path());
    let text_class = json!({"architectures": ["Qwen3_5ForCausalLM"]});
    assert_folder_answers_as(
        "qwen35-vl",
        Model::copy("qwen35-vl").config(text_class).path(),
    );
}

#[test]
fn a_vision_tower_may_be_saved_inside_the_text_tower() {
    let model = Model::copy("qwen35-moe-vl")
        .rename(|name| name.replace(".visual.", ".language_model.visual."));
    assert_folder_answers_as("qwen35-moe-vl", model.path());
}

#[test]
fn a_tied_model_may_store_only_its_head() {
    for (name, embedding, head) in [
        ("qwen3", EMBEDDING, "lm_head.weight"),
        ("gemma4", EMBEDDING, "lm_head.weight"),
        (
            "gemma3-vl",
            "language_model.model.embed_tokens.weight",
            "language_model.lm_head.weight",
        ),
    ] {
        let model = Model::copy(name).tensors(WEIGHTS, |tensors| {
            let tensor = tensors.remove(embedding).unwrap();
            tensors.insert(head.into(), tensor);
        });
        assert_folder_answers_as(name, model.path());
    }
}

#[test]
fn a_single_file_wins_over_the_index_of_an_earlier_save() {
    const INDEX: &str = "model.safetensors.index.json";
    let model = Model::copy("qwen3").write(INDEX, Model::copy("llama-chatml").read(INDEX));
    assert_folder_answers_as("qwen3", model.path());
    assert!(inspect(model.path()).model.is_ok());
}

#[test]
fn pythons_nan_and_infinity_are_harmless_under_a_key_that_nothing_reads() {
    let mut model = Model::copy("llama");
    for file in ["config.json", "tokenizer_config.json"] {
        let text = String::from_utf8(model.read(file)).unwrap();
        let odd = r#"{"note": "a \" NaN\\", "limits": [NaN, Infinity,-Infinity],"#;
        model = model.write(file, text.replacen('{', odd, 1));
    }
    assert_folder_answers_as("llama", model.path());
}

#[test]
fn both_rope_spellings_may_stand_if_they_agree() {
    for name in ["llama", "qwen35", "gemma3", "gemma4"] {
        let repeated = Model::copy(name).json("config.json", |config| {
            config["rope_scaling"] = config["rope_parameters"].clone();
        });
        assert_folder_answers_as(name, repeated.path());
        let empty = Model::copy(name).config(json!({"rope_scaling": {}}));
        assert_folder_answers_as(name, empty.path());
    }
    let model = Model::copy("gemma3").json("config.json", |config| {
        let mut full = config["rope_parameters"]["full_attention"].clone();
        remove(&mut full, "rope_theta");
        config["rope_scaling"] = full;
    });
    assert_folder_answers_as("gemma3", model.path());
}
