//! The images that `scripts/build-image` makes for the GPU, and a named image of another version.

use reax_rules::model::SandboxKind;
use serde_json::json;

use super::*;
use crate::support::built_image::BuiltImage;
use crate::support::engines::{Bench, HOTKEY, measure};

#[test]
fn a_named_image_of_another_runner_version_is_refused() {
    if !has_docker() {
        return;
    }
    let mut site = Site::new(SandboxKind::Docker);
    site.misbehave("older.sh");
    site.run_once()
        .expect(3, "holds runner \"0.0.9\"")
        .expect(3, env!("CARGO_PKG_VERSION"));
    site.owner("doctor", "")
        .expect(1, "")
        .says("holds runner \"0.0.9\"");
}

#[test]
fn the_scripts_cuda_image_runs_the_canary() {
    if !has_docker() {
        return;
    }
    let mut site = Site::new(SandboxKind::Docker);
    let driver = Driver::of(&mut site);
    driver.configure(ALL_THREADS);
    let image = BuiltImage::of(driver.host(&mut BuiltImage::command("runner-cuda")));
    site.set("sandbox", "image", image.tag.as_str());
    site.withdraw(1);
    run_once(&site, &driver).expect(0, "kept as its reference");
}

#[test]
fn our_engine_image_passes_the_checks_and_is_measured_on_the_gpu() {
    if !has_docker() {
        return;
    }
    let few_items = json!({
        "timed_items": 8, "runs": 1, "concurrency": 4, "warmup_items": 2, "probe_pairs": 1,
        "determinism_items": 2, "latency_items": 9,
        // The reference is in F32 and on the CPU, and the emulator is slow.
        "mean_tau": 0.5, "item_tau": 1.0, "determinism_tau": 1.0, "min_top_agreement": 0.5,
    });
    let bench = Bench::live().with(few_items);
    let driver = Driver::install(bench.path("").as_ref(), SandboxKind::Docker);
    let engine = |flags: &[&str]| {
        let mut build = BuiltImage::command("engine");
        BuiltImage::of(driver.host(build.args(["--hotkey", HOTKEY]).args(flags)))
    };
    // It shares no layer with the candidate, so all of the candidate's files are screened.
    let reference = engine(&[]);
    let candidate = engine(&["--device", "cuda"]);
    let name = |image: &BuiltImage| format!("localhost/engine@{}", image.id);
    let model = bench.model("m", &name(&reference), 1.0);
    let config = bench.config(json!({"name": "t", "gpu": "card", "models": [model]}));
    let mut command = bench.command();
    command.args([
        "--config",
        &config,
        "--track",
        "t",
        "--no-pull",
        "--registries",
        "localhost",
    ]);
    command.args([
        "--candidate",
        &name(&candidate),
        "--hotkey",
        HOTKEY,
        "--seed",
        "1",
        "--weights",
    ]);
    driver.host_with_nvml(command.arg(repo_path("samples/expert")), "card");
    let line = measure(&mut command).json();
    assert!(
        line["ok"] == true && line["unmeasured"] == json!([]),
        "{line:#}"
    );
    assert_eq!(
        line["notes"],
        json!({"warnings": [], "review": [], "title_bars": []})
    );
    // On the CPU, the same runner would give the reference's very bits.
    assert!(line["max_distance"].as_f64().unwrap() > 0.0, "{line:#}");
}
