//! The GPU's gates, through the real NVML wrapper and a stand-in for NVIDIA's library.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::engines::*;
use crate::support::*;

const CARD: &str = "NVIDIA RTX PRO 6000 Blackwell Server Edition";

fn with_gpu(bench: &Bench, command: &mut Command, card: &str, event: &str) -> Ran {
    install_library("nvml.c", bench.path("libnvidia-ml.so.1").as_ref());
    command
        .env("LD_LIBRARY_PATH", bench.path(""))
        .env("FAKE_GPU", card);
    measure(
        command
            .env("FAKE_GPU_EVENT", event)
            .env("FAKE_GPU_MARK", bench.path("mark")),
    )
}

/// `event` happens when the candidate starts.
fn preview(card: &str, event: &str, memory_mib: u64) -> Ran {
    let mut bench = Bench::live();
    let candidate = bench.process(&format!("honest 0.5 --mark {}", bench.path("mark")));
    let reference = bench.process("honest 25");
    let mut model = bench.model("m", &reference, 1.0);
    model["memory_mib"] = json!(memory_mib);
    let config = bench.config(json!({"name": "t", "gpu": CARD, "models": [model]}));
    let mut command = bench.command();
    command.args([
        "--config",
        &config,
        "--track",
        "t",
        "--candidate",
        &candidate,
    ]);
    with_gpu(&bench, &mut command, card, event)
}

fn unmeasured(line: &Value) -> String {
    line["unmeasured"].to_string()
}

#[test]
fn memory_is_charged_as_the_peak_over_the_loaded_reference() {
    let line = preview(&format!("{CARD}|300"), "grows", 50_000).verdict("valid", "");
    assert_eq!(
        (&line["memory_mib"], &line["ref_memory_mib"]),
        (&json!(50_000), &json!(0))
    );
    assert!(line["power_capped"] == false && !unmeasured(&line).contains("GPU"));
    preview(&format!("{CARD}|300"), "grows", 49_999).verdict("invalid", "took 50000 MiB");
}

#[test]
fn work_that_goes_on_while_paused_is_the_candidates_fault_and_a_lost_card_the_hosts() {
    preview(&format!("{CARD}|0"), "busy", 1).verdict("invalid", "busy while it is paused");
    preview(&format!("{CARD}|0"), "lost", 1).verdict("void", "the GPU cannot be read");
}

#[test]
fn a_preview_takes_another_card_and_records_a_power_cap() {
    let line = preview("Some Other Card|0", "capped", 1).verdict("valid", "");
    assert!(line["power_capped"] == true && unmeasured(&line).contains("Some Other Card"));
}

#[test]
fn the_worker_refuses_another_card_a_card_in_use_and_too_little_memory() {
    if !has_docker() {
        return;
    }
    let cases = [
        ("Some Other Card|0".to_owned(), 0, "not \"NVIDIA RTX"),
        (
            format!("{CARD}|7000"),
            0,
            "something else uses the GPU (7000 MiB",
        ),
        (format!("{CARD}|0"), 97_000, "96000 MiB free"),
    ];
    for (card, min_free, reason) in cases {
        let bench = Bench::live();
        let image = image_of("never fetched");
        let models = [bench.model("m", &image, 1.0)];
        let config = bench.config(
            json!({"name": "t", "gpu": CARD, "min_free_gpu_mib": min_free, "models": models}),
        );
        let mut command = bench.command();
        command.args([
            "--official",
            "--no-pull",
            "--hotkey",
            HOTKEY,
            "--config",
            &config,
            "--track",
            "t",
        ]);
        command.args(["--candidate", &image, "--weights", &bench.path("weights")]);
        with_gpu(&bench, &mut command, &card, "").verdict("void", reason);
    }
}

#[test]
fn a_driver_call_that_never_returns_voids_the_measurement() {
    preview(&format!("{CARD}|0"), "hangs", 1).verdict("void", "NVML does not answer");
}
