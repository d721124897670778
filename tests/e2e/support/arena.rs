//! A worker's folder with an engine track for the CPU, and a registry for its images.

use std::fs;
use std::process::Command;

use reax_common::clock::Clock;
use reax_jobs::model_files::{folder, path_in};
use reax_rules::model::SandboxKind;
use reax_rules::{Hotkey, ImageRef};
use reax_worker::scheduler::{self, Scheduler};
use serde_json::{Value, json};
use sha1::{Digest, Sha1};

use super::engines::{gallery_engine, live_params, owner_of};
use super::image_builder::ImageBuilder;
use super::registry::Registry;
use super::{Site, containers, has_docker, model_ref, run};

pub const KERNEL: [u8; 512] = [b'k'; 512];
pub const TOKENIZER: &[u8] = b"{\"pinned\": true}";

fn running(base: &ImageBuilder, arguments: &str) -> ImageBuilder {
    let command: Vec<_> = ["/engine"]
        .into_iter()
        .chain(arguments.split(' '))
        .collect();
    base.clone().entrypoint(&command)
}

pub struct Arena {
    pub site: Site,
    pub clock: Clock,
    pub base: ImageBuilder,
    pub reference: ImageRef,
    pub registry: Registry,
    pub kept: Kept,
}

/// The images that a worker keeps. They go when this is dropped.
pub struct Kept {
    /// Also the label of the engines' containers.
    pub owner: String,
}

impl Kept {
    fn repository(&self) -> String {
        format!("reax.invalid/{}", self.owner)
    }

    /// The digests that were committed, sorted.
    pub fn digests(&self) -> Vec<String> {
        let mut list = Command::new("docker");
        let listed = run(list.args(["images", "--format", "{{.Tag}}", &self.repository()]));
        let mut tags: Vec<_> = listed
            .expect(0, "")
            .stdout
            .lines()
            .map(Into::into)
            .collect();
        tags.sort();
        tags
    }
}

impl Drop for Kept {
    fn drop(&mut self) {
        for container in containers(&self.owner) {
            run(Command::new("docker").args(["rm", "--force", &container]));
        }
        for digest in self.digests() {
            run(Command::new("docker").args(["rmi", &format!("{}:{digest}", self.repository())]));
        }
    }
}

impl Arena {
    /// A track of two models for the CPU. `None` without Docker.
    pub fn open() -> Option<Self> {
        Self::on(None)
    }

    /// The same, with a card of this name to be watched.
    pub fn on(gpu: Option<&str>) -> Option<Self> {
        Self::with(gpu, &["one", "two"], "honest 25")
    }

    /// `reference` has the arguments of the gallery's engine.
    pub fn with(gpu: Option<&str>, models: &[&str], reference: &str) -> Option<Self> {
        let registry = has_docker().then(Registry::start)?;
        let base = ImageBuilder::new().binary(&gallery_engine());
        let reference = running(&base, reference).push(&registry, "r");
        let params = live_params();
        let weight = 1.0 / models.len() as f64;
        let model = |name: &&str| {
            let snapshot = model_ref("weights");
            json!({"name": name, "snapshot": snapshot, "reference": reference, "weight": weight, "params": params})
        };
        let mut site = Site::new(SandboxKind::Docker);
        let mut track = json!({"name": "cpu", "models": Vec::from_iter(models.iter().map(model))});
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
        let mut listing = Vec::new();
        for (name, content) in [("config.json", &b"{}"[..]), ("tokenizer.json", TOKENIZER)] {
            folder::write_readable(&weights.join(name), content).unwrap();
            let blob = Sha1::new_with_prefix(format!("blob {}\0", content.len()));
            let git_id = hex::encode(blob.chain_update(content).finalize());
            listing.push(
                json!({"path": name, "size": content.len(), "git_id": git_id, "is_lfs": false}),
            );
        }
        fs::write(
            weights.with_added_extension("snapshot.json"),
            json!(listing).to_string(),
        )
        .unwrap();
        let owner = owner_of(&site.path("engines").canonicalize().unwrap());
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
            kept: Kept { owner },
        })
    }

    /// The gallery's engine with these arguments, and this UID's label.
    pub fn image(&self, uid: u8, arguments: &str) -> ImageBuilder {
        running(&self.base, arguments).label("hotkey", Hotkey::from_account(&[uid; 32]).as_str())
    }

    /// A fast engine with this UID's label, and one file of its own.
    pub fn push(&self, uid: u8, kernel_path: &str) -> ImageRef {
        self.image(uid, "honest 1")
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
