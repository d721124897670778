//! A worker's folder with a small pool and the sample models.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use jiff::Timestamp;
use reax_common::clock::Clock;
use reax_jobs::model::samples;
use reax_jobs::model_files::{folder, path_in};
use reax_jobs::sandbox::image;
use reax_protocol::answer::DeviceKind;
use reax_rules::model::{DrawNumber, SandboxKind};
use reax_rules::{Coldkey, Hotkey, ModelRef, next_due};
use reax_store::Store;
use reax_worker::chain::{BlockHash, Row, Snapshot};
use reax_worker::config::{Config, paths};
use reax_worker::scheduler::{Scheduler, reasons};
use sealed_pools::{GenerateOptions, generate_pool};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{NO_HUB, Ran, Running, install_library, repo_path, run, runner_path, worker};

pub fn model_ref(name: &str) -> ModelRef {
    format!("miner/{name}@{}", "ab".repeat(20)).parse().unwrap()
}

pub struct Site {
    dir: TempDir,
    settings: toml::Table,
    rows: Vec<Row>,
    image: Option<String>,
}

impl Site {
    /// With this file and with the likeness checks off, one sample can stand for many miners' models.
    pub const OWN_TENSOR: &str = "uid.safetensors";

    pub fn new(sandbox: SandboxKind) -> Self {
        Self::under(&std::env::temp_dir(), sandbox)
    }

    pub fn under(parent: &Path, sandbox: SandboxKind) -> Self {
        let site = Self::without_models(parent, sandbox);
        let size = GenerateOptions {
            items_per_type: 80,
            v4_items: 500,
            seed: Some(7),
        };
        generate_pool(&site.path("pools"), &size).unwrap();
        samples::write(samples::BASE, &site.model_dir("base")).unwrap();
        site
    }

    /// It has no pool and no base.
    pub fn without_models(parent: &Path, sandbox: SandboxKind) -> Self {
        let dir = TempDir::new_in(parent).unwrap();
        paths::init(dir.path()).unwrap();
        // With the pool's seed it fixes every draw, so no verdict in a test is down to luck.
        fs::write(dir.path().join("secret"), "5e".repeat(32)).unwrap();
        let settings = toml::toml! {
            [[rulebook]]
            draw = { t_items = 54, n_items = 36, public_items = 10, min_per_type = 4 }
            score = { resamples = 200 }
            queue = { runs_per_hour = 100, cycle_s = 0 }
            copies = { by_likeness = false, base_cosine = 0 }
        };
        let mut site = Self {
            dir,
            settings,
            rows: Vec::new(),
            image: None,
        };
        site.set("api", "listen", "127.0.0.1:0");
        site.set("worker", "poll_s", 1);
        // Its pool is generated, also beside a mock node.
        site.set("worker", "trial", true);
        // Its small pool would be low from the start.
        site.set("pools", "expected_entries_per_day", 0);
        site.set("models", "hub", false);
        site.set("models", "hub_endpoint", NO_HUB);
        site.set("sandbox", "kind", toml::Value::try_from(sandbox).unwrap());
        site.set("sandbox", "runner", runner_path().to_str().unwrap());
        site
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub fn model_dir(&self, name: &str) -> PathBuf {
        path_in(&self.path("models"), &model_ref(name))
    }

    pub fn config(&self) -> Config {
        Config::load(&self.path("worker.toml")).unwrap()
    }

    pub fn store(&self) -> Store {
        Store::open_read_only(&self.config().store_path()).unwrap()
    }

    pub fn items_of(&self, draw: u32) -> Vec<String> {
        self.store()
            .draw(DrawNumber(draw))
            .unwrap()
            .unwrap()
            .item_ids
    }

    pub fn set(&mut self, table: &str, key: &str, value: impl Into<toml::Value>) {
        let table = self
            .settings
            .entry(table)
            .or_insert(toml::Table::new().into());
        table
            .as_table_mut()
            .unwrap()
            .insert(key.into(), value.into());
        self.save_settings();
    }

    pub fn set_rule(&mut self, table: &str, key: &str, value: impl Into<toml::Value>) {
        let rules = self.settings["rulebook"][0].as_table_mut().unwrap();
        let table = rules.entry(table).or_insert(toml::Table::new().into());
        table
            .as_table_mut()
            .unwrap()
            .insert(key.into(), value.into());
        self.save_settings();
    }

    /// Adds a later version of the rules.
    pub fn add_rules(&mut self, version: &str) {
        let version: toml::Table = version.parse().unwrap();
        self.settings["rulebook"]
            .as_array_mut()
            .unwrap()
            .push(version.into());
        self.save_settings();
    }

    fn save_settings(&self) {
        fs::write(self.path("worker.toml"), self.settings.to_string()).unwrap();
    }

    /// Makes a package of a sample for this UID in `dir`, as a miner would.
    pub fn package(uid: u8, sample: &str, dir: &Path) {
        samples::write(sample, dir).unwrap();
        let header = br#"{"uid":{"dtype":"U8","shape":[1],"data_offsets":[0,1]}}"#;
        let tensor = [&(header.len() as u64).to_le_bytes()[..], header, &[uid]].concat();
        folder::write_readable(&dir.join(Self::OWN_TENSOR), &tensor).unwrap();
        let manifest = json!({
            "schema": "reax-specialist/1",
            "category": "generalist",
            "hotkey": Hotkey::from_account(&[uid; 32]),
            "base_model": model_ref("base"),
            "licence": "Apache-2.0",
        });
        folder::write_readable(
            &dir.join("reax-specialist.json"),
            manifest.to_string().as_bytes(),
        )
        .unwrap();
        folder::write_readable(
            &dir.join("LICENSE"),
            &fs::read(repo_path("LICENSE")).unwrap(),
        )
        .unwrap();
    }

    /// Packages a sample as `miner/uid<uid>` in the model folder, and commits it.
    pub fn enter(&mut self, uid: u8, sample: &str) -> PathBuf {
        let name = format!("uid{uid}");
        Self::package(uid, sample, &self.model_dir(&name));
        self.commit(uid, &model_ref(&name).commitment_text());
        self.model_dir(&name)
    }

    pub fn commit(&mut self, uid: u8, text: &str) {
        self.commit_in_block(uid, text, uid.into());
    }

    pub fn commit_in_block(&mut self, uid: u8, text: &str, block: u64) {
        let keys = (
            Hotkey::from_account(&[uid; 32]),
            Coldkey::from_account(&[uid; 32]),
        );
        self.rows
            .push(Row::new(uid.into(), keys.0, keys.1, block, text));
        self.save_snapshot();
    }

    pub fn withdraw(&mut self, uid: u8) {
        self.rows.retain(|row| row.uid != u16::from(uid));
        self.save_snapshot();
    }

    fn save_snapshot(&self) {
        let block_hash = BlockHash::from_bytes([1; 32]);
        let snapshot = Snapshot::new(1000, block_hash, self.rows.clone());
        fs::write(
            self.path("commitments.new"),
            serde_json::to_vec_pretty(&snapshot).unwrap(),
        )
        .unwrap();
        fs::rename(self.path("commitments.new"), self.path("commitments.json")).unwrap();
    }

    /// Puts a script of `tests/gallery` in the runner's place. It finds the real one in `$RUNNER`,
    /// and may keep files in `$SITE` if the sandbox is a process.
    pub fn misbehave(&mut self, script: &str) {
        let source = fs::read_to_string(repo_path("tests/gallery").join(script)).unwrap();
        let in_docker = self.config().sandbox.kind == SandboxKind::Docker;
        let runner = if in_docker {
            "/bin/real-runner".into()
        } else {
            runner_path()
        };
        let context = self.path("gallery");
        fs::create_dir_all(&context).unwrap();
        let header = format!("#!/bin/sh\nRUNNER={runner:?}\nSITE={:?}\n", self.dir.path());
        fs::write(context.join("source"), header + &source).unwrap();
        // Written by another process: a file that a forking thread holds open cannot be executed.
        run(Command::new("install")
            .args(["source", "script"])
            .current_dir(&context))
        .expect(0, "");
        if !in_docker {
            return self.set(
                "sandbox",
                "runner",
                context.join("script").to_str().unwrap(),
            );
        }

        let real = runner_image();
        for program in ["sh", "sleep"] {
            fs::copy(Path::new("/bin").join(program), context.join(program)).unwrap();
        }
        let dockerfile = format!(
            "FROM {real}\nCOPY --from={real} /reax-runner /bin/real-runner\nCOPY sh sleep /bin/\nCOPY script /reax-runner\n"
        );
        fs::write(context.join("Dockerfile"), dockerfile).unwrap();
        let tag = format!("reax-test:{}", paths::container_label(&self.config()));
        run(Command::new("docker")
            .args(["build", "-q", "--no-cache", "-t", &tag])
            .arg(&context))
        .expect(0, "");
        self.set("sandbox", "image", tag.as_str());
        self.image = Some(tag);
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.worker();
        command
            .args(args)
            .arg("--config")
            .arg(self.path("worker.toml"));
        command
    }

    /// The program, on this site's time of day.
    pub fn worker(&self) -> Command {
        let mut command = worker();
        if self.path("clock.so").exists() {
            command.env("LD_PRELOAD", self.path("clock.so"));
            command.env("CLOCK_OFFSET_FILE", self.path("clock"));
            command.env("CLOCK_JUMP_FILE", self.path("jump"));
        }
        command
    }

    /// Sets the time of day of every later command, and of each that was started after an earlier call.
    pub fn set_time(&self, time: Timestamp) {
        if !self.path("clock.so").exists() {
            install_library("clock.c", &self.path("clock.so"));
        }
        let offset_s = time.duration_since(Timestamp::now()).as_secs() + 1;
        fs::write(self.path("clock.new"), offset_s.to_string()).unwrap();
        fs::rename(self.path("clock.new"), self.path("clock")).unwrap();
    }

    /// Runs a command of the owner's. `line` is split at spaces, and `reason` added if there is one.
    pub fn owner(&self, line: &str, reason: &str) -> Ran {
        let mut command = self.command(&line.split(' ').collect::<Vec<_>>());
        command.args(["--reason", reason].iter().filter(|_| !reason.is_empty()));
        run(command.current_dir(self.dir.path()))
    }

    /// `audit` and `follow` both accept what the worker publishes. Gives the audit's tally.
    #[track_caller]
    pub fn verify(&self, running: &Running) -> Value {
        let url = format!("http://{}", running.address);
        let state = running.get("/v1/state");
        let of = [
            "--url",
            &url,
            "--key",
            state["public_key"].as_str().unwrap(),
            super::ANY_DATE,
        ];
        run(self
            .worker()
            .args(["follow", "--once", "--state-dir"])
            .arg(self.path("validator"))
            .args(of))
        .expect(0, "");
        run(self.worker().args(["audit", "--json"]).args(of))
            .expect(0, "")
            .json()["tally"]
            .take()
    }

    /// Makes `owner.pem` the key whose approvals count.
    pub fn make_owner_key(&mut self) {
        let key = run(worker()
            .args(["approve", "keygen", "--out"])
            .arg(self.path("owner.pem")));
        self.set("remote", "approval_key", key.expect(0, "").stdout.trim());
    }

    pub fn run_once(&self) -> Ran {
        run(&mut self.command(&["run", "--once"]))
    }

    pub fn status(&self) -> Value {
        serde_json::from_str(
            &run(&mut self.command(&["status", "--json"]))
                .expect(0, "")
                .stdout,
        )
        .unwrap()
    }

    /// What `status` says of a UID.
    pub fn entry(&self, uid: u8) -> Value {
        let status = self.status();
        status["entries"]
            .as_array()
            .unwrap()
            .iter()
            .find(|entry| entry["uid"] == uid)
            .unwrap()
            .clone()
    }

    /// One cycle of a newly started worker, on a clock that the test moves.
    pub fn cycle(&self, clock: &Clock) {
        assert_eq!(self.abstentions(clock), [""; 0]);
    }

    /// The same, for a cycle that may leave something undone.
    pub fn abstentions(&self, clock: &Clock) -> Vec<String> {
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            let mut worker = Scheduler::open(self.config(), clock.clone()).await.unwrap();
            reasons(&worker.cycle().await)
        })
    }

    pub fn skip_until_due(&self, clock: &Clock) {
        let state = self.store().state().unwrap();
        clock.skip_to(next_due(&state, &self.config().rulebook, clock.now()).unwrap());
    }

    pub fn cycle_when_due(&self, clock: &Clock) {
        self.skip_until_due(clock);
        self.cycle(clock);
    }

    /// A first draw, a confirmation and a slot.
    pub fn crown(&self, clock: &Clock) {
        self.cycle(clock);
        self.cycle_when_due(clock);
        self.cycle_when_due(clock);
    }

    /// Admits the new entries, and keeps them from their draw by hiding the pool.
    pub fn admit(&self) {
        fs::rename(self.path("pools"), self.path("away")).unwrap();
        self.run_once().expect(3, "v51.");
        fs::rename(self.path("away"), self.path("pools")).unwrap();
    }

    /// How often an item was used, summed over the pool.
    pub fn item_uses(&self) -> u32 {
        self.store()
            .usage()
            .unwrap()
            .values()
            .map(|item| item.count)
            .sum()
    }

    pub fn start(&self) -> Running {
        self.start_with(&[])
    }

    pub fn start_with(&self, variables: &[(&str, &str)]) -> Running {
        Running::start(
            self.command(&["run"]).envs(variables.iter().copied()),
            self.path("worker.log"),
        )
    }
}

/// The tag of the image that the worker builds for the CPU.
pub fn runner_image() -> String {
    let build = async {
        let docker = image::connect().await.unwrap();
        image::build(&docker, &runner_path(), DeviceKind::Cpu).await
    };
    let runtime = tokio::runtime::Runtime::new().unwrap();
    runtime.block_on(build).unwrap()
}

impl Drop for Site {
    fn drop(&mut self) {
        if let Some(image) = &self.image {
            run(Command::new("docker").args(["rmi", image]));
        }
    }
}
