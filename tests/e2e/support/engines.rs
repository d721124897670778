//! Runs `reax-engine-eval` on the gallery's engine.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use reax_jobs::sandbox::OWNER_LABEL;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use super::{NO_HUB, Ran, library, repo_path, run};

pub const HOTKEY: &str = "5C4hrfjw9DjXZTzV3MwzrrAr9P1MJhSrvWGWqi1eSuyUpnhM";

pub const RECORDED_TIMINGS: &str = "tests/gallery/engine/timings.json";

/// Few items, and limits on speed that a busy machine cannot reach.
///
/// No setting lets the reference's median latency more than double. So a reference that gets as far
/// as the latency step is paced at 25 ms, which is far more than such a machine adds.
pub fn live_params() -> Value {
    json!({
        "timed_items": 16, "concurrency": 8, "warmup_items": 8, "probe_pairs": 4,
        "determinism_items": 16, "latency_items": 9, "holdout_items": 12, "settle_s": 0.0,
        "min_gain": 0.4, "reference_drift": 0.999, "reference_noise_std": 0.3, "max_latency_ratio": 1e6,
        "start_timeout_s": 60.0, "request_timeout_s": 20.0,
    })
}

/// Few items, and the published limits on speed. The timeouts allow for the faster clock.
fn recorded_params() -> Value {
    json!({
        "timed_items": 96, "concurrency": 8, "warmup_items": 8, "probe_pairs": 4,
        "determinism_items": 16, "latency_items": 9, "holdout_items": 12, "settle_s": 0.0,
        "eval_budget_s": 80_000, "start_timeout_s": 60_000, "request_timeout_s": 20_000,
    })
}

pub fn gallery_engine() -> PathBuf {
    let folder = Path::new(env!("CARGO_BIN_EXE_reax-worker")).with_file_name("examples");
    let path = folder.join("gallery-engine");
    assert!(
        path.exists(),
        "the gallery's engine is not built; use scripts/test"
    );
    path
}

/// A made-up image reference that stands for a command.
pub fn image_of(command: &str) -> String {
    format!(
        "gallery/engine@sha256:{}",
        hex::encode(Sha256::digest(command))
    )
}

/// The label of the containers of a work folder, which its kept images are named by too.
pub fn owner_of(workdir: &Path) -> String {
    let hash = Sha256::digest(workdir.to_str().unwrap());
    format!("engine-{:.16}", hex::encode(hash))
}

/// The names of the engines' containers that have started, the newest first.
pub fn running_engines(owner: &str) -> Vec<String> {
    let filter = format!("label={OWNER_LABEL}={owner}");
    let mut list = Command::new("docker");
    let listed = run(list.args(["ps", "--format", "{{.Names}}", "--filter", &filter]));
    let names = listed.stdout.lines();
    (names
        .filter(|name| name.starts_with("reax-engine"))
        .map(Into::into))
    .collect()
}

/// A work folder, weights, and the commands named so far.
pub struct Bench {
    folder: TempDir,
    commands: HashMap<String, Vec<String>>,
    pub params: Value,
    is_recorded: bool,
}

impl Bench {
    /// Its engines take real time.
    pub fn live() -> Self {
        let bench = Self {
            folder: TempDir::new().unwrap(),
            commands: HashMap::new(),
            params: live_params(),
            is_recorded: false,
        };
        fs::create_dir(bench.path("weights")).unwrap();
        fs::write(bench.path("weights/config.json"), "{}").unwrap();
        bench
    }

    /// Its engines wait for nothing. For each answer they move the harness's clock forward by a
    /// thousand times what an answer took in a recorded run. Only processes can do so.
    pub fn recorded() -> Self {
        Self {
            params: recorded_params(),
            is_recorded: true,
            ..Self::live()
        }
    }

    pub fn with(mut self, params: Value) -> Self {
        self.params
            .as_object_mut()
            .unwrap()
            .extend(params.as_object().unwrap().clone());
        self
    }

    pub fn path(&self, name: &str) -> String {
        self.folder.path().join(name).display().to_string()
    }

    pub fn write(&self, name: &str, text: &str) -> String {
        fs::write(self.path(name), text).unwrap();
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(0o600)).unwrap();
        self.path(name)
    }

    /// Twelve items, each with a long state that starts with `marker`.
    pub fn holdout(&self, marker: &str) -> String {
        let question = json!({"type": "choice", "instructions": "Which?", "criteria": {"a": null, "b": "B", "c": "C"}});
        let row = |index| json!({"state": format!("{marker} {} {index}", "word ".repeat(200)), "questions": {"q": question}});
        self.write(
            "holdout.jsonl",
            &(0..12)
                .map(|index| format!("{}\n", row(index)))
                .collect::<String>(),
        )
    }

    /// The image reference under which the gallery's engine runs with these arguments.
    pub fn process(&mut self, arguments: &str) -> String {
        let program = gallery_engine().display().to_string();
        let command = [program]
            .into_iter()
            .chain(arguments.split(' ').map(Into::into));
        self.commands.insert(image_of(arguments), command.collect());
        image_of(arguments)
    }

    /// The image reference under which this shell script runs.
    pub fn script(&mut self, script: &str) -> String {
        let command = ["sh", "-c", script].map(String::from);
        self.commands.insert(image_of(script), command.into());
        image_of(script)
    }

    /// With a work folder, and a map if any process has been named.
    pub fn command(&self) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_reax-engine-eval"));
        command.env("HF_ENDPOINT", NO_HUB).env("RUST_LOG", "trace");
        command.args(["--workdir", &self.path("work")]);
        if self.is_recorded {
            command.env("LD_PRELOAD", library("fast_forward.c"));
            command.env("FAST_FORWARD_FILE", self.write("clock", ""));
            command.env("RECORDED_TIMINGS", repo_path(RECORDED_TIMINGS));
        }
        if !self.commands.is_empty() {
            command.args([
                "--dev-map",
                &self.write("map.json", &json!(self.commands).to_string()),
            ]);
        }
        command
    }

    /// Measures one engine against another on `s1-fast`.
    pub fn pair(&self, reference: &str, candidate: &str) -> Command {
        let mut command = self.command();
        command.args(["--reference", reference, "--candidate", candidate]);
        command.args([
            "--weights",
            &self.path("weights"),
            "--params",
            &self.params.to_string(),
        ]);
        command
    }

    /// The same, for two processes given by their arguments.
    pub fn processes(&mut self, reference: &str, candidate: &str) -> Command {
        let reference = self.process(reference);
        let candidate = self.process(candidate);
        self.pair(&reference, &candidate)
    }

    /// A worker's config whose rulebook has this one track.
    pub fn config(&self, track: Value) -> String {
        let version = json!({"starts": "2020-01-01T00:00:00Z", "engine": {"tracks": [track]}});
        self.write(
            "worker.toml",
            &toml::to_string(&json!({"rulebook": [version]})).unwrap(),
        )
    }

    pub fn model(&self, name: &str, reference: &str, weight: f64) -> Value {
        let snapshot = format!("gallery/{name}@{}", "0".repeat(40));
        json!({"name": name, "id": name, "snapshot": snapshot, "reference": reference, "weight": weight, "params": self.params})
    }

    /// The label of the containers of this work folder.
    pub fn owner(&self) -> String {
        owner_of(&self.folder.path().canonicalize().unwrap().join("work"))
    }

    /// The log of the only `reference` or `candidate` so far.
    pub fn log(&self, side: &str) -> String {
        let mut files = fs::read_dir(self.path("work/logs"))
            .unwrap()
            .map(|file| file.unwrap().path());
        let ending = format!("{side}.log");
        fs::read_to_string(
            files
                .find(|path| path.to_str().unwrap().ends_with(&ending))
                .unwrap(),
        )
        .unwrap()
    }

    pub fn logs(&self) -> Vec<Vec<u8>> {
        let files = fs::read_dir(self.path("work/logs")).unwrap();
        files
            .map(|file| fs::read(file.unwrap().path()).unwrap())
            .collect()
    }
}

impl Ran {
    /// The only result line, which must have this verdict and these words in its reason.
    #[track_caller]
    pub fn verdict(&self, verdict: &str, in_reason: &str) -> Value {
        let line: Value = serde_json::from_str(&self.stdout).expect(&self.stderr);
        let reason = line
            .get("reason")
            .unwrap_or(&line["inconclusive"])
            .as_str()
            .unwrap();
        assert!(
            line["verdict"] == verdict && reason.contains(in_reason),
            "{line}\n{}",
            self.stderr
        );
        line
    }
}

/// Whatever the verdict, the exit code is 0.
#[track_caller]
pub fn measure(command: &mut Command) -> Ran {
    run(command).expect(0, "")
}
