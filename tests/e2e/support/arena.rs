//! A worker's folder with an engine track for the CPU, and a registry for its images.

use std::fs;

use reax_common::clock::Clock;
use reax_jobs::model_files::{folder, path_in};
use reax_rules::model::SandboxKind;
use reax_rules::{Hotkey, ImageRef};
use reax_worker::scheduler::{self, Scheduler};
use serde_json::{Value, json};

use super::engines::{gallery_engine, live_params};
use super::image_builder::ImageBuilder;
use super::registry::Registry;
use super::{Site, has_docker, model_ref};

pub const KERNEL: [u8; 512] = [b'k'; 512];

pub struct Arena {
    pub site: Site,
    pub clock: Clock,
    pub base: ImageBuilder,
    pub reference: ImageRef,
    pub registry: Registry,
}

impl Arena {
    /// A track of two models for the CPU. `None` without Docker.
    pub fn open() -> Option<Self> {
        Self::on(None)
    }

    /// The same, with a card of this name to be watched.
    pub fn on(gpu: Option<&str>) -> Option<Self> {
        let registry = has_docker().then(Registry::start)?;
        let base = ImageBuilder::new().binary(&gallery_engine());
        let reference = base
            .clone()
            .entrypoint(&["/engine", "honest", "25"])
            .push(&registry, "r");
        let params = live_params();
        let model = |name: &str| {
            let snapshot = model_ref("weights");
            json!({"name": name, "snapshot": snapshot, "reference": reference, "weight": 0.5, "params": params})
        };
        let mut site = Site::new(SandboxKind::Docker);
        let mut track = json!({"name": "cpu", "models": [model("one"), model("two")]});
        if let Some(gpu) = gpu {
            track["gpu"] = gpu.into();
        }
        let settings = [
            ("tracks", json!([track])),
            ("registries", json!([registry.host])),
            ("title", json!({"track": "cpu"})),
        ];
        for (key, value) in settings {
            site.set_rule("engine", key, toml::Value::try_from(value).unwrap());
        }
        site.set("engine", "enabled", true);
        let weights = path_in(&site.path("engines/weights"), &model_ref("weights"));
        folder::write_readable(&weights.join("config.json"), b"{}").unwrap();
        // Just after a daily batch, so that none falls into the test by chance.
        let clock = Clock::default();
        clock.skip_to(
            site.config()
                .rules_now()
                .engine
                .title
                .next_daily(clock.now()),
        );
        Some(Self {
            site,
            clock,
            base,
            reference,
            registry,
        })
    }

    /// A fast engine with this UID's label, and one file of its own.
    pub fn push(&self, uid: u8, kernel_path: &str) -> ImageRef {
        let image = self.base.clone().entrypoint(&["/engine", "honest", "1"]);
        let image = image.label("hotkey", Hotkey::from_account(&[uid; 32]).as_str());
        image
            .files(&[(kernel_path, &KERNEL)])
            .push(&self.registry, "e")
    }

    pub fn commit(&mut self, uid: u8, image: &ImageRef) {
        self.site.withdraw(uid);
        self.site
            .commit(uid, &image.commitment_text("cpu").unwrap());
    }

    pub fn mark(&self, kind: &str, name: &str, text: &str) {
        let folder = self.site.path("review/engines").join(kind);
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join(name), text).unwrap();
    }

    /// What a new worker abstains from in one cycle.
    pub fn abstentions(&self) -> String {
        self.abstentions_until(|_| false)
    }

    /// The same, but the worker is stopped as soon as the state `is_far_enough`.
    pub fn abstentions_until(&self, is_far_enough: impl Fn(&reax_rules::State) -> bool) -> String {
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            let mut worker = Scheduler::open(self.site.config(), self.clock.clone())
                .await
                .unwrap();
            let context = worker.context.clone();
            let end = std::future::poll_fn(|_| match is_far_enough(&context.state()) {
                true => std::task::Poll::Ready(()),
                false => std::task::Poll::Pending,
            });
            scheduler::reasons(&worker.cycle_until(end).await).join("\n")
        })
    }

    pub fn skip_to_check(&self) {
        self.clock.skip_to(
            self.site
                .config()
                .rules_now()
                .engine
                .title
                .next_check(self.clock.now()),
        );
    }

    pub fn view(&self) -> Value {
        self.site.status()["engine"].clone()
    }

    #[track_caller]
    pub fn expect(&self, uid: u8, status: &str, in_detail: &str) -> Value {
        let view = self.view();
        let entry = view["entries"]
            .as_array()
            .unwrap()
            .iter()
            .find(|entry| entry["uid"] == uid)
            .unwrap();
        let detail = entry["detail"].as_str().unwrap();
        assert!(
            entry["status"] == status && detail.contains(in_detail),
            "{entry:#}"
        );
        entry.clone()
    }
}
