//! How often each command reads a model's weights, by the kernel's count of bytes.

use std::fs::{self, File};
use std::process::Command;

use candle_core::{DType, Device, Tensor};
use reax_protocol::fingerprint::Request;
use serde_json::json;

use crate::support::*;

const WIDTH: usize = 8192;

/// Its layers are nearly all of its bytes, as in a real model.
fn wide_model() -> Model {
    let model = Model::copy("llama").config(json!({ "intermediate_size": WIDTH }));
    model.tensors(WEIGHTS, |tensors| {
        for (name, tensor) in tensors
            .iter_mut()
            .filter(|(name, _)| name.contains(".mlp."))
        {
            let mut shape = tensor.dims().to_vec();
            shape[usize::from(name.contains("down_proj"))] = WIDTH;
            *tensor = Tensor::zeros(shape, DType::F32, &Device::Cpu).unwrap();
        }
    })
}

/// All that the command reads, over the size of the weights.
fn passes(model: &Model, args: &[&str], input: &str) -> f64 {
    let stdin = tempfile::NamedTempFile::new().unwrap();
    fs::write(&stdin, input).unwrap();
    // A child's count is added to its parent's when it ends.
    let script = r#""$@" >/dev/null && read -r _ bytes </proc/$$/io && echo "$bytes""#;
    let output = Command::new("sh")
        .args(["-c", script, "sh", env!("CARGO_BIN_EXE_reax-runner")])
        .args(args)
        .arg("--model")
        .arg(model.path())
        .stdin(File::open(&stdin).unwrap())
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    let bytes = str::from_utf8(&output.stdout).unwrap().trim();
    let passes = bytes.parse::<f64>().unwrap() / model.read(WEIGHTS).len() as f64;
    println!("{args:?}: {passes:.2} passes");
    passes
}

#[test]
fn an_admission_reads_the_weights_twice() {
    let model = wide_model();
    let request = to_lines(&[Request {
        key: [1; 32],
        is_whole: true,
    }]);
    let passes = [
        passes(&model, &["inspect", "--licences"], ""),
        passes(&model, &["fingerprint"], &request),
    ];
    assert_eq!(passes.map(f64::round), [1.0, 1.0]);
}

#[test]
fn a_wave_of_answers_reads_the_weights_once() {
    let passes = passes(&wide_model(), &["answer"], &to_lines(&prompts()));
    assert_eq!(passes.round(), 1.0);
}
