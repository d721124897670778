//! `engine-eval prepare`.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use reax_jobs::model_files::path_in;

use super::*;
use crate::support::mock_hub::MockHub;

const FILES: [(&str, &str); 3] = [
    ("code/encoder.py", "encode()"),
    ("model.safetensors", "0123456789"),
    ("tokenizer.json", "{}"),
];

struct Preparation {
    bench: Bench,
    hub: MockHub,
    /// Where the snapshot is to be.
    folder: PathBuf,
    /// The config's tables, other than its rulebook.
    settings: &'static str,
}

impl Preparation {
    fn start() -> Option<Self> {
        let bench = Bench::start()?;
        let on_hub = bench.dir.path().join("on-hub");
        fs::create_dir_all(on_hub.join("code")).unwrap();
        for (path, content) in FILES {
            fs::write(on_hub.join(path), content).unwrap();
        }
        let folder = path_in(&bench.dir.path().join("weights"), &model_ref("pinned"));
        Some(Self {
            hub: MockHub::serving(model_ref("pinned"), on_hub),
            bench,
            folder,
            settings: "",
        })
    }

    fn run(&self, flags: &[&str]) -> Ran {
        let Bench {
            dir,
            track,
            registry,
            ..
        } = &self.bench;
        let rules = EngineRules {
            tracks: vec![track.clone()],
            ..Default::default()
        };
        let config = BTreeMap::from([("rulebook", [BTreeMap::from([("engine", rules)])])]);
        fs::write(
            dir.path().join("worker.toml"),
            toml::to_string(&config).unwrap() + self.settings,
        )
        .unwrap();
        let mut command = worker();
        command
            .env("HF_ENDPOINT", &self.hub.url)
            .current_dir(dir.path());
        command.args([
            "engine-eval",
            "prepare",
            "--track",
            "small",
            "--config",
            "worker.toml",
        ]);
        run(command
            .args(["--dir", "weights", "--registries", &registry.host])
            .args(flags))
    }

    #[track_caller]
    fn assert_whole(&self) {
        for (path, content) in FILES {
            let path = self.folder.join(path);
            let mode =
                |path: &std::path::Path| path.metadata().unwrap().permissions().mode() & 0o777;
            assert_eq!(fs::read_to_string(&path).unwrap(), content);
            assert_eq!((mode(&path), mode(path.parent().unwrap())), (0o644, 0o755));
        }
    }
}

#[test]
fn a_track_is_fetched_whole_once_and_its_weights_are_printed() {
    let Some(mut preparation) = Preparation::start() else {
        return;
    };
    let folder = preparation.folder.display().to_string();
    assert_eq!(
        preparation.run(&[]).expect(0, "").stdout,
        format!("one={folder},two={folder}\n")
    );
    preparation.assert_whole();
    assert_eq!(
        preparation.bench.registry.pulled(),
        [preparation.bench.track.models[0].reference.to_string()]
    );

    let requests = preparation.hub.requests();
    preparation.bench.registry.stop();
    assert_eq!(
        preparation.run(&["--models", "two"]).expect(0, "").stdout,
        format!("two={folder}\n")
    );
    preparation
        .run(&["--models", "three"])
        .expect(2, "not a model of small");
    preparation.bench.track.models.pop();
    preparation.bench.track.models[0].weight = 1.0;
    assert_eq!(
        preparation.run(&[]).expect(0, "").stdout,
        format!("{folder}\n")
    );
    assert_eq!(preparation.hub.requests(), requests);
}

#[test]
fn a_cut_file_is_resumed_and_a_damaged_one_is_fetched_again() {
    let Some(preparation) = Preparation::start() else {
        return;
    };
    preparation.run(&[]).expect(0, "");
    for ignores_ranges in [false, true] {
        preparation.hub.repo.lock().unwrap().ignores_ranges = ignores_ranges;
        preparation.hub.repo.lock().unwrap().requests.clear();
        fs::write(preparation.folder.join("model.safetensors"), "0123").unwrap();
        fs::write(preparation.folder.join("tokenizer.json"), "[]").unwrap();
        preparation.run(&[]).expect(0, "");
        preparation.assert_whole();
        let requests = preparation.hub.requests();
        assert!(
            requests.iter().any(|path| path.ends_with("bytes=4-9")),
            "{requests:?}"
        );
        assert!(
            !requests.iter().any(|path| path.contains("encoder.py")),
            "{requests:?}"
        );
    }
    fs::write(preparation.folder.join("extra.py"), "").unwrap();
    preparation.run(&[]).expect(3, "extra.py is not part of it");
}

#[test]
fn a_file_without_its_listed_hash_leaves_no_snapshot() {
    let Some(preparation) = Preparation::start() else {
        return;
    };
    preparation.run(&[]).expect(0, "");
    fs::remove_file(preparation.folder.join("model.safetensors")).unwrap();
    fs::write(
        preparation
            .bench
            .dir
            .path()
            .join("on-hub/model.safetensors"),
        "9876543210",
    )
    .unwrap();
    assert_eq!(
        preparation
            .run(&[])
            .expect(3, "does not have the hash")
            .stdout,
        ""
    );
    assert!(!preparation.folder.exists());
}

#[test]
fn nothing_is_fetched_unless_the_disk_has_room() {
    let Some(preparation) = Preparation::start() else {
        return;
    };
    preparation.hub.repo.lock().unwrap().false_size = Some(1 << 60);
    preparation.run(&[]).expect(3, "make room");
    assert!(
        !preparation
            .hub
            .requests()
            .iter()
            .any(|path| path.contains("/resolve/"))
    );
    assert!(preparation.bench.registry.pulled().is_empty());
}

#[test]
fn no_image_is_pulled_where_the_config_says_so() {
    let Some(mut preparation) = Preparation::start() else {
        return;
    };
    preparation.settings = "[engine]\npull = false\n";
    preparation.run(&[]).expect(3, "reference");
    assert!(preparation.bench.registry.pulled().is_empty());
}
