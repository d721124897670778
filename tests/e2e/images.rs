//! Engine images, from a registry on loopback to a candidate or the reason against it.

mod blame;
mod checks;
mod front;
mod prepare;
mod pulls;
mod transfers;

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use reax_jobs::engine::image::{Candidate, Images};
use reax_jobs::sandbox::{Sandbox, SandboxSettings, image};
use reax_rules::engine::{EngineRules, Track};
use reax_rules::model::SandboxKind;
use reax_rules::{Blamed, Hotkey, ImageRef};
use serde_json::json;
use tempfile::TempDir;
use tokio::runtime::Runtime;

use crate::support::image_builder::ImageBuilder;
use crate::support::registry::Registry;
use crate::support::*;

const TOKENIZER: &[u8] = b"{\"pinned\": true}";

/// A track of the models `one` and `two`, whose reference is pushed but not pulled.
struct Bench {
    registry: Registry,
    /// The reference. Like a stock Python image, it holds a `.pth` file.
    base: ImageBuilder,
    rules: EngineRules,
    track: Track,
    hotkey: Option<Hotkey>,
    pull: bool,
    sandbox: Sandbox,
    docker: bollard::Docker,
    dir: TempDir,
    runtime: Runtime,
}

impl Bench {
    fn start() -> Option<Self> {
        Self::with(SandboxSettings {
            kind: SandboxKind::Process,
            ..Default::default()
        })
    }

    fn with(mut settings: SandboxSettings) -> Option<Self> {
        has_docker().then_some(())?;
        let registry = Registry::start();
        let dir = TempDir::new().unwrap();
        let base = ImageBuilder::new().files(&[("/lib/site.pth", registry.host.as_bytes())]);
        let reference = base.push(&registry, "reference");
        let snapshot = model_ref("pinned");
        let model = |name| json!({ "name": name, "snapshot": snapshot, "reference": reference, "weight": 0.5 });
        let track = json!({ "name": "small", "models": [model("one"), model("two")] });
        fs::create_dir(dir.path().join("snapshot")).unwrap();
        fs::write(dir.path().join("snapshot/tokenizer.json"), TOKENIZER).unwrap();
        settings.runner.get_or_insert_with(runner_path);
        let runtime = Runtime::new().unwrap();
        Some(Self {
            rules: EngineRules {
                registries: vec![registry.host.clone()],
                ..Default::default()
            },
            track: serde_json::from_value(track).unwrap(),
            hotkey: None,
            pull: true,
            sandbox: runtime
                .block_on(Sandbox::open(&settings, &registry.host))
                .unwrap(),
            docker: runtime.block_on(image::connect()).unwrap(),
            registry,
            base,
            dir,
            runtime,
        })
    }

    fn push(&self, image: &ImageBuilder) -> ImageRef {
        image.push(&self.registry, "miner/engine")
    }

    /// An image of the miner's: the reference's layer and one more.
    fn engine(&self) -> ImageBuilder {
        self.base.clone().files(&[("/app/serve.py", b"serve()")])
    }

    async fn with_images<T>(&self, work: impl AsyncFnOnce(Images) -> T) -> T {
        let Self {
            docker,
            sandbox,
            rules,
            track,
            pull,
            ..
        } = self;
        let workdir = &self.dir.path().join("work");
        work(Images {
            docker,
            sandbox,
            rules,
            track,
            pull: *pull,
            workdir,
        })
        .await
    }

    async fn admission(&self, image: &ImageRef) -> Result<Candidate, Blamed> {
        let snapshot = |name: &str| (name.into(), self.dir.path().join("snapshot"));
        let snapshots = BTreeMap::from(["one", "two"].map(snapshot));
        let hotkey = self.hotkey.as_ref();
        self.with_images(async |images| images.admit(image, hotkey, None, &snapshots).await)
            .await
    }

    fn admit(&self, image: &ImageRef) -> Result<Candidate, Blamed> {
        self.runtime.block_on(self.admission(image))
    }

    fn reference(&self) -> Result<String, Blamed> {
        let image = &self.track.models[0].reference;
        self.runtime
            .block_on(self.with_images(async |images| images.reference(image).await))
    }

    /// Admission must stop in this way, with all these words, and leave nothing behind.
    #[track_caller]
    fn assert_stops(&self, image: &ImageRef, kind: fn(String) -> Blamed, words: &[&str]) {
        let before = self.registry.pulled();
        let stop = self.admit(image).err().expect("the image was admitted");
        let expected = kind("".into());
        assert_eq!(
            (stop.fault, stop.code),
            (expected.fault, expected.code),
            "{stop:?}"
        );
        assert!(
            words.iter().all(|word| stop.to_string().contains(word)),
            "{stop}"
        );
        assert_eq!(self.registry.pulled(), before);
        self.assert_no_files_left();
    }

    #[track_caller]
    fn assert_no_files_left(&self) {
        assert_eq!(
            self.dir
                .path()
                .join("work")
                .read_dir()
                .into_iter()
                .flatten()
                .count(),
            0
        );
    }
}

fn docker_has(id: &str) -> bool {
    run(Command::new("docker").args(["image", "inspect", id])).code == 0
}

fn paths(candidate: &Candidate) -> Vec<&str> {
    candidate
        .files
        .iter()
        .map(|file| file.path.as_str())
        .collect()
}
