//! Fixtures, editable copies of them, and ways to run them.

use std::collections::HashMap;
use std::fs;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use candle_core::{Device, Tensor};
use reax_protocol::Prompt;
use reax_protocol::answer::{Abort, Reply};
use reax_protocol::inspect::{Inspection, MAX_INSPECTION_BYTES};
use reax_protocol::prompt::probabilities;
use reax_runner::inference::Engine;
use reax_runner::ops::{Backend, Isa};
use reax_runner::package::Package;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tempfile::TempDir;

pub const FIXTURES: [&str; 16] = [
    "llama",
    "llama-chatml",
    "qwen3",
    "qwen3-sliding",
    "qwen3-moe",
    "qwen3-moe-fused",
    "qwen35",
    "qwen35-vl",
    "qwen35-readout",
    "qwen35-moe",
    "qwen35-moe-vl",
    "gemma3",
    "gemma3-vl",
    "gemma4",
    "gemma4-moe",
    "gemma4-unified",
];
pub const WEIGHTS: &str = "model.safetensors";
pub const EMBEDDING: &str = "model.embed_tokens.weight";

/// What transformers made of one of [`prompts`].
#[derive(Deserialize)]
pub struct Expected {
    pub probabilities: Vec<f64>,
    pub token_ids: Vec<u32>,
}

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/fixtures")
        .join(name)
}

pub fn prompts() -> Vec<Prompt> {
    parse_lines(&fs::read(fixture("prompts.jsonl")).unwrap())
}

pub fn expected(name: &str) -> Vec<Expected> {
    parse_lines(&fs::read(fixture(&format!("{name}.expected.jsonl"))).unwrap())
}

pub fn prompt(user: &str) -> Prompt {
    Prompt {
        user: user.into(),
        options: 3,
    }
}

pub fn parse_lines<T: DeserializeOwned>(bytes: &[u8]) -> Vec<T> {
    str::from_utf8(bytes)
        .unwrap()
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

pub fn to_lines(values: &[impl Serialize]) -> String {
    values
        .iter()
        .map(|value| serde_json::to_string(value).unwrap() + "\n")
        .collect()
}

pub fn package(model: &Path) -> Package {
    Package::open(model).unwrap()
}

pub fn engine(package: &Package) -> Engine<'_> {
    package.engine(Backend::fused_cpu(Isa::best())).unwrap()
}

pub fn wave(engine: &Engine, prompts: &[&[u32]]) -> Vec<Vec<f32>> {
    engine.run(prompts, |_| Ok(())).unwrap().logits
}

/// Prints the largest difference from transformers' probabilities, and holds it under 1e-4.
#[track_caller]
pub fn assert_parity(name: &str, logits: &[Vec<f32>]) {
    let expected = expected(name);
    assert_eq!(logits.len(), expected.len());
    let mut worst: f64 = 0.0;
    for (logits, expected) in logits.iter().zip(expected) {
        let actual = probabilities(&logits[..expected.probabilities.len()]).unwrap();
        let pairs = actual.iter().zip(expected.probabilities);
        worst = pairs.map(|(a, e)| (a - e).abs()).fold(worst, f64::max);
    }
    println!("{name}: largest difference {worst:.1e}");
    assert!(worst < 1e-4, "{name}");
}

#[track_caller]
pub fn assert_folder_answers_as(name: &str, folder: &Path) {
    assert_parity(name, &logits(&answer(folder, &prompts())));
}

/// `inspect` names the file and the cause, and `answer` refuses the model too.
#[track_caller]
pub fn assert_refused(model: Model, file: &str, cause: &str) {
    let reasons = inspect(model.path()).model.unwrap_err();
    let named = |reason: &String| reason.starts_with(file) && reason.contains(cause);
    assert!(
        reasons.iter().any(named),
        "no {file}: {cause} in {reasons:#?}"
    );
    let output = run(&["answer"], model.path(), &to_lines(&[prompt("Hello")]));
    assert_eq!(
        parse_lines::<Reply>(&output.stdout),
        [Reply::Aborted {
            code: Abort::BadModel
        }]
    );
    assert_eq!(output.status.code(), Some(1));
}

pub fn run(args: &[&str], model: &Path, input: &str) -> Output {
    let mut stdin = tempfile::tempfile().unwrap();
    stdin.write_all(input.as_bytes()).unwrap();
    stdin.rewind().unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_reax-runner"));
    command
        .args(args)
        .arg("--model")
        .arg(model)
        .stdin(stdin)
        .output()
        .unwrap()
}

pub fn answer(model: &Path, prompts: &[Prompt]) -> Vec<Reply> {
    let output = run(&["answer"], model, &to_lines(prompts));
    assert!(output.status.success(), "{output:?}");
    parse_lines(&output.stdout)
}

/// The logits of the answers, in the order of the prompts.
pub fn logits(replies: &[Reply]) -> Vec<Vec<f32>> {
    let answers = replies.iter().filter_map(|reply| match reply {
        Reply::Answer { index, logits } => Some((*index, logits.clone())),
        _ => None,
    });
    answers
        .collect::<std::collections::BTreeMap<_, _>>()
        .into_values()
        .collect()
}

pub fn inspect(model: &Path) -> Inspection {
    let output = run(&["inspect"], model, "");
    assert!(output.status.success(), "{output:?}");
    assert!(output.stdout.len() <= MAX_INSPECTION_BYTES);
    serde_json::from_slice(&output.stdout).unwrap()
}

/// A temporary copy of a fixture.
pub struct Model(TempDir);

impl Model {
    pub fn copy(name: &str) -> Self {
        let folder = TempDir::new().unwrap();
        for file in fs::read_dir(fixture(name)).unwrap().map(Result::unwrap) {
            fs::copy(file.path(), folder.path().join(file.file_name())).unwrap();
        }
        Self(folder)
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn read(&self, file: &str) -> Vec<u8> {
        fs::read(self.path().join(file)).unwrap()
    }

    pub fn write(self, file: &str, contents: impl AsRef<[u8]>) -> Self {
        let path = self.path().join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
        self
    }

    pub fn remove(self, file: &str) -> Self {
        fs::remove_file(self.path().join(file)).unwrap();
        self
    }

    pub fn json(self, file: &str, edit: impl FnOnce(&mut Value)) -> Self {
        let mut value = serde_json::from_slice(&self.read(file)).unwrap();
        edit(&mut value);
        self.write(file, value.to_string())
    }

    /// Sets the keys of `changes` in `config.json`.
    pub fn config(self, changes: Value) -> Self {
        let changes = changes.as_object().unwrap().clone();
        self.json("config.json", |config| {
            config.as_object_mut().unwrap().extend(changes)
        })
    }

    /// Sets the keys of `changes` in a multimodal config's `text_config`.
    pub fn text_config(self, changes: Value) -> Self {
        let changes = changes.as_object().unwrap().clone();
        self.json("config.json", |config| {
            config["text_config"]
                .as_object_mut()
                .unwrap()
                .extend(changes)
        })
    }

    /// Gives each tensor of the single weights file the name that `new` makes of its own.
    pub fn rename(self, new: impl Fn(&str) -> String) -> Self {
        self.tensors(WEIGHTS, |all| {
            *all = all
                .drain()
                .map(|(name, tensor)| (new(&name), tensor))
                .collect()
        })
    }

    pub fn tensors(self, file: &str, edit: impl FnOnce(&mut HashMap<String, Tensor>)) -> Self {
        let path = self.path().join(file);
        let mut tensors = candle_core::safetensors::load(&path, &Device::Cpu).unwrap();
        edit(&mut tensors);
        candle_core::safetensors::save(&tensors, path).unwrap();
        self
    }
}
