//! The files of a readout-head package, whose logits come from a matrix with a row per option code.

use std::collections::HashSet;

use serde::Deserialize;
use serde_json::{Value, json};

use super::checkpoint::Checkpoint;
use crate::config::DecoderConfig;
use crate::error::{Findings, ModelError};
use crate::folder::Folder;
use crate::source::Stored;
use crate::tokenizer::{PromptTokenizer, TOKENIZER_FILE};
use reax_protocol::prompt::LETTERS;

pub const HEAD_FILE: &str = "readout.safetensors";
pub const HEAD_TENSOR: &str = "weight";
pub const DECISION_FILE: &str = "decision_config.json";
const JOINT_FILE: &str = "joint_config.json";
const ADAPTER_FILE: &str = "adapter_config.json";
const MAX_DECISION_BYTES: u64 = 64 << 10;
const MAX_JOINT_BYTES: u64 = 4 << 10;
const MAX_CODES: usize = 256;

/// Only `codes` has an effect. The temperature is 2 whatever is written here.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Decision {
    format_version: u64,
    attention_mode: String,
    pooling: String,
    temperature: f64,
    base_model: String,
    revision: String,
    max_pixels: u64,
    codes: Vec<String>,
    token_ids: Vec<u32>,
}

/// Checks the package's own files, and opens the head.
pub fn open(
    folder: &Folder,
    model: &DecoderConfig,
    tokenizer: Option<&PromptTokenizer>,
) -> Result<Checkpoint, ModelError> {
    let mut findings = Findings::default();
    if folder.has(ADAPTER_FILE) {
        findings.add(
            ADAPTER_FILE,
            "adapters are not allowed; merge it into the weights",
        );
    }
    findings.note(check_joint(folder))?;
    let decision =
        findings.note(folder.json_within::<Decision>(DECISION_FILE, MAX_DECISION_BYTES))?;
    let Some(decision) = decision else {
        return findings.conclude(None);
    };
    decision
        .breaches(model.vocab_size)
        .for_each(|rule| findings.add(DECISION_FILE, rule));
    if decision.codes.len() > MAX_CODES {
        return findings.conclude(None);
    }
    let mut codes = decision.codes.iter().zip(&decision.token_ids);
    if let Some(tokenizer) = tokenizer
        && let Some((code, id)) = codes.find(|(code, id)| tokenizer.code_id(code) != Some(**id))
    {
        findings.add(
            TOKENIZER_FILE,
            format!("{code:?} must be the one token {id} of token_ids"),
        );
    }
    let head = findings.note(open_head(folder, [decision.codes.len(), model.hidden_size]))?;
    findings.conclude(head)
}

fn open_head(folder: &Folder, shape: [usize; 2]) -> Result<Checkpoint, ModelError> {
    let head = Checkpoint::single(folder, HEAD_FILE)?;
    head.check(HEAD_TENSOR, &shape)?;
    if let Some((_, other)) = head.tensors().find(|(_, tensor)| tensor != HEAD_TENSOR) {
        return Err(ModelError::refused(
            HEAD_FILE,
            format!("{other} is not allowed beside weight"),
        ));
    }
    let values = Stored::gather(&head, &HEAD_TENSOR.into(), 0..shape[0], shape[1]).floats()?;
    if !values.iter().all(|value| value.is_finite()) {
        return Err(ModelError::refused(
            HEAD_FILE,
            "weight has a value that is not finite",
        ));
    }
    Ok(head)
}

fn check_joint(folder: &Folder) -> Result<(), ModelError> {
    let only = json!({
        "version": 3,
        "template": "joint-question-inline-readout-v1",
        "marker": "<|fim_suffix|>",
        "readout_offset": 0,
        "max_questions": null,
        "max_length": null,
        "usage": "nonpadding_joint_sequence_including_template_and_image_positions",
    });
    if folder.has(JOINT_FILE) && folder.json_within::<Value>(JOINT_FILE, MAX_JOINT_BYTES)? != only {
        return Err(ModelError::refused(
            JOINT_FILE,
            format!("must be absent or equal {only}"),
        ));
    }
    Ok(())
}

impl Decision {
    fn breaches(&self, vocab_size: usize) -> impl Iterator<Item = &'static str> {
        let Self {
            codes, token_ids, ..
        } = self;
        let is_code = |code: &String| {
            (1..=2).contains(&code.len()) && code.bytes().all(|byte| byte.is_ascii_uppercase())
        };
        let is_hex = |byte: u8| byte.is_ascii_digit() || (b'a'..=b'f').contains(&byte);
        let repo: Vec<&str> = self.base_model.split('/').collect();
        let rules = [
            (self.format_version == 2, "format_version must be 2"),
            (
                self.attention_mode == "noncausal_full_attention",
                "attention_mode must be noncausal_full_attention",
            ),
            (self.pooling == "last", "pooling must be last"),
            (
                self.temperature > 0.0 && self.temperature <= 100.0,
                "temperature must be in (0, 100]",
            ),
            (
                repo.len() == 2 && !repo.contains(&""),
                "base_model must be owner/name",
            ),
            (
                self.revision.len() == 40 && self.revision.bytes().all(is_hex),
                "revision must be 40 lower-case hex digits",
            ),
            (
                (1..=1 << 24).contains(&self.max_pixels),
                "max_pixels must be 1 to 16777216",
            ),
            (
                codes.len() <= MAX_CODES
                    && codes.starts_with(&LETTERS.map(String::from))
                    && codes.iter().all(is_code)
                    && codes.iter().collect::<HashSet<_>>().len() == codes.len(),
                "codes must be up to 256 distinct codes of 1 or 2 capitals, starting with A to Z",
            ),
            (
                token_ids.len() == codes.len()
                    && token_ids.iter().all(|&id| (id as usize) < vocab_size)
                    && token_ids.iter().collect::<HashSet<_>>().len() == codes.len(),
                "token_ids must have a distinct id within vocab_size for each code",
            ),
        ];
        rules
            .into_iter()
            .filter_map(|(holds, rule)| (!holds).then_some(rule))
    }
}
