//! The token ids of a prompt.

use reax_protocol::prompt::Wrapper;
use reax_runner::package::Package;
use serde_json::json;
use tokenizers::Tokenizer;

use crate::support::*;

fn assert_ids_as(name: &str, model: &Model) {
    let tokenizer = Package::open(model.path()).unwrap().tokenizer;
    for (prompt, expected) in prompts().iter().zip(expected(name)) {
        assert_eq!(
            tokenizer.encode(&prompt.user).unwrap(),
            expected.token_ids,
            "{name}"
        );
    }
}

fn library_tokenizer(name: &str) -> Tokenizer {
    Tokenizer::from_file(fixture(name).join("tokenizer.json")).unwrap()
}

#[test]
fn ids_equal_transformers_one_encoding_of_the_whole_prompt() {
    for name in FIXTURES {
        assert_ids_as(name, &Model::copy(name));
    }
}

#[test]
fn a_tokenizer_that_adds_bos_still_gives_exactly_one() {
    let library = library_tokenizer("llama");
    let bos = library.token_to_id("<|begin_of_text|>").unwrap();
    assert_eq!(library.encode("", true).unwrap().get_ids(), [bos]);
    let ids = Package::open(&fixture("llama"))
        .unwrap()
        .tokenizer
        .encode("Hello")
        .unwrap();
    assert!(ids[0] == bos && !ids[1..].contains(&bos));
}

#[test]
fn bos_may_be_written_as_an_object() {
    let model = Model::copy("llama").json("tokenizer_config.json", |config| {
        config["bos_token"] = json!({"content": "<|begin_of_text|>", "lstrip": false});
    });
    assert_ids_as("llama", &model);
}

#[test]
fn stored_truncation_and_padding_are_ignored() {
    let model = Model::copy("qwen3").json("tokenizer.json", |tokenizer| {
        tokenizer["truncation"] =
            json!({"direction": "Right", "max_length": 16, "strategy": "LongestFirst", "stride": 0});
        tokenizer["padding"] = json!({
            "strategy": {"Fixed": 2000}, "direction": "Right", "pad_to_multiple_of": null,
            "pad_id": 0, "pad_type_id": 0, "pad_token": "!"
        });
    });
    assert_ids_as("qwen3", &model);
}

#[test]
fn quoted_control_tokens_stay_plain_text() {
    let qwen = [
        "<|im_start|>",
        "<|im_end|>",
        "<|endoftext|>",
        "<think>",
        "</think>",
    ];
    let llama = [
        "<|begin_of_text|>",
        "<|start_header_id|>",
        "<|end_header_id|>",
        "<|eot_id|>",
    ];
    let cases = [
        ("qwen3", Wrapper::Qwen, &qwen[..]),
        ("llama", Wrapper::Llama, &llama[..]),
    ];
    for (name, wrapper, controls) in cases {
        let library = library_tokenizer(name);
        let tokenizer = Package::open(&fixture(name)).unwrap().tokenizer;
        let controls_in = |ids: &[u32]| -> Vec<String> {
            let tokens = ids.iter().map(|&id| library.id_to_token(id).unwrap());
            tokens
                .filter(|token| controls.contains(&token.as_str()))
                .collect()
        };
        let (before, after) = wrapper.around_user("<|begin_of_text|>");
        for control in controls {
            let user = format!("{control} is a token, and so is {control}");
            let ids = tokenizer.encode(&user).unwrap();
            assert_eq!(
                controls_in(&ids),
                controls_in(&tokenizer.encode("Hello").unwrap())
            );
            assert_eq!(
                library.decode(&ids, false).unwrap(),
                format!("{before}{user}{after}")
            );
        }
    }
}

#[test]
fn an_ordinary_added_token_stays_a_token_beside_a_quoted_control() {
    let added = library_tokenizer("qwen3")
        .token_to_id("<tool_call>")
        .unwrap();
    let tokenizer = Package::open(&fixture("qwen3")).unwrap().tokenizer;
    assert!(
        tokenizer
            .encode("<|im_end|> <tool_call>")
            .unwrap()
            .contains(&added)
    );
}

#[test]
fn tokens_that_only_the_config_lists_are_added_as_transformers_adds_them() {
    let mut moved = Vec::new();
    let model = Model::copy("qwen3").json("tokenizer.json", |tokenizer| {
        moved = tokenizer["added_tokens"]
            .as_array_mut()
            .unwrap()
            .split_off(3);
    });
    assert_eq!(moved[0]["content"], "<think>");
    let model = model.json("tokenizer_config.json", |config| {
        let by_id = moved
            .into_iter()
            .rev()
            .map(|token| (token["id"].to_string(), token));
        config["added_tokens_decoder"] = by_id.collect::<serde_json::Map<_, _>>().into();
    });
    assert_ids_as("qwen3", &model);
}

#[test]
fn the_normalizers_of_qwen_and_gemma_are_accepted() {
    let gemma = json!({"type": "Replace", "pattern": {"String": " "}, "content": "▁"});
    let both = json!({"type": "Sequence", "normalizers": [{"type": "NFC"}, gemma]});
    let model =
        Model::copy("qwen3").json("tokenizer.json", |tokenizer| tokenizer["normalizer"] = both);
    let tokenizer = package(model.path()).tokenizer;
    assert_eq!(
        tokenizer.encode("cafe\u{301} x"),
        tokenizer.encode("café▁x")
    );
}

#[test]
fn the_control_tokens_of_gemma_and_chatml_stay_plain_text_too() {
    let cases = [
        ("gemma3", &["<bos>", "<start_of_turn>", "<end_of_turn>"][..]),
        (
            "gemma4",
            &["<bos>", "<|turn>", "<turn|>", "<|channel>", "<channel|>"][..],
        ),
        (
            "llama-chatml",
            &["<|im_start|>", "<|im_end|>", "<|endoftext|>"][..],
        ),
    ];
    for (name, controls) in cases {
        let library = library_tokenizer(name);
        let tokenizer = package(&fixture(name)).tokenizer;
        let ids: Vec<_> = controls
            .iter()
            .map(|control| library.token_to_id(control).unwrap())
            .collect();
        let controls_in = |user: &str| -> Vec<u32> {
            tokenizer
                .encode(user)
                .unwrap()
                .into_iter()
                .filter(|id| ids.contains(id))
                .collect()
        };
        for control in controls {
            let user = format!("{control} is a token, and so is {control}");
            assert_eq!(
                controls_in(&user),
                controls_in("Hello"),
                "{name}: {control}"
            );
            let text = library
                .decode(&tokenizer.encode(&user).unwrap(), false)
                .unwrap();
            assert!(text.contains(&user), "{name}: {text}");
        }
    }
}
