//! `--device` of the miners' commands, and a machine without a driver.

use reax_rules::Hotkey;
use reax_rules::model::SandboxKind;
use std::fs;

use serde_json::json;
use tempfile::TempDir;

use super::*;

fn eval(dir: &TempDir, kind: SandboxKind, flags: &[&str]) -> Command {
    let question = json!({"type": "noul", "instructions": "Is it?"});
    let item = json!({"id": "one", "question": question, "labels": ["no", "yes"]});
    fs::write(dir.path().join("items.jsonl"), item.to_string()).unwrap();
    let mut command = worker();
    command.current_dir(dir).env_remove("CUDA_VISIBLE_DEVICES");
    command.args([
        "eval",
        "--items",
        "items.jsonl",
        "--out",
        "out.jsonl",
        "--sandbox",
        &flag(kind),
    ]);
    command
        .arg("--model")
        .arg(repo_path("samples/expert"))
        .args(flags);
    command
}

#[test]
fn auto_takes_the_first_visible_card_and_says_why_when_it_takes_the_cpu() {
    for kind in sandbox_kinds() {
        let dir = TempDir::new().unwrap();
        let driver = Driver::install(dir.path(), kind);
        driver.configure(&format!("card {FIRST_CARD}\ncard {SECOND_CARD}\n"));
        let answers = |command: &mut Command, says: &str| {
            run(command).expect(0, says).expect(0, "answered 1 of 1");
            fs::read_to_string(dir.path().join("out.jsonl")).unwrap()
        };
        let on_gpu = answers(driver.host(&mut eval(&dir, kind, &[])), FIRST_CARD);
        let mut auto = eval(&dir, kind, &["--device", "auto"]);
        driver.host(&mut auto);
        assert_eq!(
            answers(auto.env("CUDA_VISIBLE_DEVICES", "1,0"), SECOND_CARD),
            on_gpu
        );
        let why = "running on the CPU, since no GPU can be used: ";
        let on_cpu = answers(auto.env("CUDA_VISIBLE_DEVICES", ""), why);
        assert_ne!(on_cpu, on_gpu, "the one is in F32, and the other in BF16");
        let mut cpu = eval(&dir, kind, &["--device", "cpu"]);
        assert_eq!(
            answers(driver.host(&mut cpu), "running on the CPU\n"),
            on_cpu
        );
        driver.configure(GONE.setting);
        assert_eq!(answers(driver.host(&mut auto), GONE.cause), on_cpu);
    }
}

#[test]
fn without_a_driver_cuda_is_a_host_fault_that_names_the_library_and_auto_is_the_cpu() {
    for kind in sandbox_kinds().into_iter().filter(|_| !has_real_driver()) {
        let dir = TempDir::new().unwrap();
        run(&mut eval(&dir, kind, &["--device", "cuda"])).expect(3, "libcuda.so.1");
        run(&mut eval(&dir, kind, &[]))
            .expect(0, "running on the CPU")
            .expect(0, "libcuda.so.1");
        let mut site = Site::new(kind);
        site.set("sandbox", "device", "cuda");
        let mut once = site.command(&["run", "--once"]);
        run(once.env_remove("CUDA_VISIBLE_DEVICES")).expect(3, "libcuda.so.1");
    }
}

#[test]
fn the_workers_device_is_never_chosen_for_it() {
    let mut site = Site::new(SandboxKind::Process);
    site.set("sandbox", "device", "auto");
    site.run_once().expect(2, "expected `cpu` or `cuda`");
}

#[test]
fn a_failing_card_shows_its_cause_to_a_miner() {
    let dir = TempDir::new().unwrap();
    let driver = Driver::install(dir.path(), SandboxKind::Process);
    driver.configure(WRONG.setting);
    run(driver.host(&mut eval(&dir, SandboxKind::Process, &[]))).expect(3, WRONG.cause);
}

#[test]
fn check_and_compare_run_the_model_on_the_gpu() {
    let dir = TempDir::new().unwrap();
    let driver = Driver::install(dir.path(), SandboxKind::Process);
    let model = dir.path().join("model");
    Site::package(1, "expert", &model);
    let mut check = worker();
    check
        .arg("check")
        .arg(&model)
        .args(["--sandbox", "process", "--device", "auto", "--hotkey"]);
    check.arg(Hotkey::from_account(&[1; 32]).as_str());
    run(driver.host(&mut check))
        .expect(0, FIRST_CARD)
        .expect(0, "the model answers a question");

    let mut compare = worker();
    compare
        .current_dir(repo_path("samples"))
        .args(["compare", "--sandbox", "process"]);
    compare.args(["--base", "base", "--earlier", "expert", "--later", "expert"]);
    run(driver.host(&mut compare))
        .expect(0, FIRST_CARD)
        .says("Relation: copy");

    driver.configure(WRONG.setting);
    run(&mut check).expect(3, WRONG.cause);
}
