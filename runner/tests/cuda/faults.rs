//! A card that is full, lost or wrong is noticed, and is the host's fault.

use std::fs;
use std::process::Output;

use candle_core::{DType, Device, Tensor, safetensors};
use reax_protocol::answer::{Abort, Reply};
use reax_runner::ops::check;

use crate::stand_in::{Machine, fixture, gpu, kernels, launches, replies, stderr};

/// Those of the self-check that comes before the model.
fn launches_at_start() -> usize {
    let all = || kernels().iter().map(|name| launches(name)).sum::<usize>() + launches("product");
    let before = all();
    check::all(&gpu(DType::BF16)).unwrap();
    all() - before
}

fn answer(settings: &str) -> Output {
    Machine::new(settings).answer(&fixture("llama"), &[])
}

#[track_caller]
fn assert_device_fault(output: &Output, said: &str) {
    assert_eq!(
        replies(output).last(),
        Some(&Reply::Aborted {
            code: Abort::Device
        })
    );
    assert_eq!(output.status.code(), Some(3));
    assert!(stderr(output).contains(said), "{}", stderr(output));
}

#[test]
fn a_card_that_is_lost_at_any_time_is_the_hosts_fault() {
    let start = launches_at_start();
    // Before the driver starts, in the self-check, and at a kernel and a product of the model.
    for after in [0, 5, start + 1, start + 2] {
        assert_device_fault(
            &answer(&format!("lose_after {after}")),
            "CUDA_ERROR_UNKNOWN",
        );
    }
}

#[test]
fn a_wrong_kernel_is_noticed_before_the_model_is_read() {
    for (kernel, op) in [("gate_bf16_x8", "gate"), ("add_norm_bf16_x1", "add_norm")] {
        let output = answer(&format!("wrong_kernel {kernel}"));
        assert_device_fault(&output, &format!("the self-check of {op} gives"));
        assert_eq!(replies(&output).len(), 1);
    }
}

#[test]
fn a_kernel_that_goes_wrong_during_a_run_voids_its_answers() {
    let output = answer(&format!(
        "wrong_kernel gate_bf16_x8\nwrong_after {}",
        launches_at_start()
    ));
    assert!(
        replies(&output)
            .iter()
            .any(|reply| matches!(reply, Reply::Answer { .. }))
    );
    assert_device_fault(
        &output,
        "the self-check of gate gives a wrong result after the run",
    );
}

#[test]
fn a_card_that_others_have_filled_is_the_hosts_fault() {
    assert_device_fault(
        &answer("memory_mib 1024\ntaken_mib 1024"),
        "CUDA_ERROR_OUT_OF_MEMORY",
    );
    assert_device_fault(
        &answer("memory_mib 1024\ntaken_mib 1000"),
        "the card is full",
    );
}

/// The self-check fits in 256 MiB, and a layer of this shape does not.
#[test]
fn a_model_that_does_not_fit_is_the_hosts_fault_only_if_others_hold_memory() {
    let said = |settings| {
        let bench = [
            "bench",
            "--device",
            "cuda",
            "--shape",
            "qwen3.5-27b",
            "--count",
            "1",
        ];
        stderr(&Machine::new(settings).runner(&bench).output().unwrap())
    };
    assert!(said("memory_mib 256").contains("the work needs more than the card's 256 MiB"));
    let crowded = said("memory_mib 8192\ntaken_mib 7936");
    assert!(
        crowded.contains("other programs hold about 7952 of its 8192 MiB"),
        "{crowded}"
    );
}

#[test]
fn a_model_that_does_not_fit_an_empty_card_aborts_with_its_own_code() {
    const WIDE: usize = 1 << 16;
    let model = tempfile::tempdir().unwrap();
    for file in fs::read_dir(fixture("qwen3")).unwrap().map(Result::unwrap) {
        fs::copy(file.path(), model.path().join(file.file_name())).unwrap();
    }
    let config_file = model.path().join("config.json");
    let mut config: serde_json::Value =
        serde_json::from_slice(&fs::read(&config_file).unwrap()).unwrap();
    let hidden = config["hidden_size"].as_u64().unwrap() as usize;
    config["intermediate_size"] = WIDE.into();
    fs::write(config_file, config.to_string()).unwrap();
    let weights_file = model.path().join("model.safetensors");
    let mut tensors = safetensors::load(&weights_file, &Device::Cpu).unwrap();
    for (name, tensor) in tensors
        .iter_mut()
        .filter(|(name, _)| name.contains(".mlp."))
    {
        let shape = if name.contains("down_proj") {
            (hidden, WIDE)
        } else {
            (WIDE, hidden)
        };
        *tensor = Tensor::zeros(shape, DType::BF16, &Device::Cpu).unwrap();
    }
    safetensors::save(&tensors, weights_file).unwrap();

    // Each token then takes 256 KiB in the MLP.
    let machine = Machine::new("memory_mib 140");
    let mut command = machine.runner(&["answer", "--device", "cuda", "--model"]);
    let prompts = fs::File::open(fixture("prompts.jsonl")).unwrap();
    let output = command.arg(model.path()).stdin(prompts).output().unwrap();
    assert_eq!(
        replies(&output).last(),
        Some(&Reply::Aborted {
            code: Abort::TooLarge
        })
    );
    assert_eq!(output.status.code(), Some(1));
}

#[test]
fn a_matrix_larger_than_an_empty_card_may_be_the_models_doing_and_leaves_the_card_usable() {
    let backend = gpu(DType::BF16);
    let error = backend.zeros(1 << 30, 1 << 10, DType::F32).unwrap_err();
    assert_eq!(error.code(), Abort::TooLarge);
    check::compare(&backend, "rope", |on| check::cases::rope(on, 8, 8)).unwrap();
}
