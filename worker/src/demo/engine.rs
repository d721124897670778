//! The demo's engine track: the project's own engine, against itself on one thread without batching.

use std::path::Path;

use reax_jobs::model::samples;
use reax_jobs::model_files::path_in;
use reax_jobs::sandbox::{SandboxSettings, image};
use reax_protocol::answer::DeviceKind;
use reax_rules::{Hotkey, ImageRef, ModelRef};
use serde_json::{Value, json};

pub const TRACK: &str = "demo";

pub struct DemoEngine {
    pub hotkey: Hotkey,
    pub image: ImageRef,
    /// The rulebook's `engine` table.
    pub rules: Value,
}

/// Both images add only settings to the runner's, so nothing is pulled and they take no disk space.
pub async fn build_engine(weights: &Path) -> anyhow::Result<DemoEngine> {
    let docker = image::connect().await?;
    let program = SandboxSettings::default().runner_path()?;
    let runner = image::build(&docker, &program, DeviceKind::Cpu).await?;
    let hotkey = Hotkey::from_account(&[0; 32]);
    let engine = async |name: &str, flags: &[&str]| {
        let entrypoint = json!([&["/reax-runner", "serve"], flags].concat());
        let dockerfile = format!(
            "FROM {runner}\nLABEL ai.reax.engine.hotkey={}\nUSER 10002:10002\nENTRYPOINT {entrypoint}\n",
            hotkey.as_str()
        );
        let id = image::derive(&docker, &format!("{runner}-{name}"), &dockerfile).await?;
        anyhow::Ok(format!("localhost/demo-engine@{id}").parse::<ImageRef>()?)
    };
    let reference = engine("slow", &["--threads=1", "--max-batch=1"]).await?;
    let image = engine("fast", &[]).await?;
    let model = |name: &str| {
        let snapshot: ModelRef = format!("sample-{name}/{name}@{:040}", 0).parse()?;
        samples::write(name, &path_in(weights, &snapshot))?;
        // Few items and wide gates, for a machine that is doing other things too.
        let params = json!({
            "timed_items": 128, "runs": 1, "warmup_items": 16, "probe_pairs": 4, "determinism_items": 16,
            "latency_items": 9, "settle_s": 0.0, "reference_drift": 0.7, "max_latency_ratio": 20.0,
            "reference_noise_std": 0.2,
        });
        anyhow::Ok(
            json!({ "name": name, "snapshot": snapshot, "reference": reference, "weight": 0.5, "params": params }),
        )
    };
    let track = json!({ "name": TRACK, "models": [model("adept")?, model("expert")?] });
    let title = json!({ "track": TRACK, "requires_review": false });
    let rules = json!({ "registries": ["localhost"], "tracks": [track], "title": title });
    Ok(DemoEngine {
        hotkey,
        image,
        rules,
    })
}
