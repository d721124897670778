//! The worker and the shipped runner under `cuda`, on the stand-in for NVIDIA's driver.

mod cards;
mod commands;
mod doctor;
mod failures;
mod images;
mod parity;

use std::process::Command;

use reax_rules::model::SandboxKind;

use crate::support::driver::*;
use crate::support::*;

/// A line of the stand-in's `cards.conf`, and what the runner says of it.
#[derive(Clone, Copy)]
struct Fault {
    setting: &'static str,
    cause: &'static str,
}

const FULL: Fault = Fault {
    setting: "taken_mib 97870",
    cause: "the card is full",
};
const LOST: Fault = Fault {
    setting: "lose_after 20",
    cause: "fails with CUDA_ERROR_UNKNOWN",
};
const GONE: Fault = Fault {
    setting: "lose_after 0",
    cause: "cuInit fails",
};
const WRONG: Fault = Fault {
    setting: "wrong_kernel gate_bf16_x8",
    cause: "self-check of gate",
};

fn run_once(site: &Site, driver: &Driver) -> Ran {
    run(driver.host(&mut site.command(&["run", "--once"])))
}

fn flag(kind: SandboxKind) -> String {
    serde_json::json!(kind).as_str().unwrap().into()
}

#[test]
fn the_demo_goes_from_commitments_to_a_crowning_on_the_gpu() {
    let dir = tempfile::tempdir().unwrap();
    let driver = Driver::install(dir.path(), SandboxKind::Process);
    let mut command = worker();
    command.args([
        "demo",
        "--offline",
        "--device",
        "cuda",
        "--sandbox",
        "process",
    ]);
    command.args(["--listen", "127.0.0.1:0"]);
    let mut demo = Running::start(driver.host(&mut command), dir.path().join("log"));
    demo.wait_while_it_logs("Serving until Ctrl-C");

    let champion = demo.get("/v1/state")["champion"]["holders"][0].clone();
    let entry = demo.get(&format!("/v1/entries/{}", champion["uid"]));
    let results = entry["results"].as_array().unwrap();
    assert!(
        results.len() >= 2,
        "a first draw and a confirmation: {entry}"
    );
    for made_by in results.iter().map(|result| &result["run"]) {
        assert_eq!([&made_by["device"], &made_by["dtype"]], ["cuda", "bf16"]);
        assert_eq!(
            [&made_by["card"]["uuid"], &made_by["card"]["driver"]],
            [FIRST_CARD, "580.0.0"]
        );
        assert!(
            made_by["card"]["cublas"]
                .as_str()
                .unwrap()
                .starts_with("13."),
            "{made_by}"
        );
    }
    run(worker().args(["audit", "--url", &format!("http://{}", demo.address)])).expect(0, "");
    assert_eq!(demo.terminate(), Some(0));
}
